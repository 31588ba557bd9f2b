"""`zoo.SPDClassifier`: the SPD recipes as a scikit-learn estimator."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags, check_consistent_length, check_random_state, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from zoo.backend import keras_defaults, require_tensorflow
from zoo.cards import Card
from zoo.console import quiet
from zoo.data.dataset import Dataset, Split
from zoo.data.form import InputForm
from zoo.data.methods import method_of
from zoo.data.spd.epochs import form_of, is_epochs, trials_for
from zoo.data.spd.samples import as_inputs
from zoo.errors import UsageError, ZooError
from zoo.inference.saving import save
from zoo.recipes import RECIPES
from zoo.recipes.spd import MatrixRecipe
from zoo.recipes.spdnet_bn import SpdnetBn
from zoo.spd.candidates import describe
from zoo.spd.solution import Solution
from zoo.spd.tangent import require_session
from zoo.spd.units import check_units
from zoo.spd.views import power

if TYPE_CHECKING:
    import keras


class InputError(ZooError, ValueError):
    """Both what this package raises for bad input, and what scikit-learn expects."""


class SPDClassifier(ClassifierMixin, TransformerMixin, BaseEstimator):
    """Classifies recordings or SPD matrices. It writes no files and prints nothing.

    `X` is (N, channels, time), a list of recordings of any lengths, `mne.Epochs`, (N, n, n) or
    (N, bands, n, n).

    recipe:        "spdnet_bn", "spdnet" or "u_spdnet". The next four are for "spdnet_bn".
    sampling_rate: of the recordings, in hertz. Filter banks need it. Epochs bring their own.
    views:         those that may be tried, of "covariance", "waves", "lags" and "bands".
    bands:         pairs of hertz, such as [(8, 12), (12, 30)], in place of the usual bands.
    recenter:      whether to centre each subject or session on the mean of its own trials. Name
                   them with `groups`. Without that, the trials of one call count as one session.
    settings:      any other of the recipe's, such as {"epochs": 50}. `zoo-list RECIPE` shows them.
    random_state:  seeds gradient descent. A fit in closed form is always the same.

    After `fit` it has `classes_`, `model_`, and `views_`: what cross-validation kept, in words.
    """

    def __init__(
        self,
        recipe: str = "spdnet_bn",
        *,
        sampling_rate: float | None = None,
        views: Sequence[str] | None = None,
        bands: Sequence[tuple[float, float]] | None = None,
        recenter: bool = False,
        settings: Mapping[str, object] | None = None,
        random_state: Any = 0,
    ) -> None:
        self.recipe = recipe
        self.sampling_rate = sampling_rate
        self.views = views
        self.bands = bands
        self.recenter = recenter
        self.settings = settings
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None, groups: Any = None) -> Self:
        """Learn from all of `X`.

        X:      the samples.
        y:      their labels. For epochs, the events' codes by default.
        groups: each sample's subject or session. The choices are then made for new groups.
        """
        with _as_value_errors(), quiet():
            recipe, asked = self._recipe()
            data, classes = _dataset(X, y, groups, recipe.form)
            defaults = recipe.defaults_for(data)
            recipe = recipe.with_settings(defaults | asked)
            data = recipe.prepare(data)
            self._fitted: _Solved | _Trained
            if isinstance(recipe, SpdnetBn) and recipe.solves(data) and not recipe.epochs:
                self._fitted = _Solved(recipe, data)
            else:
                self._fitted = _Trained(recipe, data, _seed(self.random_state))
        self.classes_, self.views_ = classes, self._fitted.views
        return self

    def predict_proba(self, X: Any, groups: Any = None) -> np.ndarray:
        """(N, classes) probabilities, in the order of `classes_`. `groups` is for `recenter`."""
        with _as_value_errors():
            return self._model.probabilities(*self._inputs(X, groups))

    def predict(self, X: Any, groups: Any = None) -> np.ndarray:
        """Each sample's likeliest label. `groups` is for `recenter`."""
        likeliest = self.predict_proba(X, groups).argmax(axis=1)
        return self.classes_[likeliest]

    def transform(self, X: Any, groups: Any = None) -> np.ndarray:
        """(N, features): the tangent vectors that the head sees. `groups` is for `recenter`."""
        with _as_value_errors():
            return self._model.features(*self._inputs(X, groups))

    def fit_transform(self, X: Any, y: Any = None, groups: Any = None) -> np.ndarray:
        """`fit`, and then `transform` with the same `groups`."""
        return self.fit(X, y, groups).transform(X, groups)

    def adapt(self, X: Any) -> Self:
        """Centre on a new subject or session, from 8 or more of its trials `X`, without labels.

        From then on even a single trial is predicted from that centre, which `save` keeps too.
        """
        with _as_value_errors():
            x = self._checked(X)
            require_session(len(x))
            self._model.centre_on(x)
        return self

    def save(self, path: str | Path) -> None:
        """Write a `.keras` file, which `zoo-predict`, `zoo-eval` and `zoo.load` all take."""
        save(self.model_, path, self._model.card)

    @property
    def model_(self) -> keras.Model:
        """The Keras model. For a fit in closed form, each use of this builds a new one."""
        return self._model.network()

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "classes_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.three_d_array = False, True
        return tags

    @property
    def _model(self) -> _Solved | _Trained:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError("This SPDClassifier has not been fitted yet. Call fit first.")
        return self._fitted

    def _recipe(self) -> tuple[MatrixRecipe, dict[str, object]]:
        """The recipe with the settings that were asked for, and those settings."""
        recipe = RECIPES.get(self.recipe)
        if not isinstance(recipe, MatrixRecipe):
            raise UsageError(f"recipe={self.recipe!r} is none of spdnet_bn, spdnet and u_spdnet.")
        asked = dict(self.settings or {})
        if self.sampling_rate is not None:
            asked["sampling_rate"] = self.sampling_rate
        if self.views is not None:
            asked["views"] = ",".join(np.atleast_1d(self.views).tolist())
        if self.bands is not None:
            pairs = np.reshape(np.asarray(self.bands, float), (-1, 2))
            asked["bands"] = ",".join(f"{low:g}-{high:g}" for low, high in pairs)
        if self.recenter:
            asked["recenter"] = True
        return recipe.with_settings(asked), asked

    def _checked(self, X: Any) -> np.ndarray:
        form = self._model.card.form
        x, found = _samples(X, form)
        if (found.method, found.shape) != (form.method, form.shape):
            raise ZooError(f"X holds {_in_words(found)}, but fit was given {_in_words(form)}.")
        return x

    def _inputs(self, X: Any, groups: Any) -> tuple[np.ndarray, np.ndarray | None]:
        """The checked samples, and which session each is centred with, if any."""
        x = self._checked(X)
        if not self._model.card.settings.get("recenter"):
            return x, None
        groups = np.zeros(len(x)) if groups is None else column_or_1d(groups)
        check_consistent_length(x, groups)
        _, sessions, counts = np.unique(groups, return_inverse=True, return_counts=True)
        require_session(int(counts.min()))
        return x, sessions


