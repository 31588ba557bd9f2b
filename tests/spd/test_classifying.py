"""The estimator and the commands, on recordings whose classes differ in one known way."""

import json
import pickle
import subprocess
import sys
from pathlib import Path

import mne
import numpy as np
import pytest
import scipy.io
import tensorflow as tf
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline

import zoo
from zoo import SPDClassifier

RATE = 100
Y = np.array(["left", "right"] * 40)


def recordings(cue="power", seed=0, count=80):
    """(count, 4, 200), with the labels `Y`. Only "power" shows in a covariance."""
    rng = np.random.default_rng(seed)
    x, is_right = rng.standard_normal((count, 4, 200)), np.arange(count)[:, None] % 2
    seconds, phases = np.arange(200) / RATE, rng.uniform(0, 7, (count, 1))
    if cue == "power":
        x[:, 0] *= 1 + is_right
    elif cue == "drift":
        x[:, 0] += (2 * is_right - 1) * (seconds - 1)
    elif cue == "pitch":
        x[:, 0] += np.sin(2 * np.pi * (10 + 8 * is_right) * seconds + phases)
    elif cue == "lead":
        x[:, 1] += np.where(is_right, np.roll(x[:, 0], 1, -1), np.roll(x[:, 0], -1, -1))
    return x


def covariances(x):
    return np.stack([np.cov(recording) for recording in x])


def rings(seed):
    """Matrices whose class is the product of two signs, which no linear head can learn."""
    signs = np.random.default_rng(seed).choice([-1, 1], (160, 2))
    x = recordings(None, seed, 160)
    x[:, :2] *= 2.0 ** signs[..., None]
    return covariances(x), signs.prod(axis=1)


def epochs(x, rate=RATE):
    """With a trigger channel that gives the class away, and must not be looked at."""
    codes = 1 + np.arange(len(x)) % 2
    info = mne.create_info(["C3", "Cz", "C4", "Pz", "STI"], rate, ["eeg"] * 4 + ["stim"])
    data = np.concatenate([1e-6 * x, np.ones_like(x[:, :1]) * codes[:, None, None]], axis=1)
    events = np.column_stack([300 * np.arange(len(x)), 0 * codes, codes])
    return mne.EpochsArray(data, info, events, event_id={"left": 1, "right": 2}, verbose="error")


@pytest.mark.parametrize(
    ("cue", "view"), [("drift", "waves"), ("lead", "lags"), ("pitch", "bands")]
)
def test_it_finds_what_a_covariance_cannot_see(cue, view):
    train, test = recordings(cue), recordings(cue, seed=1)
    assert SPDClassifier(views=["covariance"]).fit(train, Y).score(test, Y) < 0.7
    for views in (None, [view]):
        assert SPDClassifier(sampling_rate=RATE, views=views).fit(train, Y).score(test, Y) > 0.95


def test_it_is_not_confident_about_noise():
    models = (SPDClassifier(sampling_rate=RATE).fit(recordings(None, seed), Y) for seed in range(6))
    assert np.mean([model.predict_proba(recordings(None, 9)).max(axis=1) for model in models]) < 0.6


def test_a_hidden_layer_comes_only_where_it_helps():
    model = SPDClassifier().fit(*rings(0))
    assert model.score(*rings(1)) > 0.95
    easy = SPDClassifier().fit(covariances(recordings(count=160)), np.tile(Y, 2))
    assert easy.model_.count_params() < 300 < model.model_.count_params()


