import pickle

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageOps
from scipy import ndimage

from zoo.data.form import InputForm, doubt_of
from zoo.data.images.digits import clean_digit, find_digit
from zoo.data.methods import read_input

FORM = InputForm("digit", (28, 28, 1))


def arc(x, y, width, height, start, stop):
    angles = np.radians(np.linspace(start, stop, 30))
    return list(zip(x + width * np.cos(angles), y + height * np.sin(angles), strict=True))


# The strokes of each digit, in a box of 10 by 10.
STROKES = [
    [arc(5, 5, 3.3, 5, 0, 360)],
    [[(5.8, 0), (4.2, 10)]],
    [[*arc(4.5, 2.5, 3, 2.5, 190, 400), (1, 9.5), (9, 9.5)]],
    [arc(4.5, 2.3, 3, 2.3, 210, 450) + arc(4.5, 7.3, 3.5, 2.7, 270, 510)],
    [[(2.5, 0), (1, 5.5), (8, 5)], [(7.5, 0), (7, 10)]],
    [[(3.2, 0.8), *arc(4, 7, 3.5, 3, 250, 510)], [(4.5, 0.3), (9.5, 0)]],
    [arc(7, 7, 5, 7, 260, 180) + arc(5, 7.4, 3, 2.6, 180, -180)],
    [[(1, 0.5), (8, 0), (4, 10)]],
    [arc(5.5, 2.3, 2.5, 2.3, 0, 360), arc(4.5, 7.3, 2.5, 2.7, 0, 360)],
    [[*arc(4.5, 2.5, 2.8, 2.5, 0, 360), (6, 10)]],
]


@pytest.fixture(scope="module")
def classify(mnist):
    """The label of the nearest training digit, both slightly blurred."""

    def features(x):
        blurred = ndimage.gaussian_filter(np.float32(x), (0, 1, 1, 0)).reshape(len(x), -1)
        return blurred / np.linalg.norm(blurred, axis=1, keepdims=True)

    known = features(mnist.train.x[:20_000])
    return lambda x: mnist.train.y[(features(x) @ known.T).argmax(axis=1)].tolist()


def photo(digit, scene):
    """A digit off centre on grey paper, with specks, uneven light, grain, and what `scene` adds."""
    rng = np.random.default_rng(digit)
    ink = Image.new("L", (640, 480))
    draw = ImageDraw.Draw(ink)
    size = rng.uniform(100, 260)
    corner = rng.uniform(50, np.subtract(ink.size, size + 50))
    pen = round(size / 9) if scene == "marker" else 2
    for stroke in STROKES[digit]:
        draw.line((corner + np.multiply(stroke, size / 10)).ravel().tolist(), 255, pen, "curve")
    for speck in rng.uniform(0, ink.size, (6, 2)):
        draw.circle(tuple(speck), 1, 255)

    y, x = np.mgrid[:480, :640]
    grey = 180 * (1 - np.array(ink) / 255 * (0.3 if scene == "pencil" else 0.75))
    if scene in ("ruled", "squared"):
        grey[(y + x / 20) % 45 < 1.5] *= 0.7
    if scene == "squared":
        grey[(x - y / 20) % 45 < 1.5] *= 0.7
    if scene in ("shadow", "pencil", "marker"):
        grey *= 0.75 + 0.25 * np.tanh((x + y / 2 - corner @ (1, 0.5) - size) / 15)
    if scene == "table":
        grey[(abs(x - 320 + (y - 240) / 20) > 295) | (abs(y - 240 - (x - 320) / 20) > 220)] = 60
    if scene == "chalk":
        grey = 220 - grey
    grey = ndimage.gaussian_filter(grey * (1 - x / 3000), 0.7) + rng.normal(0, 3, grey.shape)
    return Image.fromarray(grey.clip(0, 255).astype(np.uint8))


@pytest.mark.parametrize(
    "scene", ["shadow", "pencil", "marker", "ruled", "squared", "table", "chalk"]
)
def test_photos_of_all_ten_digits_are_recognised(classify, scene):
    cleaned = np.stack([clean_digit(photo(digit, scene)) for digit in range(10)])
    assert classify(cleaned[..., None]) == list(range(10))
    for digit in cleaned:
        assert max(np.ptp(indices) + 1 for indices in digit.nonzero()) == 20
        assert ndimage.center_of_mass(digit) == pytest.approx((14, 14), abs=0.6)


