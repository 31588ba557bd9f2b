import matio
import numpy as np
import pytest
import scipy.io

from zoo.converters.matlab.importer import import_mat
from zoo.errors import ZooError


def as_matlab(value):
    """Dicts as structs, lists as cells, tuples as row vectors."""
    if isinstance(value, dict):
        struct = np.empty((1, 1), [(name, object) for name in value])
        for name, item in value.items():
            struct[0, 0][name] = as_matlab(item)
        return struct
    if isinstance(value, list):
        cell = np.empty((1, len(value)), object)
        for index, item in enumerate(value):
            cell[0, index] = as_matlab(item)
        return cell
    if isinstance(value, str):
        return np.array([value])
    array = np.asarray(value)
    if array.dtype.kind == "U":
        return array
    array = np.atleast_2d(array)
    while array.ndim > 2 and array.shape[-1] == 1:  # MATLAB has no trailing axes of size 1.
        array = array[..., 0]
    return array


@pytest.fixture
def save_mat(tmp_path):
    def save(variables, version="v7", name="saved.mat"):
        variables = {key: as_matlab(value) for key, value in variables.items()}
        if version == "v7.3":
            matio.save_to_mat(tmp_path / name, variables)
        else:
            scipy.io.savemat(tmp_path / name, variables, do_compression=version == "v7")
        return tmp_path / name

    return save


@pytest.fixture(params=["v7", "v7.3"])
def version(request):
    return request.param


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def damaged(rng):
    """Copies of a struct, each with one value somewhere inside removed or replaced."""
    junk = [np.zeros((0, 0)), "text", -1, 0, 2.5, 1e12, np.nan, np.ones((3, 3)), [], [1], {"a": 1}]

    def damage(value):
        if not isinstance(value, dict | list) or not value or rng.random() < 0.1:
            return junk[rng.integers(len(junk))]
        value = value.copy()
        keys = list(value) if isinstance(value, dict) else range(len(value))
        key = keys[rng.integers(len(keys))]
        if len(value) > 1 and rng.random() < 0.15:
            del value[key]
        else:
            value[key] = damage(value[key])
        return value

    return lambda struct, count: (damage(struct) for _ in range(count))


@pytest.fixture
def check_damaged_networks(save_mat, damaged):
    def check(whole):
        for struct in damaged(whole, 60):
            try:
                model, card = import_mat(save_mat({"net": struct}))
            except ZooError as error:
                assert "saved.mat" in str(error)
            else:
                assert model(np.zeros((1, *card.form.shape))).shape == (1, len(card.classes))

    return check
