"""Formulas on columns with empty cells, and transforms of the outcome, against statsmodels."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from formulaic import model_matrix

from pairlearn import InputError, PairlearnWarning
from pairlearn._data.answers.labels import KnownLabels
from pairlearn._findings.regression import Regression, terms_of
from pairlearn._findings.survey import Survey

N, N_EMPTY = 200, 30
RNG = np.random.default_rng(0)
WHOLE = pd.DataFrame(
    {
        "age": RNG.uniform(20, 60, N),
        "size": RNG.integers(1, 6, N),
        "region": pd.Categorical(["gone"] * 5 + [*RNG.choice([*"xyz"], N - 5)]),
    }
).assign(**{"my age": lambda f: f["age"], "a.b": lambda f: f["age"], "town": ["p", "q"] * (N // 2)})
VALUES = 100 + 3 * WHOLE["age"].to_numpy() + RNG.normal(0, 20, N)
FIRST = WHOLE.index < N_EMPTY
GAPPY = WHOLE.assign(
    **{name: WHOLE[name].mask(FIRST) for name in ("age", "my age", "a.b")},
    town=WHOLE["town"].mask(FIRST, " "),
    count=WHOLE["size"].astype("Int64").mask(FIRST),
)


def regress(formula, frame=GAPPY, weights=1.0):
    """With every draw the truth, the result is that of plain least squares."""
    model = Regression.of(formula, Survey(frame, weights * np.ones(N), None))
    pooled = model.from_draws(np.column_stack([VALUES] * 3))
    return np.array([pooled.estimates, np.sqrt(pooled.variances)])


def expected(formula, frame):
    outcome, terms = model_matrix(formula, frame.assign(value=VALUES[frame.index]))
    fitted = sm.OLS(np.asarray(outcome, float), np.asarray(terms, float)).fit(cov_type="HC1")
    return pytest.approx(np.array([fitted.params, fitted.bse]), abs=1e-8)


@pytest.mark.parametrize(
    "formula",
    [
        "value ~ I(age > 40)",
        "value ~ C(age > 40):size",
        "value ~ np.where(`my age` > 40, 1, 0)",
        "value ~ I(Q('a.b') > 40)",
        "value ~ age.between(30, 40)",
        "value ~ I(town == 'p')",
        "value ~ I(1 * (count > 2))",
        "value ~ age + region",
        "value ~ scale(age) + center(size)",
        "value ~ standardize(log(age))",
        "value ~ poly(age, 2)",
        "value ~ bs(age, df=4)",
        "I(value / age) ~ size",
        "scale(value) ~ scale(age)",
        "center(log(value)) ~ age",
        "I(1 * (value > value.median())) ~ age",
    ],
)
def test_a_formula_sees_only_the_rows_that_have_its_columns(formula):
    with pytest.warns(PairlearnWarning, match=f"leaves out {N_EMPTY} rows"):
        estimates = regress(formula)
    assert estimates == expected(formula, GAPPY[~FIRST].astype({"region": object, "count": int}))


@pytest.mark.parametrize(
    "formula",
    ["value ~ age.fillna(0) + age.isna()", "value ~ np.where(np.isnan(age), 0, age)", "value ~ 1"],
)
def test_a_formula_that_provides_for_empty_cells_keeps_their_rows(formula):
    assert regress(formula) == expected(formula, GAPPY)


def test_rows_with_no_weight_do_not_move_a_transform():
    formula = "scale(value) ~ scale(age)"
    assert regress(formula, WHOLE, 1.0 * ~FIRST) == expected(formula, WHOLE[~FIRST])


def test_the_terms_of_the_draws_set_empty_cells_apart():
    columns = terms_of("I(age > 40)", Survey(GAPPY, np.ones(N), None)).columns
    assert len(np.unique(columns, axis=0)) == 3


def test_with_labels_a_scaled_outcome_gives_the_same_slope_in_its_own_unit():
    rng, survey = np.random.default_rng(1), Survey(WHOLE, np.ones(N), None)
    noisy = VALUES[:, None] + rng.normal(0, 15, (N, 8))
    predictions = np.sort(VALUES)[noisy.argsort(axis=0).argsort(axis=0)]
    known = KnownLabels(np.arange(0, N, 2), VALUES[::2])
    plain, scaled = (
        Regression.of(f"{outcome} ~ age", survey).from_labels(known, predictions)
        for outcome in ("value", "scale(value)")
    )
    assert scaled.estimates[1] == pytest.approx(plain.estimates[1] / VALUES.std(), rel=0.04)
    assert scaled.variances[1] == pytest.approx(plain.variances[1] / VALUES.var(), rel=0.08)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("value ~ scale(value)", "before the ~ alone"),
        ("value ~ lag(size) + age", "neighbouring rows"),
        ("value ~ nothing", "No row has"),
    ],
)
def test_refusals(formula, message):
    with pytest.raises(InputError, match=message):
        regress(formula, GAPPY.assign(nothing=np.nan))