def test_a_12_megapixel_photo_taken_sideways(classify, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    photo(3, "ruled").rotate(90, expand=True).resize((3000, 4000)).save(
        tmp_path / "3.jpg", exif=exif
    )
    assert classify([read_input(tmp_path / "3.jpg", FORM)]) == [3]


@pytest.mark.parametrize("cropped", [False, True])
@pytest.mark.parametrize("scale", [2, 20])
def test_enlarged_mnist_digits_come_back(mnist, scale, cropped):
    for original in mnist.train.x[:10, ..., 0]:
        image = Image.fromarray(original)
        image = image.crop(image.getbbox()) if cropped else image
        image = image.resize((scale * image.width, scale * image.height))
        cleaned = clean_digit(image.point(lambda value: 200 - 0.7 * value))
        assert np.corrcoef(cleaned.ravel(), original.ravel())[0, 1] > 0.7


def test_every_mnist_test_image_stays_as_it_is(mnist):
    for digit in mnist.split("test").x[..., 0]:
        assert np.array_equal(clean_digit(Image.fromarray(digit)), digit)


def test_an_inverted_mnist_file_is_turned_back(mnist, tmp_path):
    Image.fromarray(255 - mnist.train.x[0, ..., 0]).convert("RGB").save(tmp_path / "5.png")
    assert np.array_equal(read_input(tmp_path / "5.png", FORM), mnist.train.x[0])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("shape", [(1, 1), (1, 900), (900, 2), (28, 28), (90, 120)])
def test_blank_paper_is_empty_and_no_picture_fails(shape):
    for level in (0, 180, 255):
        assert not clean_digit(Image.fromarray(np.full(shape, level, np.uint8))).any()
    noise = np.random.default_rng(0).uniform(0, 255, shape).astype(np.float32)
    assert clean_digit(Image.fromarray(noise)).shape == (28, 28)


def scan(mnist, row, side=100):
    return Image.fromarray(255 - mnist.train.x[row, ..., 0]).resize((side, side))


@pytest.mark.parametrize("scene", ["shadow", "pencil", "marker", "table", "chalk"])
def test_one_digit_is_not_doubted(scene):
    assert [find_digit(photo(digit, scene))[1] for digit in range(10)] == [None] * 10


@pytest.mark.parametrize(
    "box",
    [(-9, -9, 88, 200), (-9, 20, 87, 200), (2, 3, 200, 200), (1, 1, 88, 138), (5, 18, 84, 122)],
    ids=["side", "corner at the side", "corner", "along the frame", "inside"],
)
def test_the_box_of_a_form_is_no_stroke(mnist, box):
    for row in range(10):
        form = Image.new("L", (90, 140), 255)
        form.paste(scan(mnist, row, 76), (7, 32))
        alone = clean_digit(form)
        ImageDraw.Draw(form).rounded_rectangle(box, 5, outline=40, width=2)
        boxed, doubt = find_digit(form)
        assert doubt is None
        assert np.corrcoef(boxed.ravel(), alone.ravel())[0, 1] > 0.7


def test_the_hole_of_a_bold_zero_is_not_taken_for_the_ink(classify):
    zero = Image.new("L", (150, 150), 255)
    ImageDraw.Draw(zero).rounded_rectangle((36, 6, 114, 149), 40, fill=0)
    ImageDraw.Draw(zero).rounded_rectangle((60, 18, 90, 138), 15, fill=255)
    digit, doubt = find_digit(zero)
    assert (classify(digit[None, ..., None]), doubt) == ([0], None)


@pytest.mark.parametrize(("rows", "columns"), [(1, 2), (1, 5), (3, 1), (2, 2), (10, 10)])
def test_a_number_or_a_page_is_several_digits(mnist, rows, columns):
    page = Image.new("L", (100 * columns, 100 * rows))
    for place in range(rows * columns):
        page.paste(scan(mnist, place), (place % columns * 100, place // columns * 100))
    assert find_digit(ImageOps.expand(page, 40, 255))[1] == "several digits"


def test_things_are_no_digits(tmp_path):
    rng = np.random.default_rng(0)
    scenes = [
        Image.fromarray(rng.integers(0, 256, (n, n), np.uint8)).resize((300, 200)) for n in (6, 20)
    ]
    ball = Image.new("L", (300, 200), 230)
    ImageDraw.Draw(ball).circle((150, 100), 40, 60)
    assert [find_digit(image)[1] for image in (*scenes, ball)] == ["no digit found"] * 3

    ball.save(tmp_path / "ball.png")
    from_another_process = pickle.loads(pickle.dumps(read_input(tmp_path / "ball.png", FORM)))
    assert doubt_of(from_another_process) == "no digit found"


def test_a_square_seven_is_no_box():
    seven = Image.new("L", (200, 200), 255)
    ImageDraw.Draw(seven).line((40, 30, 150, 30, 148, 175), 0, 3)
    assert [np.ptp(indices) >= 14 for indices in clean_digit(seven).nonzero()] == [True, True]
