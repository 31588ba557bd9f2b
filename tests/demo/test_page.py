"""The page in headless Chromium, served on loopback by the real command."""

import os
import re
import shutil
import subprocess
from contextlib import contextmanager

import numpy as np
import pytest
from PIL import Image, ImageOps

import zoo
from zoo.demo.views import shipped_views

pytest.importorskip("flask", reason="zoo-demo needs the extra 'demo'.")
playwright = pytest.importorskip(
    "playwright.sync_api", reason="The browser tests need the extra 'browser'."
)
expect = playwright.expect
expect.set_options(timeout=60_000)  # Only a failure waits this long.

CHROMIUM = next(filter(None, map(shutil.which, ["chromium", "chromium-browser"])), None)
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="There is no chromium on the PATH.")

NO_NETWORK = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@contextmanager
def demo(scripts, temporary, *arguments):
    """The address of a running `zoo-demo`, which must end cleanly and leave nothing behind."""
    command, env = [scripts / "zoo-demo", *arguments], os.environ | {"TMPDIR": str(temporary)}
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=env, cwd=temporary) as process:
        try:
            address = process.stdout.readline().decode().strip()
            assert re.fullmatch(r"http://127\.0\.0\.1:\d+/", address)
            before = set(temporary.rglob("*"))
            yield address
        finally:
            process.terminate()
    assert process.returncode == 0
    assert set(temporary.rglob("*")) <= before


@pytest.fixture(scope="module")
def shipped(scripts, tmp_path_factory):
    with demo(scripts, tmp_path_factory.mktemp("demo")) as address:
        yield address


@pytest.fixture(scope="module")
def hand(shipped, tmp_path_factory):
    """A drawn hand as a 4:3 JPEG, off centre, and `palm`'s answer for it."""
    path, view = tmp_path_factory.mktemp("hand") / "hand.jpg", shipped_views()[1]
    ImageOps.pad(view.examples[0][1], (960, 720), color="grey", centering=(0, 0)).save(path)
    (answer,) = view.models["palm"].predict(path)
    assert not answer.unsure
    return path, answer


@pytest.fixture(scope="module")
def browser(hand):
    film = shutil.copy(hand[0], hand[0].with_suffix(".mjpeg"))  # A film of one frame.
    webcam = ["--use-fake-device-for-media-stream", f"--use-file-for-fake-video-capture={film}"]
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(
            executable_path=CHROMIUM, args=[*NO_NETWORK, "--disable-gpu", *webcam]
        )


@pytest.fixture
def visit(browser):
    """Opens a page, which must make no request to any other place, and raise no error."""
    context, strays, errors = browser.new_context(permissions=["camera"]), [], []

    def opened(address, view="", width=1200):
        page = context.new_page()
        page.set_viewport_size({"width": width, "height": 900})
        ours = (address, f"blob:{address}", "data:")
        page.on("request", lambda sent: sent.url.startswith(ours) or strays.append(sent.url))
        # A request that the page's own policy stops is never sent, but is told on the console.
        page.on("console", lambda line: "Security Policy" in line.text and strays.append(line.text))
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(f"{address}#{view}")
        return page

    yield opened
    context.close()
    assert (strays, errors) == ([], [])


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


@pytest.mark.parametrize("width", [1200, 340])
def test_a_drawn_digit_is_read_by_every_shipped_digit_model(visit, shipped, width):
    page = visit(shipped, width=width)
    box = page.get_by_label("Drawing pad").bounding_box()
    seven = np.array([[0.3, 0.25], [0.7, 0.25], [0.45, 0.8]]) * box["width"] + [box["x"], box["y"]]
    page.mouse.move(*seven[0])
    page.mouse.down()
    for point in seven[1:]:
        page.mouse.move(*point, steps=4)
    page.mouse.up()
    names = ["mnist_cnn", "mnist_nn", "mnist_lenet", "mnist_fast"]
    expect(page.locator(".answer h2")).to_have_text(names)
    expect(page.locator(".label")).to_have_text(["7"] * 4)
    expect(page.locator(".class .name")).to_have_text(list("0123456789") * 4)
    expect(page.locator(".seen img:visible")).to_have_count(4)
    assert fits(page)
    page.get_by_role("button", name="Clear").click()
    expect(page.locator(".label")).to_have_text(["No answer yet"] * 4)
    page.get_by_role("button", name="MNIST digit 4").click()
    expect(page.locator(".label")).to_have_text(["4"] * 4)


def test_an_uploaded_hand_gets_its_side_and_a_bad_file_a_sentence(visit, shipped, hand):
    page, (path, answer) = visit(shipped, width=340), hand
    page.get_by_role("link", name="Hands").click()
    expect(page.locator(".answer h2")).to_have_text(["palm"])
    page.set_input_files("[type=file]", path)
    expect(page.locator(".headline")).to_have_text(f"{answer.label} {answer.confidence:.1%}")
    expect(page.get_by_alt_text("Heat map")).to_be_visible()
    assert fits(page)
    corners = page.locator(".region polygon").get_attribute("points")
    drawn = [float(number) for number in re.findall(r"[^ ,]+", corners)]
    assert drawn == pytest.approx(np.ravel(answer.details.get("roi") or []))
    if facing := answer.details.get("facing"):
        expect(page.locator(".tags")).to_contain_text(f"facing: {facing}")
    page.get_by_label("This file is a mirror image").check()
    expect(page.locator(".label")).to_have_text(answer.ranking[1][0])

    name = f"<b>{'long' * 30}.jpg"
    page.set_input_files("[type=file]", {"name": name, "mimeType": "image/jpeg", "buffer": b"text"})
    expect(page.get_by_role("alert")).to_contain_text(f"{name} is not a readable image")
    expect(page.locator(".label")).to_have_text("No answer yet")
    assert fits(page)


def test_the_webcams_preview_is_mirrored_and_its_answer_is_not(visit, shipped, hand):
    page, (_, answer) = visit(shipped, "hands"), hand
    page.get_by_role("button", name="Use webcam").click()
    expect(page.locator(".label")).to_have_text(answer.label)
    for part in ("video", ".region"):
        expect(page.locator(part)).to_have_css("transform", "matrix(-1, 0, 0, 1, 0, 0)")
    page.get_by_role("button", name="Keep frame").click()
    expect(page.get_by_alt_text("Heat map")).to_be_visible()
    expect(page.locator(".label")).to_have_text(answer.label)
    assert page.evaluate("document.querySelector('video').srcObject") is None


def test_a_users_model_shows_its_doubt_and_its_heat_map(visit, scripts, small_run, tmp_path):
    Image.new("L", (50, 50), 255).save(blank := tmp_path / "blank.png")
    name, example = shipped_views()[0].examples[7]
    digit, answer = zoo.predict(small_run, example, blank)
    with demo(scripts, tmp_path, small_run) as address:
        page = visit(address)
        page.get_by_role("button", name=name).click()
        expect(page.locator(".headline")).to_have_text(f"{digit.label} {digit.confidence:.1%}")
        expect(page.get_by_alt_text("Heat map")).to_be_visible()
        page.set_input_files("[type=file]", blank)
        expect(page.locator(".tag")).to_have_text(f"unsure: {answer.reason}")
