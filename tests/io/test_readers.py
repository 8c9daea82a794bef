"""Files read from Python give what they give the command."""

import gzip
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from click.testing import CliRunner
from sklearn.model_selection import cross_val_score

from pairlearn import (
    Comparisons,
    InputError,
    PairClassifier,
    PairlearnWarning,
    PairRegressor,
    RiskApproximationRegressor,
    Similarities,
    Winners,
    ask,
    audit,
    describe,
    load,
    read_items,
    read_labels,
    read_pairs,
    read_target,
    suggest,
)
from pairlearn._cli.main import main
from pairlearn._io import parts
from pairlearn.model_selection import PairKFold
from tests.io.forms import workbook
from tests.reading import write
from tests.studies import write_study
from tests.synthetic import make_people

QUICK = {"model": "linear", "random_state": 0}
PEOPLE, SALARY = make_people(80, seed=0)
IDS = PEOPLE.index
ORDER = Comparisons.simulate(SALARY, 400, random_state=0)
ANSWERS = pd.DataFrame(
    {"first": IDS[ORDER.first], "second": IDS[ORDER.second], "outcome": ORDER.outcome}
)
FILES = {
    "people.csv": PEOPLE.round(2).to_csv(sep=";", decimal=","),
    "pairs.csv": ANSWERS.to_csv(index=False),
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in FILES.items():
        Path(name).write_text(text, "utf-8", newline="")


def fitted_by_command(line):
    result = CliRunner().invoke(main, f"fit {line} -o m", catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return load("m"), result.stderr


def test_a_regressor_is_the_command_s_and_so_is_its_summary():
    write("ann.csv", ANSWERS[:150])
    Path("bo.gz").write_bytes(gzip.compress(ANSWERS[150:].to_csv(index=False).encode()))
    write("labels.csv", {"id": IDS[:30], "pay": SALARY[:30].round()})
    write("target.csv", {"value": SALARY.round()})
    expected, said = fitted_by_command(
        "people.csv ann.csv bo.gz --target target.csv --labels labels.csv --model linear"
    )
    X = read_items("people.csv")
    pairs, labels = read_pairs("ann.csv", Path("bo.gz"), ids=X), read_labels("labels.csv", X)
    model = PairRegressor(read_target("target.csv"), **QUICK).fit(X, pairs, labels)
    assert model.feature_names_in_.tolist() == ["age", "hours", "city"]
    np.testing.assert_array_equal(model.predict_interval(X), expected.predict_interval(X))
    assert describe(model) in said
    assert "in 'pay'" in describe(model)


@pytest.mark.slow
def test_a_stata_file_s_value_labels_are_features_and_name_the_classes():
    pytest.importorskip("pyreadstat")
    rich = np.median(SALARY) < SALARY
    cities = {1: "NA", 2: "Oslo", 3: "Zürich", 99: "Don't know"}
    codes = PEOPLE["city"].map({name: code for code, name in cities.items()})
    table = PEOPLE.assign(city=codes.mask(np.arange(80) == 5, 99)).reset_index()
    table.to_stata("people.dta", write_index=False, value_labels={"city": cities}, version=118)
    bands = pd.DataFrame({"id": IDS[:12], "band": 1 + rich[:12]})
    bands.to_stata("labels.dta", write_index=False, value_labels={"band": {1: "low", 2: "top"}})
    alike = Similarities.simulate(rich, 400, random_state=0)
    write("alike.csv", {"first": IDS[alike.first], "second": IDS[alike.second], "same": alike.same})
    expected, _ = fitted_by_command("people.dta alike.csv --labels labels.dta --model linear")
    with pytest.warns(PairlearnWarning, match="Don't know"):
        X = read_items("people.dta")
    labels = read_labels("labels.dta", X)
    assert (X["city"][5], labels[0]) == (None, "top" if rich[0] else "low")
    assert labels._read_as(True) == dict(enumerate(1 + rich[:12]))
    model = PairClassifier(**QUICK).fit(X, read_pairs("alike.csv", ids=X), labels)
    assert model.classes_.tolist() == ["low", "top"]
    np.testing.assert_array_equal(model.predict_proba(X), expected.predict_proba(X))


def test_groups_weights_and_controls_are_the_command_s():
    PEOPLE.assign(w=1 + (PEOPLE["age"] > 40), size=np.arange(80) % 7 + 1).to_csv("people.csv")
    write("target.csv", {"city": PEOPLE["city"], "value": SALARY})
    options = "--target target.csv --target-by city --row-weight w --control size --model linear"
    expected, _ = fitted_by_command(f"people.csv pairs.csv {options}")
    X, targets = read_items("people.csv"), read_target("target.csv", target_by="city")
    pairs = read_pairs("pairs.csv", ids=X, control="size")
    model = PairRegressor(targets, target_by="city", **QUICK).fit(X, pairs, sample_weight="w")
    np.testing.assert_array_equal(model.predict(X), expected.predict(X))


@pytest.mark.parametrize(
    "ids",
    [
        list(IDS),
        IDS,
        IDS.to_series(),
        IDS.to_numpy(),
        pl.Series(list(IDS)),
        PEOPLE,
        PEOPLE.reset_index(),
        pl.DataFrame({"person_id": list(IDS)}),
        "people.csv",
    ],
    ids=lambda ids: type(ids).__name__,
)
def test_ids_in_any_form(ids):
    pairs = read_pairs("pairs.csv", ids=ids)
    assert (pairs.n_items, pairs.first.tolist()) == (80, ORDER.first.tolist())
    assert read_labels(write("l.csv", {"id": IDS[[7, 3]], "y": [1.5, 2]}), ids) == {7: 1.5, 3: 2}


def test_without_ids_the_pairs_hold_their_items_and_any_features():
    ages = PEOPLE["age"].round(2)
    write(
        "p.csv",
        ANSWERS.assign(age_a=ages.to_numpy()[ORDER.first], age_b=ages.to_numpy()[ORDER.second]),
    )
    pairs = pickle.loads(pickle.dumps(read_pairs("p.csv")))
    assert np.take(pairs.ids, pairs.first).tolist() == ANSWERS["first"].tolist()
    assert pairs.items["age"].tolist() == ages[pairs.ids].tolist()
    assert pairs[5:20].ids == pairs.ids[5:20]
    assert read_labels(write("l.csv", {"id": pairs.ids[3:4], "y": [2]}), pairs) == {3: 2}
    expected, _ = fitted_by_command("p.csv --method ra")
    model = RiskApproximationRegressor(random_state=0).fit(pairs.items, pairs)
    np.testing.assert_array_equal(model.predict(PEOPLE), expected.predict(PEOPLE))


def test_a_study_and_one_side_alone():
    write_study(Path("s.db"), 60, n_items=12)
    ids = [f"t{k}" for k in range(12)]
    both = read_pairs(["s.db", write("more.csv", {"winner": ["t1"], "loser": ["t0"]})], ids=ids)
    assert (both.n_pairs, both.judge[-1]) == (61, "more")
    assert sorted(read_pairs("s.db").ids) == sorted(ids)
    assert read_pairs(Path().glob("*.db"), ids=ids).n_pairs == 60
    winners = read_pairs(write("w.csv", {"winner": ["t3", "t1"]}), ids=ids)
    assert (type(winners), winners.rows.tolist()) == (Winners, [3, 1])


def test_the_keywords_of_a_layout():
    table = ANSWERS.set_axis(["p", "q", "label"], axis=1).assign(round=np.arange(400) % 2)
    write("odd.csv", table)
    keywords = {"first": "p", "column": {"second": "q"}, "means": {1: "second"}}
    pairs = read_pairs("odd.csv", ids=IDS, where={"round": 1}, reverse=True, **keywords)
    assert pairs.outcome.tolist() == ORDER.outcome[1::2].tolist()


def test_the_keywords_of_a_dialect():
    Path("t.csv").write_bytes("Who;x;day;zip;junk\nÖ;1.250;01/02/2024;7;a\n".encode("cp850"))
    columns = {"id": "who", "ignore": "junk", "categorical": ["zip"]}
    X = read_items("t.csv", decimal="comma", dates="day-first", encoding="cp850", **columns)
    assert list(X) == [{"Who": "Ö", "x": 1250, "day": pd.Timestamp("2024-02-01"), "zip": "7"}]


@pytest.mark.slow
def test_the_sheet_of_a_workbook():
    Path("t.xlsx").write_bytes(workbook(A=[["id", "x"], ["a", "1"]], B=[["id", "x"], ["b", "2"]]))
    assert read_items("t.xlsx", sheet="B").ids == ["b"]
    with pytest.raises(InputError, match="sheet='NAME'"):
        read_items("t.xlsx")


def test_codes_for_no_answer():
    ages = [*range(20, 50), 999]
    write("t.csv", {"id": IDS[:31], "age": ages})
    with pytest.raises(InputError, match=r"missing=\[999\]\. .* missing='none'"):
        read_labels("t.csv", IDS)
    assert read_labels("t.csv", IDS, missing="none")[30] == 999
    with pytest.warns(PairlearnWarning, match="left out 1 row"):
        assert read_target(write("t.csv", {"age": ages}), missing=999).ppf(1) == 49


def test_classes_keep_their_spelling():
    labels = read_labels(write("l.csv", {"id": IDS[:2], "code": ["01", "02"]}), IDS)
    assert labels == {0: 1, 1: 2}
    assert pickle.loads(pickle.dumps(labels))._read_as(False) == {0: "01", 1: "02"}


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: read_items("people.csv", decimals=","), "no keyword 'decimals'. Did you mean"),
        (lambda: read_pairs("pairs.csv", winer="x"), "Did you mean 'winner'"),
        (lambda: read_target("people.csv", reverse=True), "read_target has no keyword"),
        (lambda: read_items("people.csv", decimal="dot"), "decimal must be one of"),
        (lambda: read_items("people.csv", id="name"), "name it with id="),
        (lambda: read_items("people.csv", ignore=["agee"]), "Correct ignore="),
        (lambda: read_items(PEOPLE), "not a DataFrame"),
        (lambda: read_items("absent.csv"), "can't be read"),
        (lambda: read_pairs(), "needs the path"),
        (lambda: read_pairs("pairs.csv", ids=IDS, ignore="age"), "Give it to read_items"),
        (lambda: read_pairs("pairs.csv", ids=IDS[:9]), "is unknown"),
        (lambda: read_pairs("pairs.csv", "pairs.csv"), "given twice"),
        (lambda: read_pairs(write("p", {"a": [1], "b": [2], "label": [1]})), r"means=\{'1'"),
        (lambda: read_target("people.csv"), "value='NAME'"),
        (lambda: read_target("people.csv", missing="x"), "missing is 'x'"),
        (lambda: read_labels("people.csv", IDS), "label='NAME'"),
    ],
)
def test_a_mistake_is_told_in_keywords(call, message):
    with pytest.raises(InputError, match=message) as error:
        call()
    assert "--" not in str(error.value)


