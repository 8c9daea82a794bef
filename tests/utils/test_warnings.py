import ast
from pathlib import Path

import pandas as pd
import pytest

import pairlearn
from pairlearn import Comparisons, PairlearnWarning, PairRegressor, report
from pairlearn._utils.warnings import Private, collecting, holding, recording, warn
from tests.synthetic import make_linear


def new_levels(column, cell):
    with collecting() as collected:
        warn("new_levels", "{column}: {cell}.", column=column, cell=Private.cell(cell))
    return collected


def test_the_blocks_warnings_are_told_once_for_each_code_and_column():
    blocks = new_levels("a", "p") + new_levels("b", "q") + new_levels("a", "r")
    with pytest.warns(PairlearnWarning) as told:
        (blocks + new_levels("b", "q")).issue()
    assert [str(each.message) for each in told] == [
        "a: 'p'. Later rows have more like it.",
        "b: 'q'.",
    ]


@pytest.mark.parametrize("folder", ["/home/my files/", "C:\\Users\\me\\", ""])
def test_what_is_private_is_shown_but_not_saved(folder):
    values = {"where": Private.file(f"{folder}p.csv", "row 7"), "cell": Private.cell("O'Neil {0}")}
    with recording() as saved:
        for _ in range(2):
            with pytest.warns(PairlearnWarning) as told:
                warn("example", "{where}, column {column}: {cell}", column="'{age}'", **values)
    assert str(told[0].message) == f"{folder}p.csv, row 7, column '{{age}}': \"O'Neil {{0}}\""
    assert saved == ["p.csv, column '{age}': '…'"]


def test_a_model_keeps_no_cell_or_row_of_a_warning():
    X, y = make_linear(100, seed=0)
    rooms = ["2", "3", "4"] * 33 + ["Secret"]
    frame = pd.DataFrame({"size": X[:, 0], "rooms": rooms})
    with pytest.warns(PairlearnWarning, match="position 99, column 'rooms': 'Secret'"):
        model = PairRegressor(model="linear").fit(
            frame, Comparisons.simulate(y, 500, random_state=0)
        )
    page = report(model)
    assert "X, column &#39;rooms&#39;: &#39;…&#39; is not a number" in page
    assert "Secret" not in page


def called_name(call):
    return getattr(call.func, "attr", getattr(call.func, "id", ""))


def test_no_warning_writes_a_cell_or_a_place_into_its_text():
    """Those must be values, or they would be saved, and their braces read as a template."""
    calls = [
        (path.name, node)
        for path in Path(pairlearn.__file__).parent.rglob("*.py")
        if "warn(" in (source := path.read_text("utf-8"))
        for node in ast.walk(ast.parse(source))
        if isinstance(node, ast.Call) and called_name(node).endswith("warn")
    ]
    assert len(calls) > 50
    for name, call in calls:
        parts = [each for each in ast.walk(call.args[1]) if isinstance(each, ast.FormattedValue)]
        assert not (parts and call.keywords), name
        for part in map(ast.unparse, parts):
            assert not any(word in part for word in ("quote", "source", "place", "path")), name


def test_a_held_warning_points_at_the_callers_line():
    with pytest.warns(PairlearnWarning) as told, holding():
        warn("late", "It comes at the end.")
    assert told[0].filename == __file__
