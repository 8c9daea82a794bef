"""The page and the terminal give one verdict, whose parts agree and whose claims hold."""

import re
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

from pairlearn import (
    Comparisons,
    PairClassifier,
    PairlearnWarning,
    PairRegressor,
    Similarities,
    load,
    plots,
    report,
    save,
)
from pairlearn._report.summary import describe, list_warnings
from pairlearn._report.verdict import verdict
from pairlearn._score.assessment import Estimate
from tests.designs import draw
from tests.report.test_page import words

STORED = sorted(Path(__file__).parents[1].glob("released/format[567]*/*.model"))


def fit(X, pairs, estimator=PairRegressor, labels=None, **options):
    with warnings.catch_warnings(action="ignore", category=PairlearnWarning):
        return estimator(model="linear", random_state=0, **options).fit(X, pairs, labels)


def judged(y, ends, noise, rng):
    said = y[ends[0]] - y[ends[1]] + noise * rng.standard_normal(ends.shape[1]) > 0
    return Comparisons(*ends, said, n_items=len(y))


def essays(seed, noise=0.7, n_pairs=400):
    """Return 40 values, features that say nothing of them, and answers."""
    rng = np.random.default_rng(seed)
    y, X = rng.standard_normal(40), rng.standard_normal((40, 2))
    return y, X, judged(y, draw(40, n_pairs, rng), noise, rng)


def in_groups(sizes, seed=0):
    """Return a table whose `x` bears on the values, each row's group, and all pairs in a group."""
    rng, group = np.random.default_rng(seed), np.repeat(np.arange(len(sizes)), sizes)
    table = pd.DataFrame({"x": rng.standard_normal(len(group))})
    ends = np.array(np.triu(group[:, None] == group, 1).nonzero())
    y = table["x"].to_numpy() + 0.5 * rng.standard_normal(len(group))
    return table, group, judged(y, ends, 0.3, rng)


def with_summary(model, **figures):
    return replace(model._result, summary=model.summary_ | figures)


def terminal(result):
    return " ".join(" ".join([describe(result), *list_warnings(result)]).split())


@pytest.mark.parametrize("path", STORED, ids=lambda path: f"{path.parent.name} {path.stem}")
def test_a_stored_model_gets_the_same_sentences_on_the_page_and_in_the_terminal(path, no_pictures):
    result = load(path)._result
    said, texts = verdict(result), (words(report(result)), terminal(result))
    for sentence in (said.headline, *said.findings.values(), *said.warnings):
        assert all(" ".join(sentence.split()) in text for text in texts)


def test_useless_features_leave_the_ranking_good_and_only_new_items_in_doubt(tmp_path, no_pictures):
    save(model := fit(*essays(0)[1:]), tmp_path / "m")
    said = verdict(result := load(tmp_path / "m")._result)
    assert said == verdict(model._result)
    assert said.headline.startswith("The ranking of these 40 items is good, but don't rely")
    assert "predictions for new items are in doubt" in said.warnings[0]
    assert said.figure.amount == f"{100 * model.summary_['item_rmse']:.2g}"
    assert "For new items, expect" not in words(report(result))


def test_useless_features_leave_the_sorting_into_classes_good():
    y, X, _ = essays(0)
    model = fit(X, Similarities.simulate(y > 0, 400, random_state=0), PairClassifier)
    headline = verdict(model._result).headline
    assert headline.startswith("The sorting of these 40 items into classes is good, but don't")
    assert np.mean(model.item_estimates_["estimate"] == (y > 0)) in (0, 1)


def test_a_lead_that_could_be_luck_is_not_called_none_nor_given_an_interval_above_chance(
    no_pictures,
):
    model = fit(*essays(0)[1:])
    result = with_summary(model, held_out_accuracy=0.64)
    accuracy = Estimate(0.64, 0.57, 0.71)
    result = replace(
        result, warnings=[], diagnostics=replace(result.diagnostics, accuracy=accuracy)
    )
    for text in (words(report(result)), terminal(result)):
        assert "a lead that could be luck (64.0% right" in text
        assert not re.search("no better than|57.0%", text)
    assert not plots.accuracy(result, Figure().add_subplot()).lines


@pytest.mark.parametrize("noise", [0.7, 1e6])
def test_a_fit_with_no_features_never_speaks_of_them(noise, no_pictures):
    result = fit(None, essays(0, noise)[2])._result
    for text in (words(report(result)), terminal(result)):
        assert "feature" not in text.lower()
        assert "Only the compared items have estimates" in text
        assert ("is good, but new items can't be predicted" in text) == (noise < 1)


