"""MediaPipe Hands on one photo, as a whole command. Needs mediapipe 0.10.21, in its own venv."""

import sys

import cv2
from mediapipe.python.solutions.hands import Hands

with Hands(static_image_mode=True) as hands:
    print(hands.process(cv2.cvtColor(cv2.imread(sys.argv[1]), cv2.COLOR_BGR2RGB)).multi_handedness)
