import io
import struct
import subprocess
import sys
import zlib

import numpy as np
import PIL
import pillow_heif
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageFile

from zoo.data.dataset import Dataset, Split
from zoo.data.form import InputForm
from zoo.data.images.conform import conform
from zoo.data.images.decode import decode, open_upright
from zoo.data.methods import read_input
from zoo.errors import ZooError

pillow_heif.register_heif_opener()
# pytest undoes the decoder's filter, which a test below checks in a process of its own.
pytestmark = pytest.mark.filterwarnings("ignore:::PIL.Image", "ignore:::PIL.TiffImagePlugin")

GREY, COLOUR = InputForm("squeeze", (48, 64, 1)), InputForm("squeeze", (48, 64, 3))
PAD = InputForm("subject", (32, 32, 3))
FORMATS = ["JPEG", "PNG", "BMP", "TIFF", "WEBP", "PPM", "GIF", "HEIF", "AVIF"]


def picture(height=48, width=64, bands=()):
    """Smooth, from black to white, and unlike any turned or mirrored copy of itself."""
    coarse = np.random.default_rng(0).integers(0, 256, (4, 5, *bands), np.uint8)
    coarse[0, 0], coarse[-1, -1] = 0, 255
    return np.array(Image.fromarray(coarse).resize((width, height), Image.Resampling.BILINEAR))


def encoded(image, file_format="PNG", **options):
    image = image if isinstance(image, Image.Image) else Image.fromarray(image)
    image.save(content := io.BytesIO(), file_format, **options)
    return content.getvalue()


def png(width, height, depth, colour_type, rows):
    header = struct.pack(">IIBBBBB", width, height, depth, colour_type, 0, 0, 0)
    chunks = [b"IHDR" + header, b"IDAT" + zlib.compress(rows), b"IEND"]
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
        for chunk in chunks
    )


def tiff(values, deflate=False):
    """A TIFF of a type that Pillow cannot write."""
    height, width, bands = np.atleast_3d(values).shape
    strip = zlib.compress(values.tobytes()) if deflate else values.tobytes()
    tags = {256: width, 257: height, 258: 8 * values.itemsize, 259: 8 if deflate else 1}
    tags |= {262: 1 if bands == 1 else 2, 273: 134, 277: bands, 278: height, 279: len(strip)}
    tags |= {339: 3 if values.dtype.kind == "f" else 1}
    entries = b"".join(struct.pack("<HHII", tag, 3, 1, value) for tag, value in tags.items())
    return b"II*\0" + struct.pack("<IH", 8, len(tags)) + entries + bytes(4) + strip


@pytest.fixture
def read(tmp_path):
    """Reads some bytes under a name that says nothing of their format."""

    def read_content(content, form=GREY):
        (tmp_path / "photo.JPG").write_bytes(content)
        return read_input(tmp_path / "photo.JPG", form)

    return read_content


def distance(a, b):
    return np.abs(np.squeeze(a).astype(float) - np.squeeze(b)).mean()


# How a camera stores an upright picture under each orientation, from the EXIF standard.
STORED = {
    1: lambda x: x,
    2: np.fliplr,
    3: lambda x: np.rot90(x, 2),
    4: np.flipud,
    5: np.transpose,
    6: np.rot90,
    7: lambda x: np.rot90(x, 2).T,
    8: lambda x: np.rot90(x, -1),
}


@pytest.mark.parametrize("file_format", ["JPEG", "PNG", "TIFF", "WEBP", "HEIF", "AVIF"])
@pytest.mark.parametrize("orientation", STORED)
def test_every_orientation_is_read_upright(read, orientation, file_format):
    exif = Image.Exif()
    exif[0x0112] = orientation
    content = encoded(STORED[orientation](picture()), file_format, exif=exif.tobytes())
    assert distance(read(content), picture()) < 3


@pytest.mark.parametrize("file_format", ["JPEG", "PNG", "WEBP"])
def test_broken_exif_is_ignored(read, file_format):
    assert distance(read(encoded(picture(), file_format, exif=b"Exif\0\0junk")), picture()) < 3


@pytest.mark.parametrize("file_format", FORMATS)
def test_formats_are_told_by_content(read, file_format):
    pixels = read(encoded(picture(), file_format))
    assert (pixels.dtype, pixels.shape) == (np.uint8, GREY.shape)
    assert distance(pixels, picture()) < 3


@pytest.mark.parametrize("form", [GREY, COLOUR])
@pytest.mark.parametrize("mode", ["1", "L", "LA", "P", "RGB", "RGBA", "CMYK"])
def test_every_mode_gives_the_same_picture(read, mode, form):
    grey = np.where(picture() > 128, 255, 0).astype(np.uint8) if mode == "1" else picture()
    pixels = read(encoded(Image.fromarray(grey).convert(mode), "TIFF"), form)
    assert np.array_equal(pixels, np.dstack([grey] * form.shape[2]))


