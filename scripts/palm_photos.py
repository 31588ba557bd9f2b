"""Label public photos of hands for `zoo-train palm`. Usage: palm_photos.py WHEEL SOURCES OUT

WHEEL is the wheel of mediapipe 0.10.21, whose larger landmark network is the teacher. SOURCES
holds the data sets that docs/palm.md names, each in a folder of its name. Needs OpenCV.

OUT gets `hands/` and `backdrops/` to train on, as zoo.data.hands.photos reads them, and
`held-out.json`, which labels the photos that benchmarks/palm.py measures on.
"""

import json
import sys
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

import cv2
import numpy as np
from ai_edge_litert.interpreter import Interpreter
from PIL import Image, ImageDraw, ImageOps
from scipy.special import logit

from zoo.console import track
from zoo.data.hands import geometry
from zoo.data.hands.geometry import KNUCKLES, Square, as_pairs, as_points, crop_around, cut

TEACHER = "mediapipe/modules/hand_landmark/hand_landmark_full.tflite"
ANY_WAY = (1, 1j, -1, -1j)


class Photo(NamedTuple):
    """boxes: (left, top, right, bottom) of each hand, as fractions of the picture.

    back:  whether the back shows, if the whole data set is of one kind.
    turns: the directions that the top edge of an upright crop may have.
    """

    path: Path
    held_out: bool
    boxes: list[np.ndarray]
    back: bool | None = None
    turns: tuple[complex, ...] = (1,)


def photos(sources: Path) -> Iterator[Photo]:
    whole = [np.array([0.1, 0.1, 0.9, 0.9])]
    for path in sorted(sources.glob("Sign-Language-Digits/*/*/*")):
        if any(f"sign{digit}" in path.name for digit in "24589"):
            yield Photo(path, path.parts[-3] == "val", whole, back=False)
    for path in sorted(sources.glob("Hand-Gesture-YOLOv8/*/images/IMG*")):
        later_days = path.name.startswith(("IMG-20230313", "IMG-20230314"))
        yield Photo(path, later_days, yolo_boxes(path), turns=ANY_WAY)
    # Its files that start with Hand_ come from another data set, on other terms.
    for path in sorted(sources.glob("HandsDataset/images/[!H]*.jpg"))[::2]:
        yield Photo(path, False, voc_boxes(path), back=False)
    # Its training folder holds mirrored and blurred copies.
    for path in sorted(sources.glob("american_sign_language/[vt][ae]*/images/*")):
        yield Photo(path, True, yolo_boxes(path), turns=ANY_WAY)
    for path in sorted(sources.glob("rps-cv-images/[ps]*/*.png"))[::3]:
        yield Photo(path, True, whole, back=True, turns=(-1j,))


def yolo_boxes(path: Path) -> list[np.ndarray]:
    lines = (path.parents[1] / "labels" / f"{path.stem}.txt").read_text().splitlines()
    boxes = [np.array(line.split()[1:5], float).reshape(2, 2) for line in lines]
    return [np.concatenate([centre - size / 2, centre + size / 2]) for centre, size in boxes]


def voc_boxes(path: Path) -> list[np.ndarray]:
    if not path.with_suffix(".xml").exists():
        return []
    boxes = ElementTree.parse(path.with_suffix(".xml")).iter("bndbox")
    size = Image.open(path).size * 2
    return [np.array([float(edge.text) for edge in box]) / size for box in boxes]


class Teacher:
    def __init__(self, wheel: str) -> None:
        self.network = Interpreter(model_content=zipfile.ZipFile(wheel).read(TEACHER))
        self.network.allocate_tensors()

    def look(self, picture: Image.Image, crop: Square) -> tuple[np.ndarray, float, float]:
        """The 21 points, and the logits of "is a hand" and "is a right hand"."""
        pixels = np.asarray(cut(picture, crop, 224, geometry.border_colour(picture)), np.float32)
        self.network.set_tensor(self.network.get_input_details()[0]["index"], pixels[None] / 255)
        self.network.invoke()
        points, hand, right, _ = (
            self.network.get_tensor(output["index"]).ravel().astype(float)
            for output in self.network.get_output_details()
        )
        logits = logit(np.clip([hand[0], right[0]], 1e-6, 1 - 1e-6))
        return crop.to_picture(as_points(points.reshape(-1, 3) / 224 - 0.5)), *logits

    def label(self, picture: Image.Image, box: np.ndarray, photo: Photo) -> dict | None:
        """The hand in `box`, unless the teacher sees it otherwise in a mirror."""
        low, high = as_points(box.reshape(2, 2) * picture.size)
        side = 1.45 * as_pairs(high - low).max()
        tries = [self.look(picture, Square((low + high) / 2, side * t)) for t in photo.turns]
        crop = crop_around(max(tries, key=lambda seen: seen[1])[0])
        if len(tries) > 1:
            crop = crop_around(self.look(picture, crop)[0])
        points, hand, right = self.look(picture, crop)
        twin, twin_hand, left = self.look(ImageOps.mirror(picture), crop.mirrored(picture.width))
        twin = picture.width - twin.conj()
        if min(hand, twin_hand) < 0 or abs(points - twin).mean() > 0.04 * abs(crop.top):
            return None
        points, lean = (points + twin) / 2, (right - left) / 2
        thumb = geometry.thumb_side(points)
        if abs(thumb) < 0.25 or (photo.back is None and abs(lean) < 1):
            return None
        back = (lean > 0) != (thumb > 0) if photo.back is None else photo.back
        return {"points": points, "back": bool(back), "right": bool(back != (thumb > 0))}


