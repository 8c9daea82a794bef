"""The matrices of linear fits, and the scores that they turn into."""

import numpy as np
import pytest
from scipy import sparse

from pairlearn import Comparisons, PairRegressor
from pairlearn._score import bases
from pairlearn._score import design as design_module
from pairlearn._score.bases import Columns
from pairlearn._score.blend import blend_for
from pairlearn._score.boosting import Bins
from pairlearn._score.design import Design, Designs
from pairlearn._score.fit_data import Options
from pairlearn._score.probit import ProbitLoss
from pairlearn._score.ridge import fit_linear
from tests.score.cases import numeric, words
from tests.synthetic import make_counts, make_linear


@pytest.mark.parametrize("build", [Design.linear, Design.smooth])
@pytest.mark.parametrize(("n", "d"), [(200, 5), (10, 30)])
@pytest.mark.parametrize("limit", [None, ("WIDEST", 4), ("SAMPLE_ROWS", 8)])
def test_a_score_repeats_its_design(build, n, d, limit, monkeypatch):
    monkeypatch.setattr(bases, "_BLOCK_ROWS", 70)
    monkeypatch.setattr(bases, "_CACHE_CELLS", 500)
    monkeypatch.setattr(design_module, "_BLOCK_ROWS", 30)
    monkeypatch.setattr(design_module, "_SHARED_CELLS", 200)
    if limit:
        monkeypatch.setattr(design_module, *limit)
    columns, features = numeric(n, d)
    rng = np.random.default_rng(0)
    design = build(columns, features, rng)
    coefficients = rng.standard_normal((len(design.variances) + 1, 3))
    score, expected = design.as_score(coefficients), design.scores(coefficients)
    np.testing.assert_allclose(score(features), expected, atol=1e-4)
    mix = rng.standard_normal((3, 3))
    combined = score @ mix + score * 2
    np.testing.assert_allclose(combined(features), expected @ mix + 2 * expected, atol=1e-3)


def test_narrowing_a_sparse_design_changes_no_fit():
    features, columns = words(0), Columns(np.arange(3_000), *np.empty((3, 0), np.intp))
    loss = ProbitLoss(make_counts(200, 600, seed=0))

    def predicted(design):
        zero = np.zeros((len(design.variances) + 1, 1))
        fit = fit_linear(design, loss, 0.1, zero, tolerance=1e-5)
        return design.as_score(fit.coefficients)(sparse.vstack([features, words(1)]).tocsr())

    narrow, whole = Design.linear(columns, features, None), Design.exact(columns, features)
    assert narrow.matrix.shape[1] < len(np.unique(features.indices))
    np.testing.assert_allclose(predicted(narrow), predicted(whole), atol=2e-3)


def test_a_learners_form_of_the_rows_is_built_once():
    designs, calls = Designs(*numeric(5, 2), seed=0), []
    assert designs.shared(calls.append) is designs.shared(calls.append) is None
    assert len(calls) == 1


def test_a_second_blend_builds_no_design_again(monkeypatch, few_rounds):
    X, y = make_linear(60, seed=0)
    fit = PairRegressor(y, n_folds=2, random_state=0)._fit(
        X, Comparisons.simulate(y, 300, random_state=0), None
    )
    for owner, name in ((Design, "linear"), (Design, "smooth"), (Bins, "__post_init__")):
        monkeypatch.delattr(owner, name)
    options = Options("auto", None, 2, None, None, 0, lambda *_: None)
    again = blend_for(fit.data, fit.task, options, fit.data.counts)
    np.testing.assert_array_equal(again.held_out, fit.blend.held_out)
