import numpy as np
import pandas as pd
import pytest

import pairlearn
from pairlearn import Comparisons, InputError, PairlearnWarning, PairRegressor
from pairlearn._score import blend

N, EFFECT = 400, 0.8


def replies(seed, signal=1.0, effect=EFFECT, n_pairs=1_500, judges=False):
    """Judges like long replies, and one feature goes with the length alone."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(N, 3)), columns=["care", "facts", "padding"])
    y = signal * (X["care"] + 0.7 * X["facts"]).to_numpy() + 0.5 * rng.normal(size=N)
    y, length = (y - y.mean()) / y.std(), 0.8 * X["padding"].to_numpy() + 0.5 * rng.normal(size=N)
    drawn = Comparisons.simulate(y, n_pairs, random_state=rng)
    first, second, judge = drawn.first, drawn.second, rng.integers(5, size=n_pairs)
    ratio = length[first] - length[second]
    won = y[first] - y[second] + effect * ratio + 0.6 * rng.normal(size=n_pairs) > 0
    given = {"judge": judge} if judges else {}
    won = won ^ (judges & (judge == 0))
    return X, y, Comparisons(first, second, won, n_items=N, covariates={"length": ratio}, **given)


def plain(pairs):
    return Comparisons(pairs.first, pairs.second, pairs.outcome, n_items=pairs.n_items)


def leak(model, X):
    """Return the score's slope on the padding, against that on the care."""
    slopes = np.linalg.lstsq(X.assign(one=1), model.decision_function(X))[0]
    return abs(slopes[2] / slopes[0])


def linear(y=None, **options):
    return PairRegressor(y, model="linear", random_state=0, **options)


def test_predictions_leave_the_effect_out(seed):
    X, y, pairs = replies(seed)
    model, without = linear(y).fit(X, pairs), linear(y).fit(X, plain(pairs))
    assert model.effects_["estimate"][0] == pytest.approx(EFFECT, abs=4 * model.effects_["se"][0])
    assert leak(model, X) < 0.3 < leak(without, X)
    assert not hasattr(without, "effects_")


@pytest.mark.filterwarnings("ignore:.*are turned round")
def test_controls_and_a_reversed_judge_take_one_blend_of_the_users_model(
    seed, monkeypatch, few_rounds
):
    blended = []

    def blend_for(data, task, options, *answers, **more):
        blended.append(options.model)
        return blend.blend_for(data, task, options, *answers, **more)

    monkeypatch.setattr("pairlearn._values.fit.blend_for", blend_for)
    X, y, pairs = replies(seed, judges=True)
    PairRegressor(y, model="trees", n_folds=2, random_state=seed).fit(X, pairs)
    assert blended == ["linear", "linear", "trees"]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*are turned round")
@pytest.mark.parametrize("model", ["auto", pytest.param("neural", marks=pytest.mark.extras)])
def test_every_learner_has_the_offset_also_with_labels_and_a_reversed_judge(model, few_rounds):
    if model == "neural":
        pytest.importorskip("torch", reason="needs the extra torch")
    X, y, pairs = replies(0, judges=True)
    fitted = PairRegressor(y, model=model, random_state=0, n_folds=2)
    fitted.fit(X, pairs, dict(enumerate(y[:120])) if model == "auto" else None)
    assert leak(fitted, X) < 0.3
    assert fitted.judges_["verdict"].tolist() == ["reversed"] + ["sound"] * 4
    assert fitted.effects_["estimate"][0] == pytest.approx(EFFECT, abs=0.3)


@pytest.mark.parametrize("baseline", [False, True])
def test_with_no_features_the_effect_is_found_within_the_items(baseline):
    """The worse models are so much wordier that they win more."""
    rng, quality = np.random.default_rng(0), np.linspace(-1, 1, 30)
    quality /= quality.std()
    first = np.zeros(5_000, int) if baseline else rng.integers(30, size=5_000)
    second = (first + rng.integers(1, 30, 5_000)) % 30
    gap = quality[first] - quality[second]
    ratio = -0.7 * gap + rng.normal(size=5_000)
    won = gap + 2 * ratio + 2 * rng.normal(size=5_000) > 0
    pairs = Comparisons(first, second, won, n_items=30, covariates={"length": ratio})
    model, without = (PairRegressor(random_state=0).fit(None, k) for k in (pairs, plain(pairs)))
    assert np.corrcoef(model.item_estimates_["estimate"], quality)[0, 1] > 0.95
    assert np.corrcoef(without.item_estimates_["estimate"], quality)[0, 1] < -0.5
    assert model.effects_["estimate"][0] == pytest.approx(2, rel=0.2)


def test_the_unit_of_a_covariate_and_the_order_of_a_pair_do_not_matter():
    X, y, pairs = replies(0)
    other = {"length": -1_000 * pairs.covariates["length"]}
    turned = Comparisons(pairs.second, pairs.first, 1 - pairs.outcome, n_items=N, covariates=other)
    one, two = (linear(y).fit(X, each) for each in (pairs, turned))
    np.testing.assert_allclose(two.predict(X), one.predict(X), atol=0.01)
    np.testing.assert_allclose(1_000 * two.effects_["upper"], one.effects_["upper"], rtol=0.01)


def test_what_the_control_predicts_is_no_skill():
    X, _, pairs = replies(0, signal=0.0, effect=2.0)
    with pytest.warns(PairlearnWarning, match="no better than by chance"):
        summary = linear().fit(X, pairs).summary_
    assert summary["chance_accuracy"] > 0.75
    assert linear().fit(X, plain(pairs)).summary_["better_than_chance"]


def test_the_effects_are_saved_and_reported_and_the_controls_column_is_no_feature(tmp_path):
    X, y, pairs = replies(0)
    name = "<b>length"
    other = Comparisons(
        pairs.first,
        pairs.second,
        pairs.outcome,
        n_items=N,
        weight=np.arange(pairs.n_pairs) % 7 > 0,
        targeted=np.arange(pairs.n_pairs) % 3 == 0,
        covariates={name: pairs.covariates["length"]},
    )
    pairlearn.save(model := linear(y).fit(X.assign(**{name: y}), other), tmp_path / "m")
    loaded = pairlearn.load(tmp_path / "m")
    assert list(loaded.feature_names_in_) == list(X)
    pd.testing.assert_frame_equal(pd.DataFrame(loaded.effects_), pd.DataFrame(model.effects_))
    assert loaded.summary_["held_out_accuracy"] > 0.8
    page = pairlearn.report(loaded)
    assert f"&lt;b&gt;length</bdi></td><td>{model.effects_['estimate'][0]:.3g}</td>" in page


def test_what_cannot_use_a_control_says_so():
    X, y, pairs = replies(0)
    for estimator in (pairlearn.RankMatchRegressor, pairlearn.TargetTransformRegressor):
        with pytest.raises(InputError, match="can't allow for the controls 'length'"):
            estimator(y).fit(X, pairs)
    with pytest.raises(InputError, match="analyze can't allow"):
        pairlearn.analyze(X, pairs, y)
    zeros = Comparisons(pairs.first, pairs.second, n_items=N, covariates={"a": 0 * pairs.outcome})
    with pytest.raises(InputError, match="'a' is 0 in every answer"):
        linear(y).fit(X, zeros)