@pytest.mark.parametrize("mode", ["RGB", "CMYK", "LAB"])
def test_colour_becomes_luma(read, mode):
    colour = picture(bands=[3])
    content = encoded(Image.fromarray(colour).convert(mode), "TIFF" if mode == "LAB" else "JPEG")
    assert distance(read(content), colour @ [0.299, 0.587, 0.114]) < 2


@pytest.mark.parametrize(
    ("dtype", "white", "file_format"),
    [
        ("<u2", 65535, "PNG"),
        ("<u2", 4095, "PNG"),
        ("<u2", 255, "PNG"),
        (">u2", 65535, "TIFF"),
        ("<u2", 65535, "PPM"),
        ("i4", 65535, "TIFF"),
        ("f4", 1, "TIFF"),
        ("f4", 255, "TIFF"),
    ],
)
def test_a_deep_copy_reads_as_its_8_bit_original(read, dtype, white, file_format):
    original = picture() // 2 + 40
    deep = (original * (white / 255)).astype(dtype)
    assert distance(read(encoded(deep, file_format)), original) < 0.1


def ramp(low, high):
    return np.linspace(low, high, 48 * 64).reshape(48, 64)


@pytest.mark.parametrize(
    "content",
    [
        encoded(ramp(51241, 52181).astype(np.uint16)),
        encoded(ramp(51241, 52181).astype(np.uint16), "TIFF", compression="tiff_lzw"),
        encoded(ramp(-5.5, 36.6).astype(np.float32), "TIFF"),
        encoded(ramp(-3e38, 3e38).astype(np.float32), "TIFF"),
        tiff(ramp(300, 310)),
    ],
    ids=["png", "tiff", "celsius", "huge", "float64"],
)
def test_a_narrow_range_keeps_its_contrast_and_precision(read, content):
    pixels = read(content)
    assert pixels.dtype == np.float32
    assert distance(pixels, ramp(0, 255)) < 0.2
    assert len(np.unique(pixels)) > 900


@pytest.mark.parametrize("form", [GREY, COLOUR])
@pytest.mark.parametrize("kind", ["png", "grey and alpha", "tiff", "deflated tiff"])
def test_16_bit_colour_keeps_its_contrast(read, kind, form):
    values = np.dstack([ramp(51241, 52181)] * 3).astype("<u2")
    if kind == "grey and alpha":
        values = np.dstack([values[..., 0], np.full((48, 64), 65535)])
    rows = b"".join(b"\0" + row.tobytes() for row in values.astype(">u2"))
    if "tiff" in kind:
        content = tiff(values, deflate=kind != "tiff")
    else:
        content = png(64, 48, 16, 2 if kind == "png" else 4, rows)
    assert distance(read(content, form)[..., 0], ramp(0, 255)) < 0.5


@pytest.mark.parametrize("faults", [(0, 65535), (np.nan, np.inf)])
def test_dead_and_hot_pixels_do_not_flatten_a_picture(read, faults):
    values = ramp(51241, 52181).astype(np.float32)
    values[10, 10], values[30, 31] = faults
    assert distance(read(encoded(values, "TIFF")), ramp(0, 255)) < 0.5


@pytest.mark.parametrize("ink", [0, 255])
@pytest.mark.parametrize("mode", ["LA", "RGBA", "P"])
def test_ink_on_a_transparent_ground_is_seen(read, ink, mode):
    is_ink = picture() > 180
    # The hidden colour is the ink's own, so only transparency tells them apart.
    layers = np.dstack([np.full(is_ink.shape, ink), 255 * is_ink]).astype(np.uint8)
    content = encoded(Image.fromarray(layers).convert("RGBA").convert(mode))
    assert distance(read(content), np.where(is_ink, ink, 255 - ink)) < 1.5


def test_squeezing_is_pillows_bicubic(read):
    expected = Image.fromarray(picture(576, 768)).resize((28, 28), Image.Resampling.BICUBIC)
    pixels = read(encoded(picture(576, 768)), InputForm("squeeze", (28, 28, 1)))
    assert np.array_equal(pixels[..., 0], expected)


def test_a_large_jpeg_is_decoded_small_and_in_place(read, tmp_path):
    large = picture(3001, 4001)
    large[1000:2900, 2000:3900] = 0
    expected = Image.fromarray(large).resize((64, 48), Image.Resampling.BICUBIC)
    assert np.abs(read(encoded(large, "JPEG"))[..., 0] - np.array(expected, int)).max() <= 3
    assert decode(tmp_path / "photo.JPG", "L", 192).size == (501, 376)
    assert 600 <= open_upright(tmp_path / "photo.JPG", 600).height < 1200


