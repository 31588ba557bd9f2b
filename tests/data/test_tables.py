import json

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from zoo.data.form import InputForm
from zoo.data.sources import load_dataset
from zoo.errors import ZooError

FORM = InputForm("squeeze", (6, 6, 1))
X = np.random.default_rng(0).integers(256, size=(8, 6, 6), dtype=np.uint8)
TABLE = pd.DataFrame(
    {
        "image": [f"img/00{row}.png" for row in range(8)],
        "label": ["chat", "bœuf"] * 4,
        "person": list("aabbccdd"),
    }
)
CLEAN = TABLE.to_csv(index=False, lineterminator="\n")


@pytest.fixture
def root(tmp_path):
    (tmp_path / "img").mkdir()
    for name, pixels in zip(TABLE.image, X, strict=True):
        Image.fromarray(pixels).save(tmp_path / name)
    return tmp_path


def read(root, table, name="labels.csv", **options):
    if isinstance(table, pd.DataFrame):
        table = table.to_csv(index=False)
    (root / name).write_bytes(table.encode() if isinstance(table, str) else table)
    return load_dataset(root / name, FORM, **options)


def assert_is_the_table(data, groups="aabbccdd"):
    samples = data.split("all")
    np.testing.assert_array_equal(samples.x[..., 0], X)
    assert [data.classes[label] for label in samples.y] == TABLE.label.tolist()
    assert (None if samples.groups is None else "".join(samples.groups)) == groups


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", "\r\n\r\n,,\r\n"),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("cp1252"),
        CLEAN.replace("image,label,person", "File Name,LABEL,Person ID"),
        f"Our pets, 2024\n\n{CLEAN}",
        f"Our pets,,\n,,\n{CLEAN}",
        TABLE.to_csv(),
        TABLE[["person", "label", "image"]],
        CLEAN.replace("img/", ""),
        CLEAN.replace("img/", "").replace(".png", ""),
        CLEAN.replace("img/", "C:\\Users\\me\\img\\").replace(".png", ".PNG"),
    ],
)
def test_a_table_of_files_however_saved(root, content):
    assert_is_the_table(read(root, content))
    assert_is_the_table(load_dataset(root, FORM))


def test_an_excel_sheet_with_a_title(root):
    with pd.ExcelWriter(root / "labels.xlsx") as book:
        TABLE.to_excel(book, index=False, startrow=2, startcol=1)
        book.sheets["Sheet1"]["A1"] = "Our pets"
    assert_is_the_table(load_dataset(root, FORM))


def test_a_table_without_a_header(root):
    assert_is_the_table(
        read(root, TABLE[["image", "label"]].to_csv(index=False, header=False)), None
    )


def test_a_column_for_each_class(root):
    flags = pd.get_dummies(TABLE.label, dtype=int)
    assert_is_the_table(read(root, pd.concat([TABLE[["image", "person"]], flags], axis=1)))


def test_with_several_candidates_the_label_is_asked_for(root):
    table = TABLE.rename(columns={"label": "species"}).assign(colour=list("rrrrgggg"))
    with pytest.raises(ZooError, match=r"species .*, colour .* with --label"):
        read(root, table)
    assert_is_the_table(read(root, table, label="Species", group="colour"), "rrrrgggg")
    assert_is_the_table(read(root, table, label="species", group="none"), None)


def test_a_split_column_is_obeyed(root):
    data = read(root, TABLE.assign(Split=["train"] * 4 + ["Validation"] * 2 + ["test"] * 2))
    assert {name: len(split) for name, split in data.splits.items()} == {
        "train": 4,
        "val": 2,
        "test": 2,
    }
    np.testing.assert_array_equal(data.split("val").x[..., 0], X[4:6])


@pytest.mark.parametrize("flag", [{"is_train": [1] * 6 + [0] * 2}, {"Test": np.arange(8) > 5}])
def test_a_column_of_flags_is_a_split(root, flag):
    data = read(root, TABLE.assign(**flag))
    np.testing.assert_array_equal(data.split("test").x[..., 0], X[6:])


