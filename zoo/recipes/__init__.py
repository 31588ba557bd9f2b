"""The registry: one recipe for each model that `zoo-train` knows. Imports no Keras."""

from zoo.errors import unknown
from zoo.recipes.base import Recipe
from zoo.recipes.fast import MnistFast
from zoo.recipes.mnist import MnistCnn, MnistLenet, MnistNn
from zoo.recipes.palm import Palm, PalmLenet
from zoo.recipes.spd import Spdnet, SpdnetBn, USpdnet

RECIPES: dict[str, Recipe] = {
    recipe.name: recipe
    for recipe in (
        MnistCnn(),
        MnistNn(),
        MnistLenet(),
        MnistFast(),
        Palm(),
        PalmLenet(),
        Spdnet(),
        USpdnet(),
        SpdnetBn(),
    )
}


def find_recipe(name: str) -> Recipe:
    if name not in RECIPES:
        raise unknown("model", name, RECIPES)
    return RECIPES[name]