def test_more_samples_than_it_chooses_on_are_all_learnt_from():
    x, y = map(np.concatenate, zip(*map(rings, range(6)), strict=True))
    model = SPDClassifier().fit(x, y, groups=np.arange(960) // 160)
    assert model.score(*rings(9)) > 0.95
    assert model.model_.count_params() > 960 * 10


@pytest.mark.parametrize("kind", ["recordings", "matrices", "bands"])
def test_the_saved_layers_give_the_fast_paths_answers(kind, tmp_path):
    model, y = SPDClassifier(), Y
    if kind == "recordings":
        x = 1e-6 * sum(recordings(cue, seed) for seed, cue in enumerate(["drift", "lead", "pitch"]))
        x[::3, :, 150:] = 0
        model = SPDClassifier(sampling_rate=RATE)
    elif kind == "matrices":
        x, y = rings(0)
    else:
        x = np.stack([covariances(recordings(cue)) for cue in (None, "power")], axis=1)
    model.fit(x, y).save(tmp_path / "model.keras")
    assert len(model.views_) > (2 if kind == "recordings" else 0)
    expected = model.predict_proba(x)
    np.testing.assert_allclose(zoo.load(tmp_path / "model.keras")(x), expected, atol=1e-4)
    zoo.convert(tmp_path / "model.keras", tmp_path / "exported")
    exported = tf.saved_model.load(tmp_path / "exported")
    np.testing.assert_allclose(exported.serve(x), expected, atol=1e-4)
    answers = zoo.predict(tmp_path / "model.keras", x)
    assert [answer.label for answer in answers] == model.predict(x).astype(str).tolist()


def test_units_references_offsets_and_dead_channels_do_not_matter():
    train, test = recordings(), recordings(seed=1)
    for spoil in (
        lambda x: x * np.array([1e-13, 1e-5, 1e-11, 1e-5])[:, None],
        lambda x: (x - x.mean(axis=1, keepdims=True)).astype(np.float32),
        lambda x: x + 1e5,
        lambda x: x * np.array([1, 1, 0, 1])[:, None],
        lambda x: x[..., :20].repeat(8, axis=1),
    ):
        assert SPDClassifier(sampling_rate=RATE).fit(spoil(train), Y).score(spoil(test), Y) > 0.9


def test_recordings_may_differ_in_length():
    x = [recording[:, : 100 + row] for row, recording in enumerate(recordings("drift"))]
    model = SPDClassifier().fit(x, Y)
    assert model.score(x, Y) > 0.9
    np.testing.assert_allclose(model.predict_proba(x[:1]), model.predict_proba(x)[:1], atol=1e-5)


def test_recentring_carries_a_model_to_a_new_subject(tmp_path):
    gains = np.array([1, 5, 0.3, 40]).repeat(80)
    x = np.concatenate([recordings(seed=seed) for seed in range(4)])
    x[:, 0] *= gains[:, None]
    train, test, y = covariances(x[:240]), covariances(x[240:]), np.tile(Y, 3)
    assert SPDClassifier().fit(train, y, groups=gains[:240]).score(test, Y) < 0.7
    model = SPDClassifier(recenter=True).fit(train, y, groups=gains[:240])
    assert model.score(test, Y) > 0.95
    assert np.mean(model.predict(train, groups=gains[:240]) == y) > 0.95
    with pytest.raises(ValueError, match="at least 8 trials"):
        model.predict(test[:1])

    model.save(tmp_path / "model.keras")
    network, together = zoo.load(tmp_path / "model.keras"), model.predict_proba(test)
    zoo.recenter(network, test)
    np.testing.assert_allclose(network(test), together, atol=1e-4)
    labels = [answer.label for answer in zoo.predict(tmp_path / "model.keras", test)]
    assert labels == model.predict(test).tolist()
    np.testing.assert_allclose(model.adapt(test).predict_proba(test[:1]), together[:1], atol=1e-5)


def test_it_is_at_home_in_scikit_learn(capfd, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    x = recordings("drift")
    search = GridSearchCV(SPDClassifier(), {"views": [["covariance"], ["waves"]]}, cv=2).fit(x, Y)
    assert search.best_params_ == {"views": ["waves"]}
    copy = pickle.loads(pickle.dumps(search.best_estimator_))
    np.testing.assert_array_equal(copy.predict_proba(x), search.predict_proba(x))
    with pytest.raises(NotFittedError):
        clone(copy).predict(x)
    pipeline = make_pipeline(SPDClassifier(), LogisticRegression())
    assert cross_val_score(pipeline, x, Y, cv=2, scoring="roc_auc").min() > 0.95
    assert capfd.readouterr() == ("", "")
    assert not list(tmp_path.iterdir())


def test_the_default_needs_no_keras():
    script = (
        "import sys, numpy as np, zoo; x = np.random.rand(9, 2, 30); "
        "zoo.SPDClassifier().fit(x, np.arange(9) % 2).predict(x); assert 'keras' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("recipe", ["u_spdnet", "spdnet_bn"])
def test_gradient_descent_takes_recordings_too(recipe, capfd):
    x, settings = 1e-6 * recordings(), {"epochs": 20, "lr": 0.01 if recipe == "spdnet_bn" else 0.1}
    model = pickle.loads(pickle.dumps(SPDClassifier(recipe, settings=settings).fit(x, Y)))
    assert model.score(1e-6 * recordings(seed=1)[..., :150], Y) > 0.9
    assert model.transform(x).shape[0] == 80
    assert model.model_.input_shape == (None, 4, None)
    with pytest.raises(ValueError, match="units"):
        model.predict(1e6 * x)
    assert "Epoch" not in capfd.readouterr().err


def test_epochs_bring_their_labels_rate_and_channels():
    train, test = epochs(recordings("pitch")), epochs(recordings("pitch", seed=1))
    model = SPDClassifier(views=["bands"]).fit(train)
    assert model.score(test, test.events[:, 2]) > 0.95
    reordered = test.copy().reorder_channels(["Pz", "C4", "Cz", "C3"])
    np.testing.assert_array_equal(model.predict_proba(reordered), model.predict_proba(test))
    assert cross_val_score(SPDClassifier(), epochs(recordings(None)), Y, cv=2).mean() < 0.75
    with pytest.raises(ValueError, match="200 Hz"):
        model.predict(epochs(recordings(), rate=200))
    with pytest.raises(ValueError, match="Cz must be there"):
        model.predict(test.copy().drop_channels("Cz"))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda x: 1e-6 * x, "units"),
        (lambda x: x[0], r"X\[None\]"),
        (lambda x: x[:0], "one sample or more"),
        (lambda x: x[:, :3, :3], r"\(3, 3\)"),
        (lambda x: np.where(np.arange(80)[:, None, None] == 7, np.nan, x), r"X\[7\] is not finite"),
        (lambda x: x - 0.99 * np.eye(4), "indefinite"),
        (lambda x: x + np.tri(4), "not symmetric"),
        (lambda x: recordings(), "recordings"),
    ],
)
def test_bad_samples_are_refused_in_a_sentence(spoil, message):
    x = covariances(recordings())
    with pytest.raises(ValueError, match=message):
        SPDClassifier().fit(x, Y).predict(spoil(x))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"recipe": "palm"}, "none of"),
        ({"views": ["wave"]}, "Did you mean waves"),
        ({"views": ["bands"]}, "sampling_rate"),
        ({"bands": [(8, 12)]}, "sampling_rate"),
        ({"bands": [(8, 80)], "sampling_rate": RATE}, "half the sampling rate"),
        ({"settings": {"epoch": 3}}, "Did you mean epochs"),
    ],
)
def test_bad_arguments_are_refused_in_a_sentence(arguments, message):
    with pytest.raises(ValueError, match=message):
        SPDClassifier(**arguments).fit(recordings(), Y)


