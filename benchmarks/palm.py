"""The figures of docs/palm.md and docs/matching.md.

python benchmarks/palm.py score MODEL SOURCES LABELLED NO_HANDS SCANS
python benchmarks/palm.py tune MODEL SOURCES LABELLED
python benchmarks/palm.py match SCANS REGIONS

SOURCES and LABELLED are what scripts/palm_photos.py reads and writes. NO_HANDS holds pictures
without a hand, SCANS a folder of infrared scans for each right palm, and REGIONS two visits of
ready-cut regions.
"""

import json
import shutil
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageFilter, ImageOps

import zoo
from zoo.data.hands import geometry
from zoo.data.hands.geometry import Square, border_colour, cut
from zoo.data.hands.sides import CLASSES
from zoo.data.images.decode import open_upright
from zoo.data.readers.layout import image_files

rng = np.random.default_rng(0)


class Photo(NamedTuple):
    image: Image.Image
    right: bool
    back: bool
    points: np.ndarray | None = None


def held_out(sources, labelled, source, keep=lambda name: True):
    labels = json.loads(Path(labelled, "held-out.json").read_text())
    return [
        Photo(
            open_upright(Path(sources, name), 10_000),
            label["right"],
            label["back"],
            geometry.as_points(np.array(label["points"])),
        )
        for name, label in labels.items()
        if name.startswith(source) and keep(name)
    ]


def turned(photo):
    picture = photo.image
    angle, fill = rng.uniform(0, 360), border_colour(picture)
    return photo._replace(image=picture.rotate(angle, 3, expand=True, fillcolor=fill))


def close_and_dark(photo):
    """Larger than the frame, so that fingertips are cut off, and tinted as dark skin is."""
    crop = geometry.crop_around(photo.points)
    square = Square(crop.centre, crop.top * 0.62 * np.exp(1j * rng.normal(0, 0.2)))
    pixels = np.asarray(cut(photo.image, square, 400, border_colour(photo.image))) / 255
    pixels = 255 * pixels**1.5 * [0.72, 0.6, 0.52]
    return photo._replace(image=Image.fromarray(pixels.astype(np.uint8)))


def on_white(photo):
    """A hand from the green screen, on white and at any angle."""
    pixels = np.array(photo.image)
    red, green = pixels[..., :2].astype(int).transpose(2, 0, 1)
    pixels[green > red + 12] = 255
    return turned(photo._replace(image=Image.fromarray(pixels)))


def small(photos, scene):
    """Each hand, with a little of its surroundings, at a sixth of the height of another scene."""
    frame = ImageOps.fit(scene, (1280, 960))
    for place, photo in enumerate(photos):
        crop = geometry.crop_around(photo.points)
        length = abs(photo.points - photo.points[geometry.WRIST]).max()
        side = round(abs(crop.top) / length * frame.height / 6)
        turn = np.exp(1j * rng.normal(0, 0.4))
        patch = cut(
            photo.image, Square(crop.centre, crop.top * turn), side, border_colour(photo.image)
        )
        mask = ImageOps.expand(Image.new("L", (side - 16,) * 2, 255), 8)
        corner = 640 * place + rng.integers(640 - side), rng.integers(960 - side)
        frame.paste(patch, corner, mask.filter(ImageFilter.BoxBlur(8)))
    return photos[0]._replace(image=frame)


def side_by_side(one, other):
    frame = Image.new("RGB", (800, 400))
    for left, photo in ((0, one), (400, other)):
        frame.paste(photo.image.resize((400, 400)), (left, 0))
    return frame


def test_sets(sources, labelled, scenes, scans):
    palms = held_out(sources, labelled, "Sign", lambda name: "sign5" in name)
    backs = held_out(sources, labelled, "rps", lambda name: "paper" in name)
    rooms = held_out(sources, labelled, "Hand-Gesture") + held_out(sources, labelled, "american")
    open_in_rooms = [photo for photo in rooms if geometry.is_open(photo.points)]
    infrared = [Photo(open_upright(path, 10_000), True, False) for path in image_files(Path(scans))]
    return {
        "Open palms on a wall": palms,
        "The same, at any angle": [turned(photo) for photo in palms * 3],
        "The same, larger than the frame, darkened": [close_and_dark(photo) for photo in palms * 3],
        "Flat backs on green": backs,
        "The same, on white, at any angle": [on_white(photo) for photo in backs],
        "Palms and backs in rooms, any gesture": rooms,
        "The open ones among them": open_in_rooms,
        "Those, at a sixth of the frame's height": [
            small([photo], scenes[rng.integers(len(scenes))]) for photo in open_in_rooms
        ],
        "Infrared scans": infrared,
        "The same, at any angle ": [turned(photo) for photo in infrared * 3],
    }


