"""The trainer: any recipe on any prepared data, on whatever devices there are."""

import math
import time
from dataclasses import dataclass, replace

import keras
import numpy as np

from zoo.backend import keras_defaults, seeded
from zoo.cards import Card, Measured
from zoo.data.dataset import NO_CLASS, Dataset, Split
from zoo.data.methods import method_of
from zoo.data.sources import BUNDLED
from zoo.inference.evaluation import score
from zoo.inference.opening import classifier_for
from zoo.inference.results import Evaluation
from zoo.inference.saving import load
from zoo.inference.trust import familiar_with
from zoo.models.head import score_kind
from zoo.models.plan import Plan
from zoo.recipes.base import Recipe
from zoo.training.checkpoint import History
from zoo.training.devices import find_devices
from zoo.training.features import FeatureCache
from zoo.training.progress import Progress
from zoo.training.start import Start
from zoo.training.steps import Stepper

# Values in an epoch. Not in the whole run, or a run resumed with more epochs would round otherwise.
_WORTH_COMPILING = 2 * 10**7


@dataclass(frozen=True)
class Fitted:
    """A trained model. `held_out` is its evaluation, unless all of the data was trained on."""

    model: keras.Model
    card: Card
    history: History
    held_out: Evaluation | None


@keras_defaults()
def fit(
    recipe: Recipe,
    data: Dataset,
    seed: int = 0,
    start: Start | None = None,
    progress: Progress | None = None,
    cache: FeatureCache | None = None,
) -> Fitted:
    """Train on `data.train`, and score on the held-out split if there is one.

    data:     as `recipe.prepare` gives it.
    start:    a trained model to go on from, in place of a new one.
    progress: what follows the epochs. By default they are noted, and nothing is written.
    cache:    the features that earlier fits on the same samples have computed.
    """
    devices, progress = find_devices(), progress or Progress()
    samples = recipe.training_samples(data, seed)
    steps = math.ceil(len(samples) / recipe.batch_size)
    batch_size = math.ceil(len(samples) / steps) if recipe.even_batches else recipe.batch_size

    with seeded(seed), devices.strategy.scope():
        if start:
            model = recipe.start_from(load(start.path), start.card.classes, data)
        else:
            model = recipe.build(data)
        plan = recipe.plan(model, data, steps)
        work = max(len(samples), recipe.min_steps * batch_size) * math.prod(samples.shape)
        stepper = Stepper(plan, devices, may_compile=work >= _WORTH_COMPILING)
    splits = [samples] if data.held_out == "train" else [samples, data.split(data.held_out)]
    train, *others = _as_network_takes(splits, plan, cache or FeatureCache())
    val = others[0] if others else None
    if plan.frozen:
        plan.frozen.before(train)

    variables = [*plan.network.variables, *plan.optimizer.variables]
    history = progress.begin(variables, recipe.epochs)
    began = time.perf_counter() - history.train_seconds
    for epoch in range(len(history.epochs), recipe.epochs):
        # All of an epoch's randomness follows from its number, so a resumed run repeats it.
        rng = np.random.default_rng([seed, epoch])
        epoch_began = time.perf_counter()
        trained = stepper.train(train, rng.permutation(len(train)), batch_size, rng)
        ended = time.perf_counter()
        history.add_epoch(trained, stepper.validate(val) if val else None, ended - epoch_began)
        history.train_seconds = ended - began
        progress.save(variables, history)
        if epoch + 1 < recipe.epochs:
            progress.report(history, recipe.epochs)

    if plan.frozen:
        plan.frozen.after(train)
    card = recipe.finish(model, data, _card(recipe, data, seed, start, model))
    card, result = _assess(model, card, plan, data, train, val)
    if result:
        history.correct_last_errors(result.top1_error, result.top5_error)
    progress.report(history, recipe.epochs)
    return Fitted(model, card, history, result)


def measured(result: Evaluation) -> Measured:
    return Measured(result.split, result.samples, result.top1_error, result.top5_error)


def _as_network_takes(splits: list[Split], plan: Plan, cache: FeatureCache) -> list[Split]:
    """The splits as the plan's network takes them. The first is the one that is trained on."""
    if plan.samples:
        return [plan.samples(split, place == 0) for place, split in enumerate(splits)]
    if plan.frozen:
        return cache.features(plan.frozen.front, *splits)
    return [split.map(plan.features, 2**20) if plan.features else split for split in splits]


def _assess(
    model: keras.Model, card: Card, plan: Plan, data: Dataset, train: Split, val: Split | None
) -> tuple[Card, Evaluation | None]:
    """Score the finished model, and add to its card its errors and what its inputs look like.

    It may be more than the plan's network, so the epochs' errors do not stand for it.
    `train` and `val` are as that network takes them.
    """
    held_out = data.split(data.held_out)
    if plan.frozen:  # The costly front has run already, so only the rest runs again.
        on_features = replace(card, form=replace(card.form, shape=train.shape))
        classifier = classifier_for(on_features, None, plan.frozen.rest)
    else:
        classifier, train, val = (
            classifier_for(card, None, model),
            data.train,
            val if val is None else held_out,
        )
    result = None
    if val is not None:
        result = score(classifier, val, data.held_out)
        result = replace(result, data=held_out.take(held_out.y != NO_CLASS))
        card = replace(card, measured=measured(result))
    if classifier.has_features and not card.familiar:
        unseen = val if data.held_out == "val" else None  # A test split chooses nothing.
        card = replace(card, familiar=familiar_with(classifier, train, unseen))
    return card, result


def _card(
    recipe: Recipe, data: Dataset, seed: int, start: Start | None, model: keras.Model
) -> Card:
    """The card is shared with the model, so it names no file or folder of the user's."""
    is_bundled = data.source in BUNDLED
    own = f"{len(data.train):,} {method_of(data.form).noun}"
    earlier = f", after {start.card.trained_on}" if start and start.card.trained_on else ""
    return Card(
        classes=data.classes,
        form=data.form,
        scores=score_kind(model),
        trained_on=(data.description if is_bundled else own) + earlier,
        recipe=recipe.name,
        settings=start.known_settings(recipe) if start else recipe.settings(),
        data=data.source if is_bundled else None,
        seed=seed,
    )
