import numpy as np
import pytest

from zoo.converters.matlab.importer import import_mat
from zoo.errors import ZooError


@pytest.fixture
def check_damaged_networks(save_mat, damaged):
    def check(whole, **options):
        for struct in damaged(whole, 40):
            try:
                model, card = import_mat(save_mat({"net": struct}), **options)
            except ZooError as error:
                assert "saved.mat" in str(error)
            else:
                assert model(np.zeros((1, *card.form.shape))).shape == (1, len(card.classes))

    return check
