from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from zoo.data.dataset import Dataset, Split
from zoo.data.form import InputForm
from zoo.data.identity import identify, with_originals
from zoo.data.rules import hold_out
from zoo.errors import ZooError


def samples(labels, pictures=None, people=None):
    rows = np.arange(len(labels))
    x = np.random.default_rng(0).integers(0, 256, (100, 4, 4, 1), np.uint8)
    people = None if people is None else np.array(people)
    return Split(x[rows if pictures is None else list(pictures)], np.array(labels), rows, people)


def dataset(**splits):
    return Dataset(splits, ("a", "b", "c", "d"), InputForm("squeeze", (4, 4, 1)), "data", "data")


@pytest.mark.parametrize("name", ["all", "train"])
def test_a_fifth_of_each_class_is_held_out(name):
    data = dataset(**{name: samples([0] * 50 + [1] * 20 + [2] * 2 + [3])})
    assert np.bincount(hold_out(data).split("val").y, minlength=4).tolist() == [10, 4, 1, 0]


@given(st.lists(st.integers(0, 2), min_size=12, max_size=99), st.sampled_from([1, 3]), st.data())
def test_a_new_file_moves_at_most_one_other_file_or_group_of_its_class(labels, size, data):
    labels = sorted([0, 0, 0, 0, *labels[4:]])
    people = [f"{label}-{row // size}" for row, label in enumerate(labels)]
    everything = samples(labels, people=people if size > 1 else None)
    new = data.draw(st.integers(4, len(labels) - 1))
    before, after = (
        set(hold_out(dataset(all=part)).split("val").names.tolist()) - {new}
        for part in (everything.take(everything.names != new), everything)
    )
    moved = before ^ after
    assert {labels[row] for row in moved} <= {labels[new]}
    if size == 1 or labels.count(labels[new]) > 3 * size:  # Else a group may be most of its class.
        assert len({people[row] for row in moved}) <= 1


def test_a_fifth_of_the_people_is_held_out():
    data = dataset(all=samples([0, 1] * 40, people=np.repeat(list("abcdefghij"), 8)))
    assert len(set(hold_out(data).split("val").groups)) == 2


@given(
    st.lists(st.tuples(st.integers(0, 3), st.integers(0, 99), st.sampled_from(["", *"abcdefgh"]))),
)
def test_no_person_or_picture_is_on_both_sides(rows):
    everything = samples(*zip(*rows, (0, 0, "x"), (0, 1, "y"), strict=True))
    everything.x[-2:] //= 2  # Two pictures unlike any other, so that a split exists.
    data = hold_out(dataset(all=everything))
    train, val = data.train, data.split("val")
    assert sorted([*train.names, *val.names]) == list(range(len(everything)))
    assert len(val) and set(train.y) == set(everything.y)
    assert set(train.groups) & set(val.groups) <= {""}
    assert not {x.tobytes() for x in train.x} & {x.tobytes() for x in val.x}


def test_different_digits_are_never_taken_for_copies(mnist):
    x = mnist.split("test").x
    assert len(set(with_originals(identify(x, True), x)["original"])) == 10_000


def test_matrices_are_copies_only_if_equal():
    x = np.array([np.eye(3), np.eye(3) * 1.000001, np.eye(3)])
    first, other, again = with_originals(identify(x, False), x)["original"]
    assert first == again != other


def test_a_source_keeps_its_own_splits():
    data = dataset(train=samples([0, 1]), test=samples([1], [9]))
    assert hold_out(data).splits.keys() == data.splits.keys()


def test_one_hand_may_be_validated_on_both():
    data = replace(
        dataset(train=samples([1]), val=samples([0, 1], [8, 9])), classes=("left", "right")
    )
    assert hold_out(data).splits.keys() == data.splits.keys()


@pytest.mark.parametrize(
    ("splits", "message"),
    [
        ({"val": samples([0, 1])}, "no training samples"),
        ({"all": samples([0, 1])}, "two different samples"),
        ({"all": samples([0, 0, 1, 1], people=["p"] * 4)}, "two people"),
        ({"train": samples([0, 1]), "val": samples([2])}, "class 'c' in val but not in train"),
    ],
)
def test_data_that_cannot_be_split_is_refused(splits, message):
    with pytest.raises(ZooError, match=message):
        hold_out(dataset(**splits))
