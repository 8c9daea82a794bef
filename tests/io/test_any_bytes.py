"""Whatever the bytes, a reader gives a result or an InputError."""

import json
import re
import zipfile
from collections import Counter
from contextlib import suppress
from functools import reduce
from hashlib import sha256
from operator import getitem
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from pairlearn import InputError, load
from pairlearn._data.encoders.encoder import Encoder
from pairlearn._io.files import Inputs
from pairlearn._report.summary import describe
from tests.io import forms
from tests.io.forms import EFFORT

pytestmark = pytest.mark.filterwarnings("ignore::pairlearn.PairlearnWarning")

ROWS = [["id", "x"], ["a", "1.5"], ["b", "2"], ["007", "3"], ["1", "4"], ["2", "4"]]
HEADERS = [
    *("id,x", "id,x,y", "x", "first,second,winner", "winner,loser", "a,b,same,weight", "winner"),
    *("model_a,model_b,label,judge", "item1,item2,win1,win2", "task,item,chosen", "group,id,rank"),
    *("left,right,ann,bo", "x_a,x_b,winner", "ranking", "item1,item2,item3,best,worst", "a,b,1"),
    *("judge,item,pile", "lower,upper,count", "quantile,value", "value,weight", "bracket,n"),
]
CELLS = [
    *("a", "b", "007", "1", "2", "0", "-1", "0.5", "", "first", "tie", "yes", "same", "much more"),
    *("a>b>1", "1e308", "-1e308", "1e999", "nan", "50%", "$1.234", '"1,5"', "01/02/2024", "Total"),
    *("under 5", "5 to 9", "9+", "\0", '"', "é", "1e-320"),
]
JSON = st.recursive(
    st.sampled_from([None, True, 0, -1, 1, 2**63, 0.5, 1e308, float("nan"), "", "a", "trees"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("xy"), inner),
    max_leaves=4,
)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("bytes") / "t"


@pytest.fixture(scope="module")
def items(path):
    path.write_text(forms.text(ROWS))
    return Inputs().items(path)


def check_table(table):
    assert table.columns
    assert {len(column) for column in table.columns.values()} == {table.n_rows}


def check_items(items):
    assert items.ids.text.n_unique() == items.features.n_rows
    encoder = Encoder.fit(items.features)
    matrix = encoder.encode(items.features)
    assert matrix.shape == (items.features.n_rows, encoder.width)
    assert not np.isinf(matrix).any()


def check_pairs(pairs, items):
    assert pairs.n_pairs > 0
    assert 0 <= pairs._mentioned().min() <= pairs._mentioned().max() < len(items.ids) == len(pairs)
    assert np.isfinite(pairs.weight.sum())
    assert pairs.weight.min() >= 0
    if hasattr(pairs, "first"):
        assert (pairs.first != pairs.second).all()
        assert 0 <= pairs._answer.min() <= pairs._answer.max() <= 1


def check_target(target):
    quantiles = target.ppf([0.01, 0.5, 0.99])
    assert np.isfinite(quantiles).all()
    assert quantiles[0] <= quantiles[1] <= quantiles[2]


def check_labels(labels):
    assert len(set(labels.rows)) == len(labels.values()) > 0
    assert np.isfinite(labels.values()).all()


def read_as_anything(path, content, items):
    path.write_bytes(content)
    for check in (
        lambda: check_items(Inputs().items(path)),
        lambda: check_pairs(Inputs().pairs(path, items), items),
        lambda: check_pairs(*Inputs().pairs_with_items(path, None)),
        lambda: check_target(Inputs().target(path)),
        lambda: check_labels(Inputs().labels(path, items, numeric=True)),
    ):
        with suppress(InputError):
            check()
    with pytest.raises(InputError, match="not a pairlearn model file"):
        load(path)


@st.composite
def damaged(draw, content):
    for _ in range(draw(st.integers(1, 3))):
        at = draw(st.integers(0, len(content)))
        content = (
            content[:at] + draw(st.binary(max_size=3)) + content[at + draw(st.integers(0, 3)) :]
        )
    return content


@st.composite
def plausible_tables(draw):
    header = draw(st.sampled_from(HEADERS))
    pools = [
        draw(st.lists(st.sampled_from(CELLS), min_size=1, max_size=4)) for _ in header.split(",")
    ]
    rows = draw(st.lists(st.tuples(*map(st.sampled_from, pools)), max_size=6))
    return "\n".join([header, *map(",".join, rows)]).encode()


TEXTS = [
    content if isinstance(content := write(ROWS), bytes) else content.encode()
    for name, write in forms.FORMS.items()
    if name not in ("xlsx", "Parquet", "gzip")
]
RECORDS = st.lists(st.dictionaries(st.sampled_from(["id", "a", "b", "winner"]), JSON), max_size=3)


@pytest.mark.slow
@settings(max_examples=18 * EFFORT)
@given(
    content=st.binary()
    | plausible_tables()
    | st.sampled_from(TEXTS).flatmap(damaged)
    | RECORDS.map(lambda rows: "\n".join(map(json.dumps, rows)).encode())
)
@example(content=b'{"":null,"a":null,"b":null,"n":{"x":1e308,"y":1e308}}')
@example(content=b"winner,loser,weight\na,b,1e308\nb,a,1e308")
@example(content=b"value,weight\n1,1e308\n2,1e308")
def test_any_text(path, items, content):
    read_as_anything(path, content, items)


@pytest.mark.slow
@settings(max_examples=4 * EFFORT)
@given(data=st.data())
def test_any_workbook_or_parquet(read, data):
    sheet, book = "xl/worksheets/sheet1.xml", forms.workbook(Data=ROWS)
    inside = forms.repacked(book, sheet, lambda xml: data.draw(damaged(xml)))
    for content in (inside, data.draw(damaged(forms.parquet(ROWS)))):
        with suppress(InputError):
            check_table(read(content))


def places(record):
    keys = record if isinstance(record, dict) else range(len(record))[:3]
    for key in keys:
        yield (key,)
        if isinstance(record[key], dict | list) and key != "sha256":
            yield from ((key, *rest) for rest in places(record[key]))


def members(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def forge(path, source, change):
    """Let `change` edit a model's manifest and members. The digests match, so the rest is read."""
    files = members(source)
    manifest = json.loads(files.pop("manifest.json"))
    signed = manifest.pop("manifest_sha256", None)
    change(manifest, files)
    if signed:
        manifest["manifest_sha256"] = sha256(json.dumps(manifest).encode()).hexdigest()
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in {"manifest.json": json.dumps(manifest), **files}.items():
            archive.writestr(name, content)


def use(path, source):
    """A model is refused by name, or else it describes itself and predicts. Return which."""
    try:
        model = load(path)
    except InputError as error:
        refusal = str(error)
    else:
        assert "Read" in describe(model._result)
        # Other columns, or another way to read them, may rightly refuse this table.
        if reading_of(model._result) != reading_of(load(source)._result):
            return "described"
        X = pd.read_csv(source.with_name("items.csv"), keep_default_na=False, na_values=[""])
        assert len(model.predict(X)) == len(X)
        return "predicted"
    assert re.match(rf"{re.escape(str(path))} (is damaged|.*newer|.*format)", refusal)
    return "refused"


def reading_of(result):
    encoder = result.encoder
    columns = [(each.name, each.kind, getattr(each, "notation", None)) for each in encoder.features]
    return encoder.names, encoder.named, columns, result.parameters["n_jobs"] == 0


RELEASED = Path(__file__).parents[1] / "released"
MODELS = [
    model
    for folder in ("format[567]*", "ed34fe9", "deedd93")
    for model in sorted(RELEASED.glob(f"{folder}/*.model"))
]


def like(value):
    """Values of the same type, which get past the checks of types."""
    if isinstance(value, bool):
        return st.just(not value)
    if isinstance(value, int | float):
        return st.sampled_from([0 * value, -value, value + 1, 2 * value, 10**6 * value])
    if isinstance(value, str):
        return st.sampled_from(["", value[::-1], value + "x"])
    return st.just(value[1:]) if isinstance(value, list) else JSON


@pytest.mark.slow
def test_any_manifest(path):
    outcomes = Counter()

    @settings(max_examples=60 * EFFORT)
    @given(source=st.sampled_from(MODELS), data=st.data())
    def damage(source, data):
        def change(manifest, _):
            *parents, last = data.draw(st.sampled_from(list(places(manifest))))
            record = reduce(getitem, parents, manifest)
            record[last] = data.draw(like(record[last]) if data.draw(st.integers(0, 3)) else JSON)

        forge(path, source, change)
        outcomes[use(path, source)] += 1

    damage()
    assert min(outcomes["predicted"], outcomes["refused"]) >= outcomes.total() / 6


@pytest.mark.parametrize(
    ("part", "key", "value"),
    [
        ("parameters", "flip_probability", "x"),
        ("summary", "n_labels", 0),
        ("summary", "judge_validity_upper", None),
    ],
)
def test_a_manifest_that_contradicts_itself(path, part, key, value):
    source = RELEASED / "format6" / "corrected.model"
    forge(path, source, lambda manifest, _: manifest[part].update({key: value}))
    with pytest.raises(InputError, match="damaged"):
        load(path)


TREES = "trees/lightgbm.txt"
BOOSTED = [model for model in MODELS if TREES in members(model)]


def forge_trees(path, source, edit):
    """Change the trees' text, and its digest to match."""

    def change(manifest, files):
        files[TREES] = edit(files[TREES].decode()).encode()
        manifest["sha256"][TREES] = sha256(files[TREES]).hexdigest()

    forge(path, source, change)


@pytest.mark.slow
@settings(max_examples=15 * EFFORT)
@given(
    source=st.sampled_from(BOOSTED),
    at=st.integers(0, 400),
    value=st.sampled_from(
        ["", "0", "1", "-1", "-99", "99", "2147483648", "nan", "1e999", "x", "1 1"]
    ),
)
def test_any_number_in_the_trees(path, source, at, value):
    def edit(text):
        found = list(re.finditer(r"(?<=[= ])-?\d\S*", text))[at]
        return text[: found.start()] + value + text[found.end() :]

    forge_trees(path, source, edit)
    use(path, source)


@pytest.mark.parametrize(
    ("pattern", "replacement", "message"),
    [
        (r"left_child=-?\d+", "left_child=0", "don't form a tree"),
        (r"right_child=-?\d+", "right_child=9999", "right_child is impossible"),
        (r"split_feature=\d+", "split_feature=99999999", "split_feature is impossible"),
        (r"leaf_value=\S+", "leaf_value=nan", "leaf_value is impossible"),
        (r"num_leaves=\d+", "num_leaves=2000000000", "num_leaves is impossible"),
        (r"max_feature_idx=\d+", "max_feature_idx=77", "wrong shape"),
        ("end of trees", "", "cut short"),
    ],
)
def test_trees_that_would_crash_their_library_are_refused(path, pattern, replacement, message):
    forge_trees(path, BOOSTED[0], lambda text: re.sub(pattern, replacement, text, count=1))
    with pytest.raises(InputError, match=message):
        load(path)
