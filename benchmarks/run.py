"""Time the zoo and its peers in turn, each in a fresh process, and print a Markdown table.

Usage: python benchmarks/run.py [--rounds N] [WORD]...
Words choose the rows whose names contain them. Run it on an idle machine.
"""

import os
import shlex
import subprocess
import sys
import sysconfig
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory, TemporaryFile

import click

HERE = Path(__file__).resolve().parent
PHOTOS = [
    (Path("large"), 1000, (4000, 3000), "RGB"),
    (Path("scans"), 5000, (768, 576), "L"),
    (Path("small"), 10_000, (100, 100), "RGB"),
]


@dataclass(frozen=True)
class Row:
    """Our command beside the peers', of which the fastest counts.

    whole: time the process from start to end, in place of the seconds that it prints.
    """

    name: str
    ours: str
    peers: dict[str, str]
    whole: bool = False


def rows(palm: str) -> list[Row]:
    def torch(task: str) -> dict[str, str]:
        return {
            f"PyTorch, {mode}": f"torch_peer.py {task} {mode}" for mode in ("eager", "compiled")
        }

    def keras(task: str) -> dict[str, str]:
        return {"Keras": f"keras_peer.py {task}"}

    table = []
    for name, epochs in (("mnist_cnn", 4), ("mnist_nn", 6), ("mnist_lenet", 2)):
        ours = f"ours.py epoch {name} {epochs}"
        table.append(Row(f"`{name}`, a warm epoch", ours, torch(name)))
        table.append(Row(f"`{name}`, beside `fit`", ours, keras(f"fit {name}")))
    table.append(Row("MNIST to 99%, training", "ours.py to_99", torch("to_99")))
    table.append(Row("MNIST to 99%, the command", "zoo-train mnist_fast", torch("to_99"), True))
    for name in ("spdnet", "u_spdnet"):
        for sizes in ("51-43-37-33", "93-70-50-30"):
            peer = {"spd_learn": f"spd_peer.py {name} {sizes}"}
            table.append(Row(f"`{name}` {sizes}, a step", f"ours.py spd_step {name} {sizes}", peer))
    one, predict = "large/0/0.jpg", "zoo-predict palm"
    table.append(Row("One 12 MP photo", f"{predict} {one}", keras(f"photo {palm} {one}"), True))
    table.append(Row("1,000 12 MP photos", f"{predict} large", keras(f"photos {palm} large"), True))
    for folder, name in (("scans", "5,000 768x576 scans"), ("small", "10,000 100x100 photos")):
        table.append(Row(f"Loading {name}", f"ours.py load {folder}", keras(f"load {folder}")))
    table.append(Row("`zoo-list`", "zoo-list", {"importing Keras": "-c 'import keras'"}, True))
    return table


def write_photos(folder: Path, count: int, size: tuple[int, int], mode: str) -> None:
    """JPEGs with a camera's noise, which is what decoding spends its time on. Ten, and links."""
    from PIL import Image

    for number in range(count):
        path = folder / str(number % 2) / f"{number}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        if number >= 10:
            path.hardlink_to(folder / str(number % 2) / f"{number % 10}.jpg")
            continue
        scene = Image.merge("RGB", [Image.effect_noise((8, 6), 60) for _ in "RGB"]).resize(size)
        grain = Image.effect_noise(size, 30).convert("RGB")
        Image.blend(scene, grain, 0.15).convert(mode).save(path, quality=92)


def measure(command: str) -> tuple[float, str, float]:
    """A process's wall seconds, the last line that it printed, and its peak memory in MB."""
    program, *arguments = shlex.split(command)
    if program.startswith("zoo-"):
        start = [str(Path(sysconfig.get_path("scripts"), program))]
    else:
        start = [sys.executable, str(HERE / program) if program.endswith(".py") else program]
    with TemporaryFile("w+") as output, TemporaryFile("w+") as log:
        began = time.perf_counter()
        process = subprocess.Popen([*start, *arguments], stdout=output, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - began
        process.returncode = status
        output.seek(0), log.seek(0)
        if status:
            raise click.ClickException(f"{command} failed:\n{log.read()}")
        return seconds, ["", *output][-1], usage.ru_maxrss / 1000


def report(row: Row, results: dict[str, list[tuple[float, str, float]]]) -> str:
    def seconds(command: str) -> list[float]:
        return [wall if row.whole else float(line) for wall, line, _ in results[command]]

    def side(command: str) -> str:
        time = median(seconds(command))
        shown = f"{time:.2f} s" if time >= 0.1 else f"{time * 1000:.1f} ms"
        return f"{shown}, {max(memory for *_, memory in results[command]):,.0f} MB"

    name, peer = min(row.peers.items(), key=lambda item: median(seconds(item[1])))
    ratios = [theirs / ours for theirs, ours in zip(seconds(peer), seconds(row.ours), strict=True)]
    ratio = f"**{median(ratios):.2f}x** ({min(ratios):.2f} to {max(ratios):.2f})"
    return f"| {row.name} | {side(row.ours)} | {name} | {side(peer)} | {ratio} |"


@click.command(help=__doc__)
@click.argument("words", nargs=-1)
@click.option("--rounds", default=3)
def main(words: tuple[str, ...], rounds: int) -> None:
    from zoo.inference.locate import SHIPPED

    table = rows(shlex.quote(str(SHIPPED / "palm.keras")))
    table = [row for row in table if any(word in row.name for word in words or [""])]
    commands = dict.fromkeys(
        command for row in table for command in (row.ours, *row.peers.values())
    )
    with TemporaryDirectory() as scratch:
        os.chdir(scratch)
        # In a process of their own: a child's peak memory starts at its parent's.
        with ProcessPoolExecutor(1) as pool:
            for photos in PHOTOS:
                pool.submit(write_photos, *photos).result()
        if any("palm" in command for command in commands):
            measure("zoo-predict palm large/0/0.jpg")  # The first use makes the ONNX copy.
        results = {command: [] for command in commands}
        for _ in range(rounds):
            for command in commands:
                results[command].append(measure(command))
                print(command, *map(str.strip, map(str, results[command][-1])), file=sys.stderr)
    print("| Work | Ours | Fastest peer | Its figures | Ratio (range) |\n|---|---|---|---|---|")
    for row in table:
        print(report(row, results))


if __name__ == "__main__":
    main()
