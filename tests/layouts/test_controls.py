import pickle

import numpy as np
import pandas as pd
import pytest

from pairlearn import Comparisons, InputError, PairlearnWarning, Similarities

IDS = ["x", "y", "z"]
LENGTHS = np.array([200, 400, 1_000])
ENDS = {"model_a": ["x", "y", "z"], "model_b": ["y", "z", "x"], "winner": ["y", "y", "z"]}
BESIDE = {"length_a": LENGTHS, "length_b": np.roll(LENGTHS, -1)}


def read(columns, control="length", **options):
    return Comparisons.from_frame(pd.DataFrame(columns), IDS, control=control, **options)


@pytest.mark.parametrize(
    ("columns", "options"),
    [
        (ENDS | BESIDE, {}),
        (ENDS | BESIDE, {"first": "model_b", "second": "model_a"}),
        (ENDS | BESIDE, {"reverse": True}),
        (ENDS | {"Left Length": LENGTHS, "Right Length": ["400", "1000", "200"]}, {}),
        ({"winner": ["y"], "loser": ["x"], "loser_length": [200], "winner_length": [400]}, {}),
        ({"task": [1, 1, 2, 2], "item": list("xyzx"), "chosen": [0, 1, 1, 0]}, {"long": True}),
        ({f"rank{k + 1}": [IDS[k]] for k in range(3)}, {"listed": True}),
        ({"left": IDS[:2], "right": IDS[1:], "j1": ["x", "z"], "j2": ["y", "y"]}, {"two": True}),
    ],
)
def test_a_length_follows_its_item_in_every_layout(columns, options):
    more = {
        "long": {"length": [200, 400, 1_000, 200]},
        "listed": {f"length_{k + 1}": [LENGTHS[k]] for k in range(3)},
        "two": {name: column[:2] for name, column in BESIDE.items()},
    }
    for kind in set(more) & set(options):
        columns, options = columns | more[kind], {}
    pairs = read(columns, **options)
    expected = np.log(LENGTHS[pairs.first] / LENGTHS[pairs.second])
    np.testing.assert_allclose(pairs.covariates["length"], expected, atol=1e-4)
    assert "controls: " in pairs.reading


def test_one_column_is_taken_as_it_is_and_the_side_needs_none():
    pairs = read(
        ENDS | {"home": ["yes", "no", "yes"], "gap": [-2.5, 0, 7]}, ["home", "gap", "side"]
    )
    found = {name: column.tolist() for name, column in pairs.covariates.items()}
    assert found == {"home": [1, 0, 1], "gap": [-2.5, 0, 7], "side": [1, 1, 1]}


def test_an_empty_reply_counts_as_a_tenth_of_the_other():
    pairs = read(ENDS | {"length_a": [0, 0, 5_000], "length_b": [900, 0, 1]})
    np.testing.assert_allclose(pairs.covariates["length"], np.log([0.1, 1, 10]))


def test_a_row_that_is_left_out_needs_no_length():
    gaps = {"winner": ["y", None, "z"], "length_a": [200, None, 1_000]}
    with pytest.warns(PairlearnWarning, match="left out"):
        pairs = read(ENDS | BESIDE | gaps, means={"": "skip"})
    np.testing.assert_allclose(pairs.covariates["length"], np.log([0.5, 5]), atol=1e-4)


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        (ENDS, "no column 'length', and no two such as 'length_a', 'length_b'"),
        (ENDS | BESIDE | {"length_b": [1, None, 2]}, "position 1, column 'length_b': .* missing"),
        (ENDS | BESIDE | {"length_b": [1, "long", 2]}, "'long' is not a number"),
        ({"winner": IDS, "loser": ENDS["model_b"]} | BESIDE, "can't be matched"),
        (ENDS | {"winner_length": LENGTHS, "loser_length": LENGTHS}, "can't be matched"),
        ({f"rank{k + 1}": [IDS[k]] for k in range(3)} | {"length": [3]}, "can't be matched"),
    ],
)
def test_a_control_that_cannot_be_read_is_refused(columns, message):
    with pytest.raises(InputError, match=message):
        read(columns)


def test_similarities_have_no_controls():
    frame = pd.DataFrame(ENDS | BESIDE).drop(columns="winner").assign(same=[1, 0, 1])
    with pytest.raises(InputError, match="only comparisons have controls"):
        Similarities.from_frame(frame, IDS, control="length")


def test_a_control_is_no_feature_of_a_frame_that_holds_the_items():
    frame = pd.DataFrame(ENDS | BESIDE | {"age_a": [1, 2, 3], "age_b": [2, 3, 1]})
    X, _, pairs = Comparisons.split_frame(frame, control="length")
    assert (list(X), list(pairs.covariates)) == (["age"], ["length"])


def test_covariates_stay_with_their_answers():
    def made(covariates):
        return Comparisons([0, 1, 2], [1, 2, 0], n_items=3, covariates=covariates)

    pairs = made({"a": [1, 2, 3], "b": [4, 5, 6]})
    both = Comparisons.concatenate([pairs, made(pd.DataFrame({"b": [0, 7, 0], "a": [0, 8, 0]}))])
    part = pickle.loads(pickle.dumps(both.flipped(0.3, 0)[[2, 1]]))
    assert {k: v.tolist() for k, v in part.covariates.items()} == {"a": [2, 8], "b": [5, 7]}
    assert made(None).covariates is None
    with pytest.raises(InputError, match="covariates 'a', 'b', and some none"):
        Comparisons.concatenate([pairs, made(None)])
    for bad, message in (({"a": [1]}, "needs 3"), ({"a": [1, np.nan, 2]}, "finite"), ([1], "dict")):
        with pytest.raises(InputError, match=message):
            made(bad)


def test_a_ratio_has_no_unit_and_numbers_under_zero_give_a_difference():
    cents, dollars = (read(ENDS | {k: v * unit for k, v in BESIDE.items()}) for unit in (1, 1e-6))
    np.testing.assert_allclose(dollars.covariates["length"], cents.covariates["length"])
    signed = read(ENDS | {name: column - 300 for name, column in BESIDE.items()})
    assert signed.covariates["length"].tolist() == [-200, -600, 800]
    with pytest.raises(InputError, match="a difference there and a ratio here"):
        Comparisons.concatenate([cents, signed])
