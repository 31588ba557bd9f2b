"""The figures of docs/palm.md.

python benchmarks/palm.py score MODEL OPEN_PALMS NO_HANDS SCENES
python benchmarks/palm.py compare MODEL TRAIN_PHOTOS TEST_PHOTOS

Each capital word but MODEL is a folder of pictures, and every hand in them is a right palm.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image, ImageOps

import zoo
from zoo.data.hands.drawn import FORM
from zoo.data.hands.photos import cut_out
from zoo.data.hands.scenes import border_colour
from zoo.data.images.decode import open_upright
from zoo.data.methods import read_input
from zoo.data.readers.layout import image_files

rng = np.random.default_rng(0)
FRAME = (320, 240)
REPEATS = 10


def read(folder):
    return [read_input(path, FORM) for path in image_files(Path(folder))]


def turned(photo):
    angle, fill = rng.uniform(0, 360), border_colour(photo)
    return Image.fromarray(photo).rotate(angle, Image.Resampling.BICUBIC, fillcolor=fill)


def cropped(scene):
    width = min(scene.width, scene.height * 4 / 3) * rng.uniform(0.6, 1)
    x, y = rng.uniform(0, [scene.width - width, scene.height - 0.75 * width + 1e-9]).tolist()
    return scene.crop((x, y, x + width, y + 0.75 * width)).resize(FRAME)


def pasted(hand, backdrop, smallest, largest):
    """The cut-out `hand` at any angle and place. Sizes are its length over the frame's height."""
    length = rng.uniform(smallest, largest) * backdrop.height
    side = round(length / 0.8 * 2)  # A hand is four fifths of its photo, which gets a margin.
    with_arm = np.pad(np.pad(hand, ((0, 48), (0, 0), (0, 0)), "edge"), ((48, 0), (48, 48), (0, 0)))
    layer = Image.fromarray(with_arm).resize((side, side))
    layer = layer.rotate(rng.uniform(0, 360), Image.Resampling.BICUBIC)
    slack = np.maximum(np.array(FRAME) - 1.1 * length, 0) * rng.uniform(-0.5, 0.5, 2)
    backdrop.paste(layer, tuple(((np.array(FRAME) - side) / 2 + slack).astype(int)), layer)
    return backdrop


def write(pictures, folder):
    """The pictures as right hands, and their mirror images as left hands."""
    for name, flip in (("right_hand", Image.Image.copy), ("left_hand", ImageOps.mirror)):
        (folder / name).mkdir(parents=True)
        for number, picture in enumerate(pictures):
            flip(picture).save(folder / name / f"{number}.png", compress_level=0)


def score(work, model, open_palms, no_hands, scenes):
    photos = read(open_palms)
    masks = [(photo, cut_out(photo)) for photo in photos]
    hands = [np.dstack([p, np.uint8(255) * mask]) for p, mask in masks if mask is not None]
    scenes, others = (
        [open_upright(path, 240) for path in image_files(Path(folder))]
        for folder in (scenes, no_hands)
    )
    print(f"{len(photos)} palms, {len(hands)} cut out; {len(others)} others; {len(scenes)} scenes")
    hands *= REPEATS
    sets = {
        "upright": [Image.fromarray(photo) for photo in photos],
        "turned": [turned(photo) for photo in photos * REPEATS],
        "grey on black": [
            pasted(h, Image.new("RGB", FRAME), 0.7, 1.25).convert("L") for h in hands
        ],
        "a third": [pasted(h, Image.new("RGB", FRAME, "white"), 0.33, 0.4) for h in hands],
        "cluttered": [
            pasted(h, cropped(scenes[rng.integers(len(scenes))]), 0.33, 0.9) for h in hands
        ],
        "no hand": others + [cropped(other) for other in others * 3],
    }
    for name, pictures in sets.items():
        write(pictures, work / name)
        answers = list(zoo.predict(model, work / name))
        right = np.array([a.label == Path(a.input).parent.name for a in answers])
        unsure = np.array([a.unsure for a in answers])
        print(
            f"{name:14} {len(answers):5} pictures  right {right.mean():.1%}  "
            f"unsure {unsure.mean():.1%}  wrong and sure {(~right & ~unsure).mean():.1%}  "
            f"mean confidence {np.mean([a.confidence for a in answers]):.1%}"
        )


def compare(work, model, train_photos, test_photos):
    write([turned(photo) for photo in rng.permutation(read(train_photos))[:600]], work / "d/train")
    write([turned(photo) for photo in read(test_photos)], work / "d/test")
    for name, init in (("palm", model), ("palm_lenet", None)):
        run = zoo.train(name, data=work / "d", init=init, out=work / name)
        print(f"{name}: {run.top1_error:.2%} of {run.samples} wrong, {run.train_seconds:.0f} s")


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        {"score": score, "compare": compare}[sys.argv[1]](Path(folder), *sys.argv[2:])
