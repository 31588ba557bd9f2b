"""The same work in plain Keras. Usage: keras_peer.py TASK ARGUMENT... Prints the task's seconds."""

import sys
import time

import keras
import numpy as np


def fit(name: str) -> float:
    """A warm epoch of `model.fit` on the zoo's own network, loss and optimiser."""
    from zoo.data.readers.arrays import read_mnist
    from zoo.recipes import RECIPES

    recipe, data = RECIPES[name], read_mnist()
    x, y = data.train.x, data.train.y
    plan = recipe.plan(recipe.build(data), data, len(x) // recipe.batch_size)

    def loss(labels: object, outputs: object) -> object:
        return sum(plan.losses(None, keras.ops.cast(labels, "int32"), outputs).values())

    plan.network.compile(plan.optimizer, loss)
    plan.network.fit(x[:5000], y[:5000], recipe.batch_size, verbose=0)
    began = time.perf_counter()
    plan.network.fit(x, y, recipe.batch_size, verbose=0)
    return time.perf_counter() - began


def photo(model_path: str, path: str) -> float:
    began = time.perf_counter()
    model = keras.saving.load_model(model_path)
    image = keras.utils.load_img(path, target_size=model.input_shape[1:3])
    model(np.asarray(image)[None])
    return time.perf_counter() - began


def photos(model_path: str, folder: str) -> float:
    began = time.perf_counter()
    model = keras.saving.load_model(model_path)
    size = model.input_shape[1:3]
    images = keras.utils.image_dataset_from_directory(folder, None, image_size=size, shuffle=False)
    model.predict(images, verbose=0)
    return time.perf_counter() - began


def load(folder: str) -> float:
    began = time.perf_counter()
    options = {"color_mode": "grayscale", "image_size": (28, 28), "shuffle": False}
    # Antialiasing is no option here, so this does less than our decoder.
    list(keras.utils.image_dataset_from_directory(folder, interpolation="bicubic", **options))
    return time.perf_counter() - began


if __name__ == "__main__":
    tasks = {task.__name__: task for task in (fit, photo, photos, load)}
    print(tasks[sys.argv[1]](*sys.argv[2:]))