def outline(patch: Image.Image, points: np.ndarray) -> Image.Image:
    """The mask of the hand and its forearm, which GrabCut grows from the bones."""
    size = 160
    points = points * size / patch.width
    palm = abs(points[geometry.MIDDLE] - points[0])
    seeds = Image.new("L", (size, size), cv2.GC_BGD)
    pen = ImageDraw.Draw(seeds)
    bones = [points[[0, *range(root, root + 4)]] for root in (1, *KNUCKLES)]
    arm = np.array([points[0], 3 * points[0] - 2 * points[geometry.MIDDLE]])
    for kind, width in ((cv2.GC_PR_BGD, 0.55), (cv2.GC_PR_FGD, 0.17), (cv2.GC_FGD, 0.04)):
        if kind != cv2.GC_FGD:
            pen.line(as_pairs(arm).ravel().tolist(), kind, int(3 * width * palm))
        for bone in bones:
            pen.line(as_pairs(bone).ravel().tolist(), kind, int(width * palm) + 1, "curve")
            if kind != cv2.GC_FGD:
                pen.circle(as_pairs(bone[-1]).tolist(), 0.6 * width * palm, kind)
    pen.polygon(as_pairs(points[[0, 1, 2, *KNUCKLES]]).ravel().tolist(), cv2.GC_FGD)
    mask, small = np.array(seeds), np.asarray(patch.resize((size, size)))
    cv2.grabCut(small, mask, None, None, None, 2, cv2.GC_INIT_WITH_MASK)
    smooth = cv2.GaussianBlur(255 * (mask & 1), (0, 0), 0.8)
    return Image.fromarray(smooth).resize(patch.size, 3).point(lambda v: 2.5 * (v - 128) + 128)


def valley(mask: Image.Image, points: np.ndarray, one: int, other: int) -> tuple[complex, bool]:
    """The valley between the fingers of two knuckles, and whether the outline shows it exactly."""
    root, joint = ((points[one + up] + points[other + up]) / 2 for up in (0, 1))
    along, across = np.linspace(0, 1.1, 45), np.linspace(-0.25, 0.25, 11)
    grid = root + (joint - root) * along[:, None] + (points[one] - points[other]) * across
    x, y = np.moveaxis(as_pairs(grid).astype(int).clip(0, mask.width - 1), -1, 0)
    gap = np.asarray(mask)[y, x] < 128  # (along, across)
    first = gap.any(axis=1).argmax()
    if 0.15 < along[first] < 0.55 and gap[first:].any(axis=1).all() and gap[-5].sum() > 2:
        return grid[first, gap[first]].mean(), True
    return root + 0.38 * (joint - root), False


def save_hand(picture: Image.Image, label: dict, path: Path) -> dict:
    """An upright patch round the hand, with its mask as opacity. Returns its labels."""
    crop = crop_around(label["points"])
    crop = Square(crop.centre, 1.5 * crop.top)
    size = int(np.clip(abs(crop.top), 224, 400))
    patch = cut(picture, crop, size, geometry.border_colour(picture))
    points = (crop.from_picture(label["points"]) + 0.5 + 0.5j) * size
    mask = outline(patch, points)
    valleys, exact = zip(
        *(valley(mask, points, *k) for k in (KNUCKLES[:2], KNUCKLES[2:])), strict=True
    )
    patch.putalpha(mask)
    patch.save(path, compress_level=1)
    places = {"points": points, "valleys": np.array(valleys)}
    return label | {k: as_pairs(v).round(1).tolist() for k, v in places.items()} | {"exact": exact}


def beside_hands(picture: Image.Image, boxes: list[np.ndarray]) -> Image.Image | None:
    """The wider strip of the picture to the left or right of all hands, which often has a face."""
    left, right = min(box[0] for box in boxes) - 0.03, max(box[2] for box in boxes) + 0.03
    start, end = (0, left) if left > 1 - right else (right, 1)
    if end - start < 0.4:
        return None
    strip = picture.crop((start * picture.width, 0, end * picture.width, picture.height))
    return ImageOps.contain(strip, (480, 480))


def main(wheel: str, sources: Path, out: Path) -> None:
    teacher, trained, held_out = Teacher(wheel), {}, {}
    for folder in ("hands", "backdrops"):
        (out / folder).mkdir(parents=True)
    cv2.setRNGSeed(0)
    everything = list(photos(sources))
    for number, photo in enumerate(track(everything, "Labelling", len(everything))):
        picture = ImageOps.exif_transpose(Image.open(photo.path)).convert("RGB")
        name = photo.path.relative_to(sources)
        labels = [teacher.label(picture, box, photo) for box in photo.boxes]
        if photo.held_out:
            if len(labels) == 1 and labels[0]:
                held_out[str(name)] = labels[0] | {"points": as_pairs(labels[0]["points"]).tolist()}
            continue
        for index, label in enumerate(labels):
            if label:
                file = f"{name.parts[0]}_{number}_{index}.png"
                trained[file] = save_hand(picture, label, out / "hands" / file)
        if labels and (strip := beside_hands(picture, photo.boxes)):
            strip.save(out / "backdrops" / f"room_{number}.jpg", quality=90)
    # Goods that are held show a hand at the bottom, so only the top of each photo is kept.
    shelves = sorted(sources.glob("GroceryStoreDataset/dataset/train/**/*.jpg"))[::3]
    for number, path in enumerate(shelves):
        picture = Image.open(path).convert("RGB")
        top = picture.crop((0, 0, picture.width, picture.height // 2))
        top.save(out / "backdrops" / f"shop_{number}.jpg", quality=90)
    (out / "hands.json").write_text(json.dumps(trained))
    (out / "held-out.json").write_text(json.dumps(held_out))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]))
