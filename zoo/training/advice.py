"""What a run says when its score is poor, or too uncertain to publish."""

from zoo.console import note
from zoo.inference.results import Evaluation
from zoo.recipes.base import Recipe
from zoo.training.checkpoint import History

_FEW_SAMPLES = 30


def advise(recipe: Recipe, result: Evaluation, history: History, is_cross_validated: bool) -> None:
    if result.samples < _FEW_SAMPLES and not is_cross_validated:
        note(
            f"{result.samples} held-out samples give only a rough error. --folds 5 scores them all."
        )
    if _has_learnt_nothing(result):
        note(
            "The model is no better than always naming the commonest class, which gets "
            f"{result.baseline_error:.1%} wrong. {_likely_cause(recipe, result, history)}"
        )


def _has_learnt_nothing(result: Evaluation) -> bool:
    """A model that finds a rare class has learnt something, even if its top-1 error is higher."""
    chance = 1 - 1 / sum(one.samples > 0 for one in result.per_class())
    is_within_noise = result.top1_interval[1] >= result.baseline_error
    return is_within_noise and result.balanced_error >= 0.75 * chance > 0


def _likely_cause(recipe: Recipe, result: Evaluation, history: History) -> str:
    if not history.epochs:
        return "Check the labels, and add more samples."
    if history.epochs[-1].get("train_top1_error", 1) < result.baseline_error / 2:
        if result.per_group():
            return "It fits its training groups, but they differ too much from new ones. Add more."
        return "It has memorised its training samples. Check the labels, and add more samples."
    first, last = (history.epochs[at]["train_objective"] for at in (0, -1))
    if len(set(result.predicted.tolist())) == 1 or last > first:
        return "It gives most samples the same class. Try a lower --lr, or more --epochs."
    return f"It does not fit its training samples either. {recipe.if_underfitting}"