def marks(answer, photo):
    is_right = answer.label == CLASSES[photo.right]
    faces = answer.details.get("facing") == ("back" if photo.back else "palm")
    region = np.nan if photo.back else bool(answer.details.get("roi"))
    sure = not answer.unsure
    return is_right, is_right and sure, sure and not is_right, faces, region, answer.confidence


def score(model, sources, labelled, no_hands, scans):
    model = zoo.open_model(model)
    scenes = [open_upright(path, 720) for path in image_files(Path(no_hands))]
    sets = test_sets(sources, labelled, scenes, scans)
    print(
        "| Pictures | Count | Right | and sure | Wrong and sure | `facing` | Region | Confidence |"
    )
    for name, photos in sets.items():
        answers = model.predict([photo.image for photo in photos])
        table = np.ma.masked_invalid([marks(*pair) for pair in zip(answers, photos, strict=True)])
        cells = ["" if mean is np.ma.masked else f"{mean:.1%}" for mean in table.mean(axis=0)]
        print("|", " | ".join([name, str(len(photos)), *cells]), "|", flush=True)
    hands = sets["The open ones among them"]
    pairs = [side_by_side(*pair) for pair in zip(hands, hands[::-1], strict=True)]
    for name, pictures in (("no hand", scenes), ("two hands", pairs)):
        unsure = [answer.unsure for answer in model.predict(pictures)]
        print(f"Unsure on {len(unsure)} pictures of {name}: {np.mean(unsure):.1%}")


def write(photos, folder):
    for number, photo in enumerate(photos):
        (folder / CLASSES[photo.right]).mkdir(parents=True, exist_ok=True)
        photo.image.save(folder / CLASSES[photo.right] / f"{number}.jpg", quality=92)


def tune(model, sources, labelled):
    """Fine-tune on 12 and on 600 photos of backs, and score other people's hands after each."""
    backs = held_out(sources, labelled, "rps")
    backs += [
        turned(photo._replace(image=ImageOps.mirror(photo.image), right=not photo.right))
        for photo in backs
    ]
    others = [held_out(sources, labelled, name) for name in ("Sign", "Hand-Gesture", "american")]
    with TemporaryDirectory() as scratch:
        write([photo for photos in others for photo in photos], Path(scratch, "others"))
        print("Before:", zoo.evaluate(model, data=Path(scratch, "others")))
        for count in (12, 600):
            data, run = Path(scratch, f"{count}"), Path(scratch, f"run-{count}")
            write([backs[at] for at in rng.permutation(len(backs))[:count]], data)
            began, used = time.perf_counter(), time.process_time()
            zoo.train("palm", data=data, init=model, out=run)
            print(f"{time.perf_counter() - began:.0f} s, {time.process_time() - used:.0f} s of CPU")
            print(f"After {count}:", zoo.evaluate(run, data=Path(scratch, "others")))


def match(scans, regions):
    print(zoo.match(scans), zoo.match(regions, cropped=True), sep="\n")
    first, second = (sorted(visit.iterdir()) for visit in sorted(Path(regions).glob("*/")))
    with TemporaryDirectory() as scratch:
        gallery = Path(scratch, "gallery")
        for palm in first[::2]:
            shutil.copytree(palm, gallery / palm.name)
        known, strangers = (zoo.match(gallery, *second[at::2], cropped=True) for at in (0, 1))
        named = sum(one.palm == Path(one.input).parent.name for one in known)
        taken = sum(one.palm is not None for one in strangers)
        print(
            f"Named {named} of {len(known)} known probes, and {taken} of {len(strangers)} others."
        )

        for visit, palms in (("first", first), ("second", second)):
            for number in range(2000 // len(image_files(palms[0]))):
                shutil.copytree(
                    palms[number % len(palms)], Path(scratch, "many", visit, str(number))
                )
        began = time.perf_counter()
        zoo.match(Path(scratch, "many"), cropped=True)
        print(f"2,000 regions against 2,000: {time.perf_counter() - began:.1f} s")


if __name__ == "__main__":
    {"score": score, "tune": tune, "match": match}[sys.argv[1]](*sys.argv[2:])
