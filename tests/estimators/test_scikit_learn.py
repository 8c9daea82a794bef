import numpy as np
import pytest
from sklearn import config_context
from sklearn.base import clone, is_classifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import accuracy_score, r2_score
from sklearn.model_selection import (
    GridSearchCV,
    KFold,
    cross_val_score,
    cross_validate,
    train_test_split,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, column_or_1d

from pairlearn import (
    CIPSClassifier,
    Comparisons,
    PairClassifier,
    PairRegressor,
    RankMatchRegressor,
    RiskApproximationRegressor,
    Similarities,
    SLLCClassifier,
    TargetTransformRegressor,
)
from pairlearn._data.tables.frames import as_table
from pairlearn.model_selection import PairKFold
from tests.synthetic import make_linear

pytestmark = pytest.mark.usefixtures("few_rounds")

CHEAP = {"model": "linear", "n_folds": 0, "penalty": 0.1}
# SD is left out: the checks' classes are even, where it is undefined.
FROM_PAIRS = (
    PairRegressor,
    PairClassifier,
    RiskApproximationRegressor,
    TargetTransformRegressor,
    RankMatchRegressor,
    CIPSClassifier,
)


def checked_labels(estimator, X, y):
    if y is None:
        raise ValueError(
            f"{type(estimator).__name__} requires y to be passed, but the target y is None"
        )
    # The checks want an error where there is no column, though the defaults can do without.
    if not as_table(X, "X").width:
        check_array(X)
    return column_or_1d(check_array(y, ensure_2d=False, dtype=None), warn=True)


def from_labels(kind):
    """Return a subclass that simulates its pairs, and so can take scikit-learn's checks."""

    def fit(self, X, y):
        y, settings = checked_labels(self, X, y), self.get_params()
        if is_classifier(self):
            check_classification_targets(y)
            if kind is PairClassifier:
                settings["n_classes"] = len(set(y))
            elif len(set(y)) > 2:
                raise ValueError("Only binary classification is supported.")
            pairs = Similarities.simulate(y, 6 * len(y), random_state=0)
            fitted = kind(**settings).fit(X, pairs).name_classes(X, y)
        else:
            pairs = Comparisons.simulate(y.astype(float), 5 * len(y), random_state=0)
            fitted = kind(**settings | {"target": y}).fit(X, pairs)
        vars(self).update(vars(fitted) | self.get_params())
        return self

    def score(self, X, y):
        return (accuracy_score if is_classifier(self) else r2_score)(y, self.predict(X))

    name = f"{kind.__name__}FromLabels"
    # partial_fit is hidden, as each batch of labels would name the classes anew.
    methods = {"fit": fit, "score": score, "partial_fit": property(), "__module__": __name__}
    globals()[name] = type(name, (kind,), methods)  # So that pickle can find it.
    return globals()[name]


def departures(estimator):
    reasons = {}
    if not is_classifier(estimator):
        reasons["check_regressors_no_decision_function"] = "the score is part of the interface"
    return reasons


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::pairlearn.PairlearnWarning")
@parametrize_with_checks(
    [
        *(from_labels(kind)(random_state=0, **CHEAP) for kind in FROM_PAIRS[:2]),
        *(from_labels(kind)(random_state=0, penalty=0.01) for kind in FROM_PAIRS[2:]),
        SLLCClassifier(random_state=0, penalty=0.01),
    ],
    expected_failed_checks=departures,
)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.fixture(params=["regressor", "classifier"])
def task(request):
    X, y = make_linear(300, seed=0, noise=0.1)
    if request.param == "regressor":
        return (
            PairRegressor(y, n_folds=2, random_state=0),
            X,
            Comparisons.simulate(y, 1_500, random_state=0),
        )
    return (
        PairClassifier(n_folds=2, random_state=0),
        X,
        Similarities.simulate(y > 0.4, 1_500, random_state=0),
    )


@pytest.mark.parametrize("cv", [2, PairKFold(2)])
def test_cross_validation_splits_by_item(task, cv):
    model, X, pairs = task
    model.set_params(**CHEAP)
    scores = cross_val_score(model, X, pairs, cv=cv, error_score="raise")
    splits = cv.split(X, pairs) if cv != 2 else [(np.arange(150, 300), np.arange(150))]
    train, test = next(iter(splits))
    assert scores[0] == clone(model).fit(X[train], pairs[train]).score(X[test], pairs[test])
    assert scores.min() > 0.75


def test_a_search_over_a_pipeline(task):
    model, X, pairs = task
    X, X_test, pairs, test_pairs = train_test_split(X, pairs, random_state=0)
    pipeline = make_pipeline(StandardScaler(), model.set_params(**CHEAP))
    grid = {f"{pipeline.steps[-1][0]}__penalty": [0.1, 1.0]}
    search = GridSearchCV(pipeline, grid, cv=PairKFold(2), error_score="raise").fit(X, pairs)
    assert search.score(X_test, test_pairs) > 0.75


def test_a_seed_fixes_the_model_whatever_the_threads(task, capfd):
    model, X, pairs = task
    one, three = (
        clone(model).set_params(model="trees", n_jobs=n_jobs).fit(X[:120], pairs[:120])
        for n_jobs in (1, 3)
    )
    np.testing.assert_array_equal(one.decision_function(X), three.decision_function(X))
    assert capfd.readouterr() == ("", "")


def test_to_an_ordinary_estimator_pairs_are_no_labels(task):
    _, X, pairs = task
    array = np.asarray(pairs)
    assert (array.shape, array.dtype) == ((300,), object)
    for ordinary in (LinearRegression(), LogisticRegression()):
        with pytest.raises((TypeError, ValueError)):
            ordinary.fit(X, pairs)


@pytest.mark.filterwarnings("ignore::pairlearn.PairlearnWarning")
def test_a_dict_of_labels_follows_its_rows_into_the_folds():
    X, y = make_linear(120, seed=0)
    pairs, model = (
        Comparisons.simulate(y, 1_500, random_state=0),
        PairRegressor(y, random_state=0, **CHEAP),
    )
    by_row = {row: y[row] for row in range(0, 50, 2)}
    array = np.array([by_row.get(row, np.nan) for row in range(120)])
    search = GridSearchCV(model, {"penalty": [0.1]}, cv=KFold(2, shuffle=True, random_state=0))
    for estimator in (model, search):
        one, other = (
            cross_validate(
                estimator,
                X,
                pairs,
                cv=PairKFold(2),
                params={"labels": labels},
                return_estimator=True,
                error_score="raise",
            )
            for labels in (by_row, array)
        )
        for a, b in zip(one["estimator"], other["estimator"], strict=True):
            np.testing.assert_array_equal(a.predict(X), b.predict(X))
    X_train, _, train, _, y_train, _ = train_test_split(X, pairs, y, random_state=0)
    assert model.fit(X_train, train, {7: y_train[7]}).item_estimates_["estimate"][7] == y_train[7]


def test_a_pipeline_scores_with_metadata_routing_and_weights():
    X, y = make_linear(120, seed=0)
    pairs = Comparisons.simulate(y, 1_500, noise=0.5, random_state=0)
    alike = Similarities.simulate(y > 0, 1_500, random_state=0)
    with config_context(enable_metadata_routing=True):
        for model, answers in (
            (PairRegressor(**CHEAP), pairs),
            (PairClassifier(**CHEAP), alike),
        ):
            pipeline = make_pipeline(FunctionTransformer(), model).fit(X, answers)
            assert pipeline.score(X, answers) == model.score(X, answers)
            model.set_score_request(sample_weight=True)
            half = np.arange(120) < 60
            assert pipeline.score(X, answers, sample_weight=half) == model.score(
                X[half], answers[half]
            )