def test_coordinates_are_no_labels(root):
    table = TABLE.rename(columns={"label": "species"}).assign(x=[1, 2] * 4, y=[3] * 4 + [4] * 4)
    assert_is_the_table(read(root, table))


def test_a_table_for_each_split_as_on_kaggle(root, capsys):
    TABLE[:6].to_csv(root / "train.csv", index=False)
    TABLE[6:].assign(label="chat").to_csv(root / "sample_submission.csv", index=False)
    TABLE[6:][["image"]].to_csv(root / "test.csv", index=False)
    assert list(load_dataset(root, FORM).splits) == ["train"]
    assert "The test split has no labels" in capsys.readouterr().err
    TABLE[6:].to_csv(root / "test.csv", index=False)
    np.testing.assert_array_equal(load_dataset(root, FORM).split("test").x[..., 0], X[6:])


def test_missing_files_and_labels_are_named(root, capsys):
    (root / "img/001.png").unlink()
    assert len(read(root, CLEAN.replace("002.png,chat", "002.png,")).split("all")) == 6
    assert "001.png" in (notes := capsys.readouterr().err) and "002.png" in notes


def test_a_class_is_one_whatever_spaces_it_has(root):
    labels = ["sea lion", "sea\xa0lion", "sea  lion", " ox", "ox", "ox", "#REF!", "N/A"]
    assert read(root, TABLE.assign(label=labels)).classes == ("ox", "sea lion")


def test_a_name_that_fits_two_files_is_refused(root):
    (root / "masks").mkdir()
    (root / "masks/003.png").touch()
    with pytest.raises(ZooError, match=r"'003' could be img/003\.png or masks/003\.png"):
        read(root, CLEAN.replace("img/", "").replace(".png", ""))


def test_a_table_that_contradicts_the_folders_is_refused(root):
    (root / "more").mkdir()
    for row in range(4):
        (root / f"img/00{row}.png").rename(root / f"more/00{row}.png")
    read(root, CLEAN.replace("img/", ""))
    with pytest.raises(ZooError, match="--label folder"):
        load_dataset(root, FORM)
    assert load_dataset(root, FORM, label="folder").classes == ("img", "more")
    assert_is_the_table(load_dataset(root, FORM, label="label"))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        (CLEAN.replace("img/", "other/x"), "nor a column that names files"),
        (CLEAN.replace("003.png,bœuf", "003.png,bœuf,roti"), "roti,b. has more cells"),
        (TABLE[["image", "person"]], "only person"),
        (TABLE.assign(split=list("abababab")), "a, b is not a split"),
    ],
)
def test_a_table_that_could_be_misread_is_refused(root, content, cause):
    with pytest.raises(ZooError, match=cause):
        read(root, content)


PIXELS = pd.DataFrame(X.reshape(8, 36)).add_prefix("pixel")
DIGITS = pd.Series([0, 1] * 4, name="label")
FIRST, LAST = pd.concat([DIGITS, PIXELS], axis=1), pd.concat([PIXELS, DIGITS], axis=1)


@pytest.mark.parametrize(
    "content",
    [
        FIRST,
        LAST,
        FIRST.sort_index(axis=1),
        LAST.rename(columns={"label": "digit"}).to_csv(sep=";"),
        FIRST.to_csv(index=False, header=False),
        LAST.to_csv(index=False, header=False),
        pd.DataFrame(FIRST.to_numpy()),
        pd.concat([DIGITS, PIXELS / 255], axis=1),
        pd.DataFrame({"emotion": DIGITS, "pixels": [" ".join(map(str, x.ravel())) for x in X]}),
    ],
)
def test_rows_of_pixels(tmp_path, content):
    samples = read(tmp_path, content).split("all")
    np.testing.assert_array_equal(samples.x[..., 0], X)
    assert samples.y.tolist() == DIGITS.tolist()


