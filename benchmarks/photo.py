"""Time `photo` on the Grocery Store Dataset, beside fine-tuning its backbone with timm.

Usage: python benchmarks/photo.py DATASET [--most-epochs N]
DATASET is the folder `dataset` of a clone of github.com/marcusklasson/GroceryStoreDataset.
The peer gets ever longer schedules, until one is as accurate as we are. Run it on an idle machine.
"""

import csv
import json
import shlex
from pathlib import Path
from tempfile import TemporaryDirectory

import click
from run import measure


def write_table(dataset: Path, table: Path) -> None:
    """The data set's train and test lists as one table, with the finer of its two labels."""
    with table.open("w", newline="") as file:
        rows = csv.writer(file)
        rows.writerow(["file", "label", "split"])
        for split in ("train", "test"):
            for line in (dataset / f"{split}.txt").read_text().splitlines():
                path, label, _ = line.split(", ")
                rows.writerow([dataset.resolve() / path, label, split])


def show(work: str, accuracy: float, seconds: float, memory: float) -> None:
    print(f"| {work} | {accuracy:.1%} | {seconds:.0f} s | {memory:,.0f} MB |", flush=True)


@click.command(help=__doc__)
@click.argument("dataset", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--most-epochs", default=8)
def main(dataset: Path, most_epochs: int) -> None:
    print("| Command | Test accuracy | Time | Peak memory |\n|---|---|---|---|")
    with TemporaryDirectory() as scratch:
        table, out = Path(scratch, "groceries.csv"), Path(scratch, "run")
        write_table(dataset, table)
        command = ["zoo-train", "photo", "--data", str(table), "--out", str(out), "--json"]
        ours, line, memory = measure(shlex.join(command))
        target = 1 - json.loads(line)["top1_error"]
        show("`zoo-train photo`", target, ours, memory)
        for epochs in range(1, most_epochs + 1):
            theirs, line, memory = measure(shlex.join(["photo_peer.py", str(table), str(epochs)]))
            show(f"timm, {epochs} epoch{'s' * (epochs > 1)}", float(line), theirs, memory)
            if is_reached := float(line) >= target:
                break
    print(f"\ntimm takes {'' if is_reached else 'more than '}{theirs / ours:.1f} times as long.")


if __name__ == "__main__":
    main()