def test_one_sample_of_each_class_is_enough():
    x = covariances(recordings())
    assert SPDClassifier().fit(x[:2], Y[:2]).score(x, Y) > 0.9


def test_the_commands_take_a_folder_of_epochs(zoo_cli):
    Path("study").mkdir()
    for subject in range(3):
        x = recordings("pitch", subject, count=30) * [[1 + subject], [1], [1], [1]]
        epochs(x).save(f"study/s{subject}-epo.fif", verbose="error")
    options = "--data", "study", "--folds", 3, "--set", "recenter=true", "--json"
    run = zoo_cli("train", "spdnet_bn", *options)
    trained = json.loads(run.stdout)
    assert (trained["classes"], trained["epochs"]) == (["left", "right"], 0)
    assert len(trained["groups"]) == 3
    assert trained["top1_error"] < 0.05
    assert "Cross-validation on the training data chose" in run.stderr
    form = zoo.card("spdnet_bn").form
    assert (form.sampling_rate, form.channels) == (RATE, ("C3", "Cz", "C4", "Pz"))

    new = epochs(recordings("pitch", 7, count=20)).reorder_channels(["Pz", "C4", "Cz", "C3"])
    new.save("new-epo.fif", verbose="error")
    lines = zoo_cli("predict", "spdnet_bn", "new-epo.fif", "--json").stdout.splitlines()
    assert [json.loads(line)["label"] for line in lines] == Y[:20].tolist()
    assert json.loads(lines[3])["input"] == "new-epo.fif[3]"
    assert zoo.evaluate("spdnet_bn", data=new).top1_error == 0

    epochs(recordings(), rate=200).save("fast-epo.fif", verbose="error")
    Path("broken-epo.fif").write_bytes(b"no epochs")
    for name, cause in (("fast", "200 Hz"), ("broken", "cannot be read as epochs")):
        assert cause in zoo_cli("eval", "spdnet_bn", "--data", f"{name}-epo.fif").stderr
        assert cause in zoo_cli("predict", "spdnet_bn", f"{name}-epo.fif", "--json").stdout