class _Solved:
    """A fit in closed form, which answers in NumPy. Keras is not imported until it is asked for."""

    def __init__(self, recipe: SpdnetBn, data: Dataset) -> None:
        self.solution: Solution = recipe.solve(data)
        self.unit, self.card = recipe.unit(data), recipe.finish(None, data, _card(recipe, data))
        self.views = [describe(space.source) for space in self.solution.spaces]

    def probabilities(self, x: np.ndarray, sessions: np.ndarray | None) -> np.ndarray:
        return softmax(self.solution.logits(self._in_units(x), sessions).astype(float), axis=1)

    def features(self, x: np.ndarray, sessions: np.ndarray | None) -> np.ndarray:
        return np.hstack(self.solution.vectors(self._in_units(x), sessions))

    def centre_on(self, x: np.ndarray) -> None:
        self.solution = self.solution.centred_on(self._in_units(x))
        self.card = replace(self.card, settings=self.card.settings | {"recenter": False})

    def network(self) -> keras.Model:
        with keras_defaults():
            from zoo.models.spd.solved import solved_network

            return solved_network(self.card.form.shape, self.unit, self.solution)

    def _in_units(self, x: np.ndarray) -> np.ndarray:
        if self.unit:
            check_units(power(x, self.card.form.method == "recording"), self.unit)
        return x


