"""Labels for record linkage."""

import json
from pathlib import Path

import numpy as np
import pytest

from tests.reading import read, refusal, tally, write

ONE, OTHER = np.divmod(np.arange(16), 4)
SAME = (ONE + 1) % 4 == OTHER


def linked(left, right):
    return tally(
        ((f"{left}:{a}", f"{right}:{b}", y) for a, b, y in zip(ONE, OTHER, SAME, strict=True)), True
    )


def test_each_table_numbers_its_own_records(fruit):
    sides = {
        "source_dataset_l": "old",
        "unique_id_l": ONE,
        "source_dataset_r": "new",
        "unique_id_r": OTHER,
    }
    write("p.csv", sides | {"clerical_match_score": 1.0 * SAME})
    write(
        "both.csv",
        {"source_dataset": ["old"] * 4 + ["new"] * 4, "unique_id": [*range(4)] * 2, "x": range(8)},
    )
    assert read("p.csv").answers() == read("both.csv p.csv").answers() == linked("old", "new")
    assert list(read("both.csv p.csv").items.features.columns) == ["x"]
    write("p.csv", {"ltable_id": ONE, "rtable_id": OTHER, "label": 1 * SAME})
    assert read("p.csv --means 1=same").answers() == linked("ltable", "rtable")
    refusal(write("p.csv", {"id_l": ONE, "id_r": OTHER, "same": SAME}), "from two tables")


@pytest.mark.parametrize("indent", [None, 2])
def test_dedupes_training_file(fruit, indent):
    def record(k, street):
        return {
            "name": f"Shop {k}",
            "street": street,
            "tags": {"__class__": "frozenset", "__value__": ["a", "b"]},
        }

    pairs = {
        "distinct": [[record(k, "High St"), record(k + 1, None)] for k in range(3)],
        "match": [
            {"__class__": "tuple", "__value__": [record(0, "High St"), record(0, "High Street")]}
        ],
        "uncertain": [[record(7, None), record(8, None)]],
    }
    Path("p.json").write_text(json.dumps(pairs, indent=indent))
    found = read("p.json")
    names = found.items.features.text("name")
    assert names[found.pairs.second].to_list() == ["Shop 1", "Shop 2", "Shop 3", "Shop 0"]
    assert found.pairs.same.tolist() == [0, 0, 0, 1]
    assert (len(names), set(found.items.features.text("tags"))) == (7, {"a b"})
    assert "left out 1 pair under 'uncertain'" in found.said
    Path("p.json").write_text(json.dumps({"match": [[record(0, None)]]}))
    refusal("p.json", "entry 1 of 'match' is not two records")
