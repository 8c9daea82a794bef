"""Reliability, marks and plans are as good as the docs say."""

import numpy as np
import pytest

from benchmarks import marking, plans
from benchmarks.common import repeat


def test_the_figures_of_published_studies(shared):
    misses = marking.of_studies(shared / "data/people/judging")[1].values()
    ssr, split_half, of_half, _, planned, _ = (miss.abs().median() for miss in misses)
    assert ssr < 0.02
    assert split_half < 0.03
    assert of_half < 0.05
    assert planned < 0.04


@pytest.mark.parametrize("design", [(150, 10, 1.5, "Random"), (100, 14, 1.5, "Adaptive")])
def test_the_reliability_is_the_true_one_on_average(design):
    found = repeat(marking.reliability, 20, *design)[["true", "reliability"]].mean()
    assert found["reliability"] == pytest.approx(found["true"], abs=0.05)


def test_marks_hold_and_find_a_cohorts_gain():
    found = repeat(marking.marks, 100, {"gain": 5}).mean()
    assert 0.92 < found["hold"] < 0.99
    assert found["miss"] < 0.1
    assert found["stated"] == pytest.approx(found["right"], abs=0.05)


@pytest.mark.parametrize("chosen", ["middle", "median"])
def test_marks_hold_with_five_anchors_from_the_middle(chosen):
    assert repeat(marking.marks, 100, {"n_anchors": 5, "chosen": chosen})["hold"].mean() > 0.9


@pytest.mark.parametrize(
    "design", [(300, 1_500, 0, 0.75, 1, 0.5, 3), (500, 2_500, 50, 0.8, 0.8, 0.4, 2)]
)
def test_a_plan_foretells_the_fit_and_the_analysis(design):
    found, planned = repeat(plans.realised, 10, design).mean(), plans.foretold(design)
    assert np.concatenate([planned[k] for k in found.index]) == pytest.approx(found, rel=0.15)