@pytest.mark.parametrize("recipe", ["spdnet_bn", "spdnet"])
def test_a_model_from_recordings_takes_them_everywhere(recipe, zoo_cli):

    x, new = 1e-6 * recordings(), 1e-6 * recordings(seed=1, count=6)
    np.savez("trials.npz", x=x, y=Y)
    settings = {"views": "covariance"} if recipe == "spdnet_bn" else {"epochs": 20, "lr": 0.1}
    path = zoo.train(recipe, data="trials.npz", **settings).model
    np.save("stack.npy", new)
    scipy.io.savemat("stack.mat", {"trials": np.moveaxis(new, 0, -1)})
    for given in (new, "stack.npy", "stack.mat", covariances(new), [new[0, :, :90], *new[1:]]):
        assert [answer.label for answer in zoo.predict(path, given)] == Y[:6].tolist()
    assert "units" in zoo.predict(path, 1e6 * new[0])[0].error

    zoo.convert(path, "exported")
    exported = tf.saved_model.load("exported")
    serve = exported.serve
    np.testing.assert_allclose(serve(new[..., :150]), zoo.load(path)(new[..., :150]), atol=1e-5)
    with pytest.raises(tf.errors.InvalidArgumentError):
        serve(1e6 * new)


def test_a_solved_model_resumes_and_is_a_start_for_new_classes(zoo_cli):
    for seed, (name, y) in enumerate((("old", Y), ("new", np.char.upper(Y)))):
        x = np.stack([covariances(recordings(cue, seed)) for cue in (None, "power")], axis=1)
        np.savez(name, x=x, y=y)
    first = zoo.train("spdnet_bn", data="old.npz")
    assert zoo.train("spdnet_bn", resume=True).top1_error == first.top1_error < 0.1
    tuned = zoo.train("spdnet_bn", data="new.npz", init=first.model, lr=0.05)
    assert (tuned.epochs, tuned.classes) == (60, ["LEFT", "RIGHT"])
    assert tuned.top1_error < 0.1
    assert "spdnet_bn" in zoo_cli("train", "spdnet", "--data", "old.npz").stderr
