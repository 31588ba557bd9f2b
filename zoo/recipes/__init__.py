"""The registry: one recipe for each model that `zoo-train` knows. Imports no Keras."""

from zoo.cards import Card
from zoo.errors import unknown
from zoo.recipes.base import Recipe
from zoo.recipes.fast import MnistFast
from zoo.recipes.mnist import MnistCnn, MnistLenet, MnistNn
from zoo.recipes.palm import Palm, PalmLenet
from zoo.recipes.photo import Photo
from zoo.recipes.spd import Spdnet, USpdnet
from zoo.recipes.spdnet_bn import SpdnetBn

RECIPES: dict[str, Recipe] = {}


def register(recipe: type[Recipe]) -> type[Recipe]:
    """Make a recipe known by its name, with its default settings. Also a class decorator."""
    RECIPES[recipe.name] = recipe()  # type: ignore[call-arg]
    return recipe


register(Photo)
register(MnistCnn)
register(MnistNn)
register(MnistLenet)
register(MnistFast)
register(Palm)
register(PalmLenet)
register(Spdnet)
register(USpdnet)
register(SpdnetBn)


def find_recipe(name: str) -> Recipe:
    if name not in RECIPES:
        raise unknown("model", name, RECIPES)
    return RECIPES[name]


def recipe_of(card: Card) -> Recipe | None:
    """The recipe that made a model, with those of its settings that this release still has."""
    if not (recipe := RECIPES.get(card.recipe or "")):
        return None
    known = card.settings.keys() & recipe.settings().keys()
    return recipe.with_settings({key: card.settings[key] for key in known})