@pytest.mark.parametrize("axes", [(0, 1, 2, 3), (0, 3, 1, 2)])
def test_rows_of_colour_pixels_in_either_order(tmp_path, axes):
    colour = X[..., None] // 8 + np.array([0, 100, 200], np.uint8)
    table = pd.DataFrame(colour.transpose(axes).reshape(8, -1)).add_prefix("p").assign(label=DIGITS)
    np.testing.assert_array_equal(read(tmp_path, table).split("all").x, colour)


def test_a_missing_pixel_is_named(tmp_path):
    with pytest.raises(ZooError, match="row 3, column 6"):
        read(tmp_path, FIRST.assign(pixel4=[1, 1, "", 1, 1, 1, 1, 1]))


@pytest.mark.parametrize("header", [True, False])
def test_each_row_of_pixels_is_answered(zoo_cli, mnist, header):
    test = mnist.split("test").take(slice(5))
    table = pd.DataFrame(test.x.reshape(5, -1)).add_prefix("pixel")
    table.to_csv("test.csv", index=False, header=header)
    result = zoo_cli("predict", "mnist_nn", "test.csv", "--json")
    answers = list(map(json.loads, result.stdout.splitlines()))
    assert [int(answer["label"]) for answer in answers] == test.y.tolist()
    assert answers[1]["input"] == "test.csv[1]"


def test_lists_of_files_for_each_split_with_spaces_between_the_cells(root):
    for name, rows in {"train": TABLE[:6], "val": TABLE[6:]}.items():
        lines = [f"{row.image}   {row.label}\n" for row in rows.itertuples()]
        (root / f"{name}.txt").write_text("".join(lines), "utf-8")
    TABLE[:2].to_csv(root / "examples.csv", index=False)
    data = load_dataset(root, FORM)
    np.testing.assert_array_equal(data.split("val").x[..., 0], X[6:])
    assert (data.classes, len(data.train)) == (("bœuf", "chat"), 6)


def test_class_folders_take_groups_and_splits_from_a_table(root):
    for row in TABLE.itertuples():
        (root / row.label).mkdir(exist_ok=True)
        (root / row.image).rename(root / row.image.replace("img", row.label))
    table = TABLE.drop(columns="label").assign(split=["train"] * 6 + ["test"] * 2)
    table.to_csv(root / "people.csv", index=False)
    data = load_dataset(root, FORM)
    assert (data.classes, data.split("test").groups.tolist()) == (("bœuf", "chat"), ["d", "d"])


def test_parts_of_an_archive_are_not_taken_for_classes(root):
    (root / "img2").mkdir()
    for name in TABLE.image[:4]:
        (root / name).rename(root / name.replace("img", "img2"))
    table = TABLE.rename(columns={"label": "dx"}).assign(sex=list("mmffmmff"))
    table.to_csv(root / "metadata.csv", index=False)
    with pytest.raises(ZooError, match=r"\(dx, sex\)\. Give --label folder"):
        load_dataset(root, FORM)


@pytest.mark.parametrize("header", [True, False])
def test_pixels_and_labels_in_a_table_each(tmp_path, header):
    for split, rows in {"Train": slice(6), "Test": slice(6, 8)}.items():
        PIXELS[rows].to_csv(tmp_path / f"csv{split}Images 8x36.csv", index=False, header=header)
        DIGITS[rows].to_csv(tmp_path / f"csv{split}Label 8x1.csv", index=False, header=header)
    test = load_dataset(tmp_path, FORM).split("test")
    np.testing.assert_array_equal(test.x[..., 0], X[6:])
    assert test.y.tolist() == [0, 1]


def test_a_table_without_pixels_does_not_stop_a_batch(zoo_cli, root):
    (root / "labels.csv").write_text(CLEAN, "utf-8")
    result = zoo_cli("predict", "mnist_nn", "labels.csv", "img/000.png")
    assert result.exit_code == 1 and "no rows of pixels" in result.stderr
    assert result.stdout.startswith("img/000.png: ")
