import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from pairlearn import InputError, PairClassifier, PairlearnWarning, Similarities, save
from pairlearn._cli.main import main
from pairlearn._data.answers.labels import refuse_measurements, unified
from tests.synthetic import bands


def test_spellings_of_one_class_are_one():
    typed = [
        "Café au lait",
        "cafe\u0301 au\xa0lait",
        "Café au lait",
        "CAFÉ  AU LAIT ",
        "tea",
        "\uff54ea",
        "tea",
    ]
    with pytest.warns(PairlearnWarning, match="are one class"):
        assert unified(np.array(typed, object)).tolist() == ["Café au lait"] * 4 + ["tea"] * 3
    letters = np.array(list("abcdefgABC"))
    assert unified(letters).tolist() == letters.tolist()


@pytest.mark.slow
def test_a_fit_and_its_evaluation_take_them_for_one(people, tmp_path, monkeypatch):
    X, y = people
    pairs, names = Similarities.simulate(bands(y), 800, random_state=0), bands(y).astype(object)
    typed = np.where(np.arange(len(y)) % 7, names, [f" {name.upper()}" for name in names])
    model = PairClassifier(3, model="linear", random_state=0)
    with pytest.warns(PairlearnWarning, match="are one class"):
        model.fit(X, pairs, dict(enumerate(typed[:60])))
    assert model.classes_.tolist() == sorted(set(names))
    monkeypatch.chdir(tmp_path)
    save(model, "m")
    X.to_csv("items.csv")
    pd.DataFrame({"band": [name.upper() for name in names]}, X.index).to_csv("truth.csv")
    said = CliRunner().invoke(main, "evaluate m items.csv --truth truth.csv --json").stdout
    assert json.loads(said)["accuracy"] == pytest.approx(np.mean(model.predict(X) == names))


def test_measurements_are_not_taken_for_classes(people):
    X, y = people
    pairs = Similarities.simulate(bands(y), 800, random_state=0)
    with pytest.raises(InputError, match=r"400 different values.*n_classes"):
        PairClassifier("auto").fit(X, pairs, y)
    for names in (
        range(300),
        range(0, 400, 10),
        [f"{k}.5" for k in range(40)],
        [f"n{k}" for k in range(300)],
    ):
        with pytest.raises(InputError, match="look like measurements"):
            refuse_measurements(names, "labels", "n_classes")
    refuse_measurements(range(40), "labels", "n_classes")