def test_the_items_as_frames_and_by_rows():
    X, expected = read_items("people.csv"), PEOPLE.round(2)
    assert (len(X), X.shape, X.columns, "age" in X) == (80, (80, 4), ["id", *PEOPLE], True)
    pd.testing.assert_frame_equal(pd.DataFrame(X), expected.reset_index(), check_dtype=False)
    pd.testing.assert_frame_equal(X.to_pandas(), expected, check_dtype=False)
    assert pl.DataFrame(X).equals(X.to_polars())
    assert X[X["age"] > 60].ids == list(IDS[expected["age"] > 60])
    assert (X[["city"]].columns, X[[3, 1]].ids, X[0]["id"]) == (
        ["id", "city"],
        list(IDS[[3, 1]]),
        IDS[0],
    )
    assert list(pickle.loads(pickle.dumps(X[:9]))) == list(X)[:9]
    assert "[80 rows]" in repr(X)
    assert X.head(2).index.tolist() == list(IDS[:2])
    with pytest.raises(KeyError, match="no column 'agee'"):
        X["agee"]


def test_the_rest_of_the_library_takes_the_items():
    X, model = read_items("people.csv"), RiskApproximationRegressor(SALARY, random_state=0)
    pairs = Comparisons.from_frame(ANSWERS, X)
    scores = [cross_val_score(model, x, pairs, cv=PairKFold(2)) for x in (X, X.to_pandas())]
    np.testing.assert_array_equal(*scores)
    older = ask(X, lambda one, other: one["age"] > other["age"], 9, show="age")
    assert (X["age"][older.first] > X["age"][older.second]).tolist() == older.outcome.tolist()
    assert suggest(X, 5, asked=pairs, within="city").n_items == 80
    bare = read_pairs("pairs.csv")
    assert audit(bare.items, bare, random_state=0).with_answers > 0.5


