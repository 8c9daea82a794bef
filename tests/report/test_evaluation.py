import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import mean_absolute_error, r2_score

from pairlearn import Comparisons, InputError, PairlearnWarning, PairRegressor, describe, evaluate
from pairlearn._report.evaluation import in_words
from tests.reading import write
from tests.synthetic import bands


def test_values_in_any_form_give_scikit_learn_s_figures(linear_regressor, newcomers, tmp_path):
    X, y = (part[:200] for part in newcomers)
    predicted, known = linear_regressor.predict(X)[50:], np.where(np.arange(200) < 50, np.nan, y)
    figures = evaluate(linear_regressor, X, truth=known)
    assert figures["n_items"] == 150
    assert figures["mae"] == pytest.approx(mean_absolute_error(y[50:], predicted))
    assert figures["r2"] == pytest.approx(r2_score(y[50:], predicted))
    truth = pd.Series(y, X.index, name="pay")[50:]
    items, path = (write(tmp_path / k, t, index=True) for k, t in (("x", X), ("y", truth)))
    by_row = {row: y[row] for row in range(199, 49, -1)}
    for table, labels in ((X, by_row), (X, path), (items, path)):
        assert evaluate(linear_regressor, table, truth=labels) == pytest.approx(figures)


def test_pairs_and_classes(linear_regressor, linear_classifier, newcomers):
    X, y = (part[:200] for part in newcomers)
    pairs = Comparisons.simulate(y, 300, random_state=0)
    accuracy = linear_regressor.score(X, pairs)
    figures = evaluate(linear_regressor, X, pairs=pairs)
    assert figures == {"n_pairs": 300, "pair_accuracy": accuracy, "chance_accuracy": 0.5}
    truth = [None, "rich", *np.where(bands(y) == "low", "low", "higher")[2:]]
    with pytest.warns(PairlearnWarning, match="truth has classes that the model lacks: 'rich'"):
        figures = evaluate(linear_classifier, X, truth=truth)
    assert figures["accuracy"] == np.mean(linear_classifier.predict(X)[1:] == truth[1:])


def test_errors_have_their_unit():
    lines = in_words({"mse": 4.0, "rmse": 2.0, "r2": None}, "pay").splitlines()
    assert [line[36:] for line in lines] == ["4 in 'pay', squared", "2 in 'pay'", "undefined"]
    assert in_words({"mae": 2.0}, None).endswith("2 in the target's units")
    assert in_words({"error": 0.25}, None).endswith("25.0% of items in the wrong class")


def test_mistakes(linear_regressor, people):
    X, y = people
    for table, keywords, message in [
        (X, {}, "either pairs or truth"),
        (X, {"truth": y[:9]}, "truth has 9 entries, but X has 400 rows"),
        (X, {"truth": y * np.nan}, "truth is empty"),
        (X, {"truth": {400: 1.0}}, "the keys of truth"),
        (X, {"pairs": y}, "takes Comparisons"),
        (None, {"truth": y}, "X is None"),
    ]:
        with pytest.raises(InputError, match=message):
            evaluate(linear_regressor, table, **keywords)
    for function in (describe, lambda model: evaluate(model, X, truth=y)):
        with pytest.raises(InputError, match="not an unfitted PairRegressor"):
            function(PairRegressor())