@pytest.mark.parametrize(("accuracy", "word"), [(0.56, "weakly"), (0.65, "roughly"), (0.8, "well")])
def test_an_unchecked_headline_claims_no_more_than_the_answers_show(
    linear_regressor, accuracy, word
):
    small = 0.2 * linear_regressor._result.output.deviation
    result = with_summary(linear_regressor, held_out_accuracy=accuracy, estimated_rmse=small)
    compared = result.diagnostics.compared._replace(accuracy=accuracy)
    said = verdict(replace(result, diagnostics=replace(result.diagnostics, compared=compared)))
    assert f"predicts the judges {word}" in said.headline
    assert ("only labels can confirm" in said.findings["Error"]) == (word != "well")


def test_an_error_that_can_t_be_known_is_a_range_with_no_forecast(linear_classifier, no_pictures):
    ends = {"estimated_error_lower": 0.0, "estimated_error_upper": 0.314}
    result = with_summary(linear_classifier, estimated_error=0.084, **ends)
    page = report(result := replace(result, warning_codes=frozenset({"unknown_error"})))
    assert '<p class="big">0% to 31% ' in page
    for text in (words(page), terminal(result)):
        assert "its error is unknown" in text
        assert not re.search(r"(?<!\d)8\.4%|hardly|Forecast", text)


def test_the_advice_follows_the_warnings_about_which_pairs_were_asked():
    table, group, pairs = in_groups([8] * 30)
    said = verdict(fit(table.assign(village=[f"v{k}" for k in group]), pairs)._result)
    assert len(said.warnings) == 2
    assert re.match("The answers lack pairs across.*, and pairs", said.findings["Advice"])
    assert "hardly" not in said.findings["Advice"]
    assert said.findings["Ranking"].startswith("Within each of the 30 groups")


def test_the_warning_counts_groups_that_are_too_small_for_a_level(no_pictures):
    model = fit(None, in_groups([2, 3, 6] * 12)[2])
    assert model.summary_["n_groups"] == 36
    assert set(re.findall(r"(\d+) groups", words(report(model)))) == {"36"}


@pytest.mark.parametrize("column", ["prompt", "question_id", "promptId"])
def test_no_pairs_are_wanted_across_prompts(column):
    table, group, pairs = in_groups([2, 3, 6, 6] * 9)
    said = verdict(fit(table.assign(**{column: [f"p{k}" for k in group]}), pairs)._result)
    assert not said.warnings
    assert "each of the 36 prompts" in said.findings["Ranking"]


def test_pairs_are_wanted_within_a_prompt():
    table, group, pairs = in_groups([2, 3, 6, 6] * 9)
    model = fit(table.assign(question_id=[f"p{k // 2}" for k in group]), pairs)
    assert "groups that reply to the same prompt" in model._result.warnings[0]


@pytest.mark.parametrize(
    ("given", "unit"),
    [
        (lambda y: {"target": pd.Series(y, name="mark")}, "in 'mark'"),
        (lambda y: {"target": pd.DataFrame({"mark": y})}, "in 'mark'"),
        (lambda y: {"labels": pd.Series(y, name="mark")[:25].reindex(range(40))}, "in 'mark'"),
        (lambda y: {"target": pd.Series(y, name="value")}, "in the target's units"),
        (lambda y: {}, "percentile points"),
    ],
)
def test_an_error_has_its_unit(given, unit, tmp_path):
    y, _, pairs = essays(0)
    save(fit(None, pairs, **given(y)), tmp_path / "m")
    result = load(tmp_path / "m")._result
    assert f"off by about {verdict(result).figure.amount} {unit}" in terminal(result)
    label = plots.learning_curve(result, Figure().add_subplot()).get_ylabel()
    assert ("mark" in label) == ("mark" in unit)


def test_a_target_that_the_labels_moved_is_mentioned(linear_regressor):
    moved = verdict(with_summary(linear_regressor, target_shift=-0.25)).findings["Moved"]
    assert "follows the labels: it moves the target's mean down by 0.25" in moved
    assert "Moved" not in verdict(with_summary(linear_regressor, target_shift=None)).findings


def test_a_class_keeps_its_colour_in_every_plot():
    rng, classes = np.random.default_rng(0), np.arange(360) % 6
    X = pd.DataFrame(np.eye(6)[classes] + 0.2 * rng.standard_normal((360, 6))).add_prefix("x")
    pairs = Similarities.simulate(classes, 3_000, random_state=0)
    model = fit(X, pairs, PairClassifier, n_classes=6, penalty=0.1, n_folds=2)
    ax = plots.distribution(model, Figure().add_subplot())
    bars = zip(ax.get_yticklabels(), ax.patches, strict=True)
    colours, seen = {name.get_text(): to_hex(bar.get_facecolor()) for name, bar in bars}, set()
    for effect in model._result.diagnostics.effects[:4]:
        ax = plots.shape(model, effect.name, Figure().add_subplot())
        for name, line in zip(ax.get_legend().get_texts(), ax.lines, strict=True):
            assert to_hex(line.get_color()) == colours[name.get_text().strip()]
            seen.add(name.get_text())
    assert len(set(colours.values())) == 6 >= len(seen) > 4