class _Trained:
    """A fit by the trainer, which answers through Keras. `recenter` never leads here."""

    def __init__(self, recipe: MatrixRecipe, data: Dataset, seed: int) -> None:
        require_tensorflow("Training")
        from zoo.training.fit import fit

        fitted = fit(recipe, data, seed)
        self.model, self.card = fitted.model, fitted.card
        self.views: list[str] = []

    def probabilities(self, x: np.ndarray, sessions: object) -> np.ndarray:
        probabilities = self._run(self.model, x).astype(float)
        return probabilities / probabilities.sum(axis=1, keepdims=True)

    def features(self, x: np.ndarray, sessions: object) -> np.ndarray:
        import keras

        from zoo.models.spd.networks import layers_of, up_to

        return self._run(up_to(self.model, layers_of(self.model, keras.layers.Dense)[0]), x)

    def centre_on(self, x: np.ndarray) -> None:
        from zoo.models.spd.networks import recenter

        recenter(self.model, x)

    def network(self) -> keras.Model:
        return self.model

    def _run(self, part: keras.Model, x: np.ndarray) -> np.ndarray:
        from zoo.models.spd.networks import check_units, in_batches

        check_units(self.model, x)
        return in_batches(partial(part, training=False), x)


def _dataset(X: Any, y: Any, groups: Any, asked: InputForm) -> tuple[Dataset, np.ndarray]:
    """The data as a recipe takes it, and the labels that its classes stand for."""
    parts = _epochs_in(X)
    x, form = _samples(X, asked)
    if y is None and not parts:
        raise UsageError("SPDClassifier requires y to be passed, but the target y is None.")
    y = column_or_1d(np.concatenate([part.events[:, 2] for part in parts]) if y is None else y)
    groups = None if groups is None else column_or_1d(groups).astype(str)
    check_consistent_length(x, y, groups)
    check_classification_targets(y)
    classes, labels = np.unique(y, return_inverse=True)
    if len(classes) < 2:
        raise ZooError("y has only one class. Give samples of two classes or more.")
    train = Split(x, labels.astype(np.int32), groups=groups)
    return Dataset({"train": train}, tuple(map(str, classes)), form, "X", "X"), classes


def _samples(X: Any, asked: InputForm) -> tuple[np.ndarray, InputForm]:
    stated = None
    if parts := _epochs_in(X):
        stated = form_of(parts[0], asked)
        X = [trial for part in parts for trial in trials_for(part, stated)]
    arrays = [np.asarray(x) for x in X] if isinstance(X, list | tuple) else np.asarray(X)
    if isinstance(arrays, np.ndarray) and arrays.ndim == 1 and arrays.dtype == object:
        arrays = [np.asarray(x) for x in arrays]
    if not len(arrays) or np.ndim(arrays[0]) < 2:
        raise ZooError(
            "X must be (N, channels, time), (N, n, n), (N, bands, n, n) or epochs, with one sample "
            "or more. For a single trial, pass X[None]."
        )
    return as_inputs(arrays, "X[{}]".format, asked, stated)


def _epochs_in(X: Any) -> list[Any]:
    """scikit-learn's splitters turn epochs into a list with one `Epochs` for each trial."""
    parts = list(X) if isinstance(X, list | tuple) else [X]
    return parts if parts and is_epochs(parts[0]) else []


def _card(recipe: SpdnetBn, data: Dataset) -> Card:
    trained_on = f"{len(data.train):,} {method_of(data.form).noun}"
    return Card(
        data.classes,
        data.form,
        "softmax",
        trained_on,
        recipe=recipe.name,
        settings=recipe.settings(),
    )


def _in_words(form: InputForm) -> str:
    if form.method == "recording":
        return f"recordings of {form.shape[0]} channels"
    return f"{method_of(form).noun} of size {form.shape}"


def _seed(random_state: Any) -> int:
    if isinstance(random_state, int | np.integer):
        return int(random_state)
    # Without a state, the seed is fresh, and NumPy's global state is left alone.
    state = np.random.RandomState() if random_state is None else check_random_state(random_state)
    return int(state.randint(2**31))


@contextmanager
def _as_value_errors() -> Iterator[None]:
    try:
        yield
    except ZooError as error:
        raise InputError(str(error)) from None
