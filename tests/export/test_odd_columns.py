"""A graph reads odd cells as `predict` does, or refuses them."""

import datetime as dt
import unicodedata
import warnings

import numpy as np
import onnxruntime
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pairlearn import Comparisons, PairlearnWarning, PairRegressor
from pairlearn._data.tables.cells import level_positions, tidy_text
from pairlearn._data.tables.notation import ORDERS, read_numbers
from pairlearn._export import cells, graph
from tests.export.serving import assert_same


def function_of(build, dtype=object):
    """Return what a graph makes of a list of cells."""
    nodes = graph.Graph()
    nodes.output("y", build(nodes.input("x", dtype, 1, "")), "", 1)
    session = onnxruntime.InferenceSession(nodes.model("", {}).SerializeToString())
    return lambda given: session.run(None, {"x": np.array(given, dtype)[:, None]})[0][:, 0]


@pytest.fixture(scope="module")
def seconds():
    return {
        order: function_of(lambda text, order=order: cells.as_seconds(text, "day", order))
        for order in (None, *ORDERS)
    }


ZONES = st.integers(-14 * 4, 14 * 4).map(lambda k: dt.timezone(dt.timedelta(minutes=15 * k)))
MOMENTS = st.datetimes(
    dt.datetime(1001, 1, 1), dt.datetime(9998, 1, 1), timezones=st.none() | ZONES
)
FORMS = ["%Y-%m-%d", "%Y/%m/%d %H:%M", "%Y-%m-%dT%H:%M:%S%z", " %d.%m.%Y ", "%d.%m.%y %H:%M:%SZ"]


@given(st.lists(MOMENTS, min_size=1, max_size=5))
def test_python_agrees_on_the_seconds_of_a_date(seconds, moments):
    expected = [(at if at.tzinfo else at.replace(tzinfo=dt.UTC)).timestamp() for at in moments]
    for spell in (str, dt.datetime.isoformat):
        np.testing.assert_allclose(seconds[None]([*map(spell, moments)]), expected, 0, 1e-4)


@given(MOMENTS, st.sampled_from(ORDERS))
@settings(max_examples=15)
def test_dates_are_read_as_a_table_reads_them(seconds, moment, order):
    ordered = ["%d/%m/%Y", "%d-%m-%y"] if order == "day-first" else ["%m/%d/%Y", "%m-%d-%y"]
    texts = [*(moment.strftime(form) for form in FORMS + ordered), "", "NaT", "n/a"]
    expected = read_numbers(tidy_text(pl.Series(texts)), lambda ways, cell: order).values
    assert np.isfinite(expected[:-3]).all()
    np.testing.assert_allclose(seconds[order](texts), expected, 0, 1e-4)


@pytest.mark.parametrize(
    "text",
    [
        "2023-02-29",
        "2024-13-01",
        "2024-01-00",
        "01/02/2024",
        "5 March 2024",
        "17",
        "2024-01-01T25:00",
    ],
)
def test_a_date_that_is_unclear_or_impossible_is_refused_by_its_column(seconds, text):
    with pytest.raises(Exception, match="The column 'day' must hold dates"):
        seconds[None](["2024-02-29", text])


def test_numbers_as_text():
    numbers = function_of(lambda text: cells.as_numbers(text, "3"))
    texts = ["1", " -2.5 ", "1e3", ".5", "True", "FALSE", "", "nan", "None"]
    np.testing.assert_array_equal(numbers(texts), [1, -2.5, 1_000, 0.5, 1, 0, *[np.nan] * 3])
    with pytest.raises(Exception, match="The column '3' must hold numbers"):
        numbers(["12 kg"])


WORDS = st.text("ab é東Å/'.-0", min_size=1, max_size=4).map(str.strip).filter(bool)
CODES = st.from_regex(r"-?0{0,2}[1-9][0-9]?([.,]00?)?|0{1,2}", fullmatch=True)


@given(st.lists(WORDS | CODES, min_size=1, max_size=6, unique=True), st.lists(WORDS | CODES))
def test_levels_are_found_as_a_table_finds_them(levels, others):
    spelled = ([f" {x}  ", unicodedata.normalize("NFD", x), f"0{x}", f"{x}.0"] for x in levels)
    texts = [*levels, *others, *(text for texts in spelled for text in texts), "", " "]
    expected = level_positions(tidy_text(pl.Series(texts)), levels)
    np.testing.assert_array_equal(
        function_of(lambda x: cells.as_levels(x, levels))(texts), expected
    )


@given(st.lists(st.integers(-5, 5), min_size=1, max_size=20))
@settings(max_examples=15)
def test_searching_and_interpolating_are_numpys(steps):
    knots, x = np.sort(steps).astype(float), np.linspace(-6, 6, 49)
    for side in ("left", "right"):
        places = function_of(lambda x, side=side: graph.searchsorted(knots, x, side), float)(x)
        np.testing.assert_array_equal(places, np.searchsorted(knots, x, side))
    values = np.cumsum(np.abs(steps), dtype=float)
    curve = function_of(lambda x: graph.interp(x, knots, values), float)
    np.testing.assert_allclose(curve(x), np.interp(x, knots, values), atol=1e-12)


def odd_column(kind, rng, n):
    z = rng.standard_normal(n)
    return {
        "tiny": lambda: 1e-200 * z,
        "vast": lambda: 1e200 * z,
        "offset": lambda: 1e12 + z,
        "wild": lambda: rng.standard_cauchy(n) ** 3,
        "single": lambda: z.astype(np.float32),
        "constant": lambda: np.ones(n),
        "rare": lambda: 1 * (np.arange(n) % 60 == 0),
        "flag": lambda: z > 0,
        "nullable": lambda: pd.array(rng.integers(9, size=n), "Int64"),
        "codes": lambda: pd.Categorical(rng.integers(4, size=n)),
        "names": lambda: rng.choice(["NA", "None", "Zürich", " a b ", "<i>", "007"], n),
        "many": lambda: [f"k{k}" for k in rng.integers(n // 3, size=n)],
        "day": lambda: pd.Timestamp("1969-12-01") + pd.to_timedelta(rng.integers(99, size=n), "D"),
        "moment": lambda: pd.Timestamp("2024-02-28", tz="-03:30") + pd.to_timedelta(z, "D"),
    }[kind]()


KINDS = "tiny vast offset wild single constant rare flag nullable codes names many day moment"


@given(
    st.lists(st.sampled_from(KINDS.split()), min_size=2, max_size=6),
    st.booleans(),
    st.integers(0, 99),
)
@settings(max_examples=12)
def test_a_model_of_odd_columns_is_exported(tmp_path_factory, kinds, fitted_with_gaps, draw):
    rng, names = np.random.default_rng(draw), ["/1 x", "größe", "a b", "X", "0", "x.y"]
    X = pd.DataFrame(
        {name: odd_column(kind, rng, 240) for name, kind in zip(names, kinds, strict=False)}
    )
    X["plain"] = y = rng.standard_normal(240)
    with_gaps = X.apply(lambda column: column.mask(rng.random(240) < 0.1))
    model = PairRegressor(y, model="linear", penalty=0.01, n_folds=0, random_state=0)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", PairlearnWarning)
        pairs = Comparisons.simulate(y[:120], 200, noise=1, random_state=0)
        model.fit((with_gaps if fitted_with_gaps else X)[:120], pairs)
        assert_same(model, with_gaps, tmp_path_factory.mktemp("odd") / "my.onnx")
