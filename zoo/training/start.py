"""The model that a run starts from: one named by `--init`, shipped weights, or the user's own."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from zoo.cards import Card, read_card
from zoo.errors import UsageError, ZooError
from zoo.inference.saving import load
from zoo.recipes.base import Recipe
from zoo.recipes.own import OwnModel


@dataclass(frozen=True)
class Start:
    """A `.keras` file and its card. The card of a user's own model may have no classes."""

    path: Path
    card: Card

    @classmethod
    def of(cls, path: Path, recipe: Recipe) -> "Start":
        """Refuses a model that `recipe` cannot train."""
        card = read_card(path)
        if isinstance(recipe, OwnModel):
            return cls(path, card or _blank_card(path))
        if not card or card.recipe not in (recipe.name, *recipe.compatible):
            made = (
                f"a {card.recipe} model" if card and card.recipe else "from no recipe of this zoo"
            )
            raise ZooError(
                f"{recipe.name} cannot start from {path}, which is {made}. "
                f"To train it as it is: zoo-train {path}"
            )
        return cls(path, card)

    def shaping(self, recipe: Recipe, asked: Mapping[str, object]) -> Recipe:
        """`recipe` with this model's network settings. Refuses any others that were `asked` for."""
        settings = self.card.settings
        fixed = {key: settings[key] for key in recipe.network_settings if key in settings}
        for key in recipe.network_settings:
            if key in asked and recipe.settings()[key] != fixed.get(key):
                raise UsageError(
                    f"{key} shapes the network, which here is that of the model the run starts "
                    f"from. Leave out {key}, or give --init none."
                )
        return recipe.with_settings(fixed)

    def known_settings(self, recipe: Recipe) -> dict[str, Any]:
        """`recipe`'s settings, but for any that would misdescribe a converted model's network."""
        unknown = set(recipe.network_settings) - self.card.settings.keys()
        return {key: value for key, value in recipe.settings().items() if key not in unknown}


def _blank_card(path: Path) -> Card:
    model = load(path)
    from zoo.models.foreign import input_form
    from zoo.models.head import score_kind

    return Card((), input_form(model, "Your model"), score_kind(model), trained_on="")