def test_padding_keeps_proportions_on_the_border_colour(read):
    photo = np.full((100, 400, 3), (10, 120, 200), np.uint8)
    photo[25:75, 175:225] = 255
    photo[45:55, 5:15, 2] = photo[45:55, -15:-5, 2] = 0  # So that there is no margin to cut.
    pixels = read(encoded(photo), PAD)
    assert (pixels[[0, -1]] == (10, 120, 200)).all()
    assert [np.ptp(indices) + 1 for indices in np.nonzero(pixels[..., 0] > 128)] == [4, 4]


@given(st.integers(0, 180), st.integers(0, 280), st.integers(25, 100))
def test_a_small_subject_in_uneven_light_is_enlarged_whole(read, top, left, contrast):
    light = np.linspace(60, 150, 400)[:, None] + np.zeros((300, 400, 3))
    light[top : top + 120, left : left + 120] += contrast * np.array([1, 0, 0])
    photo = light.astype(np.uint8)
    pixels = read(encoded(photo, "BMP"), PAD).astype(int)
    rows, columns = np.nonzero(pixels[..., 0] - pixels[..., 1] > contrast / 2)
    assert 20 <= np.ptp(rows) + 1 <= 25
    assert abs(np.ptp(rows) - np.ptp(columns)) <= 1
    assert np.array_equal(read(encoded(photo[:, ::-1], "BMP"), PAD), pixels[:, ::-1])


@given(st.integers(1, 300), st.integers(1, 300))
def test_padding_commutes_with_mirroring_exactly(read, height, width):
    photo = np.random.default_rng(width).integers(0, 256, (height, width, 3), np.uint8)
    expected = read(encoded(photo, "BMP"), PAD)[:, ::-1]
    assert np.array_equal(read(encoded(photo[:, ::-1], "BMP"), PAD), expected)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b"Shopping list\n", "is not a readable image"),
        (encoded(picture(), "EPS"), "is not a readable image"),
        (encoded(picture(), "JPEG")[:-100], "truncated"),
        (encoded(picture(), "JPEG")[:100], "truncated"),
        (encoded(picture(), "PNG")[:-100], "truncated"),
        (encoded(picture(), "HEIF")[:-100], "truncated"),
        (encoded(np.full((4, 4), np.nan, np.float32), "TIFF"), "no pixel is a finite number"),
    ],
    ids=range(8),
)
def test_a_bad_file_is_named_with_its_cause(read, content, cause):
    with pytest.raises(ZooError, match=f"photo.JPG .*{cause}"):
        read(content)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(ZooError, match=r"gone\.png cannot be read: No such file"):
        read_input(tmp_path / "gone.png", GREY)


@pytest.mark.parametrize("side", [16_000, 100_000])
def test_too_many_pixels_are_refused_before_decoding(read, monkeypatch, side):
    monkeypatch.delattr(ImageFile.ImageFile, "load")
    with pytest.raises(ZooError, match="more than 250 megapixels"):
        read(png(side, side, 8, 0, b""))


@pytest.mark.parametrize("file_format", FORMATS)
def test_a_mangled_file_is_read_or_refused_quietly(read, mangle, capfd, file_format):
    content = encoded(picture(24, 32, [3]), file_format)

    @settings(max_examples=40)
    @given(st.data())
    def check(data):
        try:
            assert read(mangle(data, content)).shape == GREY.shape
        except ZooError as error:
            assert "photo.JPG" in str(error) and "\n" not in str(error)

    check()
    if file_format == "AVIF" and PIL.__version__.startswith("11."):
        pytest.xfail("the AVIF decoder of Pillow 11 writes its own lines to stderr")
    assert capfd.readouterr().err == ""


def test_reading_a_jpeg_is_quiet_and_imports_nothing_slow(tmp_path):
    (tmp_path / "a.jpg").write_bytes(
        encoded(picture(), "JPEG", exif=b"Exif\0\0II*\0\x08\0\0\0\x09")
    )
    code = (
        "import sys; from zoo.data.methods import InputForm, read_input;"
        "read_input('a.jpg', InputForm('squeeze', (8, 8, 3))); print(*sys.modules)"
    )
    result = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True)
    assert (result.returncode, result.stderr) == (0, b"")
    modules = result.stdout.decode().split()
    assert not {"scipy", "pillow_heif", "keras", "PIL.EpsImagePlugin"} & set(modules)


@pytest.mark.parametrize("form", [PAD, InputForm("squeeze", (28, 28, 1))])
@pytest.mark.parametrize("bands", [(), (3,)])
def test_arrays_conform_as_files_are_read(read, bands, form):
    x = np.atleast_3d(picture(bands=bands))[None]
    data = Dataset(
        {"all": Split(x, np.zeros(1))}, ("a",), InputForm("squeeze", x.shape[1:]), "", ""
    )
    conformed = conform(data, form)
    assert conformed.form == form
    assert np.array_equal(conformed.split("all").x[0], read(encoded(picture(bands=bands)), form))
    assert conform(conformed, form) is conformed
    with pytest.raises(ZooError, match=r"the model takes \(5, 5\)"):
        conform(data, InputForm("matrix", (5, 5)))
