"""From what a user calls a trained model to its `.keras` file."""

from pathlib import Path

from zoo.cards import Card, read_card
from zoo.errors import UsageError, ZooError
from zoo.recipes import RECIPES, find_recipe
from zoo.runs import MODEL, newest_run

SHIPPED = Path(__file__).parents[1] / "pretrained"


def find_model(model: str | Path, pretrained: bool = False) -> Path:
    """A file, the model of a run folder, or for a name its newest run or else shipped weights."""
    if isinstance(model, str) and model in RECIPES:
        is_shipped = pretrained or RECIPES[model].pretrained
        if not is_shipped and (run := newest_run(model, finished=True)):
            return run / MODEL
        if shipped := shipped_model(model):
            return shipped
        raise ZooError(
            f"{model} does not come trained. Train it first: zoo-train {model} --data YOUR_FOLDER"
        )
    path = Path(model)
    if not path.exists():
        if str(model) == path.stem:
            find_recipe(path.stem)
        raise ZooError(f"There is no file or folder {path}. Give a .keras file, a run or a name.")
    if pretrained:
        raise UsageError(f"--pretrained goes with a model's name, and {path} is a path.")
    if not path.is_dir():
        return path
    if not (path / MODEL).is_file():
        raise ZooError(f"{path} has no {MODEL}. If it is an unfinished run, go on with --resume.")
    return path / MODEL


def shipped_model(name: str) -> Path | None:
    path = SHIPPED / f"{name}.keras"
    return path if path.is_file() else None


def card(model: str | Path, *, pretrained: bool = False) -> Card | None:
    """The card of a trained model: its classes, its input, its data and its measured errors.

    model:      a `.keras` file, a run folder, or a recipe's name.
    pretrained: for a name, use the shipped weights even if there is a run of it.
    """
    return read_card(find_model(model, pretrained))