def test_rows_with_no_ids_are_numbered():
    with pytest.warns(PairlearnWarning, match="numbered from 1. id= names one"):
        X = read_items(write("new.csv", PEOPLE[:3]))
    assert (X.ids, X.columns) == (["1", "2", "3"], ["id", *PEOPLE])


def test_a_large_file_and_a_folder_are_read_whole(monkeypatch):
    expected = read_items("people.csv").to_polars()
    write("in/1.csv", PEOPLE.round(2)[:50], index=True)
    write("in/2.csv", PEOPLE.round(2)[50:], index=True)
    monkeypatch.setattr(parts, "PART_BYTES", 256)
    for path in ("people.csv", "in"):
        assert read_items(path).to_polars().equals(expected)


def test_photos_are_found_from_the_file_s_own_folder(tmp_path):
    write("study/items.csv", {"id": ["a", "b"], "image": ["photos/a.png", "photos/b.png"]})
    (photos := tmp_path / "study/photos").mkdir()
    paths = [str(photos / name) for name in ("a.png", "b.png")]
    for path in paths:
        Path(path).touch()
    assert read_items("study/items.csv")["image"].tolist() == paths
    assert read_items(photos)["photo"].tolist() == paths
    assert read_items(photos, photo_column="image").columns == ["id", "image"]
    assert read_items(write("x.csv", {"id": ["c.png", "d.png"], "x": [1, 2]})).columns == [
        "id",
        "x",
    ]
