"""The page's server and its command, without a browser."""

import base64
import io
import socket
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import ExifTags, Image

import zoo
from zoo.demo.views import view_of

pytest.importorskip("flask", reason="zoo-demo needs the extra 'demo'.")
from zoo.demo import server


@pytest.fixture
def model(small_run):
    return zoo.open_model(small_run)


@pytest.fixture
def client(model):
    return server.make_app([view_of("small", model)]).test_client()


def as_file(image, kind="png", **options):
    image.save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def from_url(url):
    return Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2])))


def test_an_answer_is_that_of_predict(client, model, mnist):
    digit = Image.fromarray(mnist.train.x[0, ..., 0])
    for query in ("", "?mirrored=true"):
        (expected,) = model.predict(digit, mirrored=bool(query))
        (shown,) = client.post(f"/views/0/answers{query}", data=as_file(digit)).json["answers"]
        assert (shown["label"], shown["reason"]) == (expected.label, expected.reason)
        assert dict(shown["classes"]) == pytest.approx(dict(expected.ranking))
        assert np.array_equal(from_url(shown["seen"]), expected.seen[..., 0].round())


@pytest.mark.parametrize("kind", ["jpeg", "png"])
def test_a_region_lies_on_the_reduced_upright_photo(client, model, monkeypatch, kind):
    corners = [[400, 800], [1200, 800], [1200, 1600], [400, 1600]]
    upright = Image.new("L", (2400, 3200))
    upright.paste(255, (*corners[0], *corners[2]))
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    plain = model.prediction
    monkeypatch.setattr(
        model, "prediction", lambda *a: replace(plain(*a), details={"roi": corners})
    )

    file = as_file(upright.rotate(90, expand=True), kind, exif=exif)
    reply = client.post("/views/0/answers", data=file).json
    photo = from_url(reply["photo"]).convert("L").point(lambda value: 255 * (value > 127))
    assert list(photo.size) == reply["size"] == [600, 800]
    assert [*reply["region"][0], *reply["region"][2]] == pytest.approx(photo.getbbox(), abs=1)


@pytest.mark.parametrize(
    "content", [b"", b"no picture", as_file(Image.effect_noise((64, 64), 9))[:99]]
)
@pytest.mark.parametrize("wanted", ["answers", "heat"])
def test_a_bad_file_gets_the_commands_sentence(
    client, zoo_cli, small_run, monkeypatch, content, wanted
):
    Path("bad.png").write_bytes(content)
    Path("temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(Path("temporary").absolute()))
    reply = client.post(f"/views/0/{wanted}?name=bad.png", data=content)
    assert f"Error: {reply.json['error']}\n" in zoo_cli("predict", small_run, "bad.png").stderr
    assert not any(Path("temporary").iterdir())


def test_a_huge_file_gets_a_sentence(client):
    client.application.config["MAX_CONTENT_LENGTH"] = 10
    reply = client.post("/views/0/answers?name=film.mov", data=bytes(11))
    assert reply.json["error"] == "film.mov has more than 200 MB; save a smaller copy."


def test_no_other_file_is_served_or_read(client, mnist, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Image.fromarray(mnist.train.x[0, ..., 0]).save("mine.png")
    for path in (
        "/mine.png",
        "/static/mine.png",
        f"/static/{tmp_path}/mine.png",
        "/static/../views.py",
    ):
        assert client.get(path, follow_redirects=True).status_code == 404
    assert "is empty" in client.post(f"/views/0/answers?name={tmp_path}/mine.png").json["error"]
    assert client.post("/views/1/answers").status_code == 404


def test_only_our_own_page_is_answered(client):
    assert client.get("/views", headers={"Host": "other.invalid"}).status_code == 400
    elsewhere = {"Origin": "http://other.invalid"}
    assert client.post("/views/0/answers", headers=elsewhere).status_code == 403
    with server.listen(0) as listener:
        assert listener.getsockname()[0] == "127.0.0.1"


def test_a_busy_port_and_a_model_of_matrices_get_a_sentence(zoo_cli, monkeypatch):
    monkeypatch.setattr(server, "serve", lambda *_: pytest.fail("It should not have started."))
    with socket.create_server(("127.0.0.1", 0)) as busy:
        assert "Give another --port" in zoo_cli("demo", "--port", busy.getsockname()[1]).stderr
    result = zoo_cli("demo", Path(__file__).parents[1] / "version_1/u_spdnet/finished")
    assert (result.exit_code, "is for models of pictures" in result.stderr) == (2, True)


def test_without_the_extra_the_command_says_how_to_install_it(zoo_cli, monkeypatch):
    monkeypatch.delattr("zoo.demo.server")
    monkeypatch.delitem(sys.modules, "zoo.demo.server")
    monkeypatch.setitem(sys.modules, "flask", None)
    result = zoo_cli("demo")
    assert (result.exit_code, 'pip install ".[demo]"' in result.stderr) == (1, True)
