"""`zoo.predict` on what is in memory."""

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import zoo


@pytest.fixture(scope="module")
def model(small_run):
    return zoo.open_model(small_run)


@pytest.fixture(scope="module")
def x(mnist):
    return mnist.split("test").x[:400]


def confidences(answers):
    return [answer.confidence for answer in answers]


@pytest.mark.parametrize(
    "given",
    [
        lambda x: [x],
        lambda x: [x[..., 0]],
        lambda x: [x / 255],
        lambda x: [x.astype(np.int64)],
        lambda x: [x.repeat(3, axis=3)],
        lambda x: list(x),
        lambda x: [x.reshape(5, 784)],
        lambda x: list(x.reshape(5, 784)),
        lambda x: [pd.DataFrame(x.reshape(5, 784))],
        lambda x: [[Image.fromarray(one[..., 0]) for one in x]],
    ],
)
def test_arrays_stacks_and_images_get_the_answers_of_their_files(model, x, given, tmp_path):
    paths = [tmp_path / f"{row}.png" for row in range(5)]
    for path, pixels in zip(paths, x, strict=False):
        Image.fromarray(pixels[..., 0]).save(path)
    answers = model.predict(*given(x[:5]))
    assert [answer.input for answer in answers] == [f"input {row}" for row in range(5)]
    assert confidences(answers) == pytest.approx(confidences(zoo.predict(model, paths)), abs=1e-5)


def test_many_batches_keep_their_order_around_bad_inputs(model, small_run, x):
    answers = zoo.predict(model, x[:350], np.full((28, 28), np.nan), x[350:], np.zeros(3))
    assert "not finite" in answers.pop(350).error
    assert "not a picture" in answers.pop().error
    expected = zoo.load(small_run)(x).numpy().argmax(axis=1)
    assert [int(answer.label) for answer in answers] == expected.tolist()


def test_an_image_is_turned_upright_as_its_file_would_be(model, x, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(x[0, ..., 0])).save(tmp_path / "turned.png", exif=exif)
    with Image.open(tmp_path / "turned.png") as image:
        assert np.array_equal(model.predict(image)[0].seen, x[0])


def test_a_loaded_model_keeps_its_classes(small_run, model, x):
    loaded = zoo.predict(zoo.load(small_run), x[:3])
    assert confidences(loaded) == pytest.approx(confidences(model.predict(x[:3])), abs=1e-4)


def test_anything_else_is_refused_in_a_sentence(model):
    with pytest.raises(zoo.ZooError, match="type int cannot be predicted"):
        model.predict(7)


def test_a_notebook_shows_tables_in_which_names_stay_text(model, small_run):
    html = model.predict("<b>gone.png")._repr_html_()
    assert "<table>" in html
    assert "&lt;b&gt;gone.png" in html
    assert "<b>" not in html
    result = zoo.evaluate(small_run)
    assert f"{result.top1_error:.2%}" in result._repr_html_()
