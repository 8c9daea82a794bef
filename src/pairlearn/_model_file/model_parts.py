"""How the parts of a fitted model are laid out in the model file. docs/files.md describes it."""

from typing import Any

import numpy as np

from pairlearn._data.encoders.columns import Category, Feature, Number
from pairlearn._data.encoders.encoder import Encoder
from pairlearn._data.encoders.sparse_columns import SparseColumns
from pairlearn._data.encoders.text import Embedding, Tfidf
from pairlearn._data.tables.parsing.notation import MARKS, ORDERS, Notation
from pairlearn._data.tables.table import Table
from pairlearn._inference.judges.dawid_skene import VERDICTS
from pairlearn._model_file.archive import Reader, Writer, field, require
from pairlearn._utils.types import Floats

Record = dict[str, Any]


def write_encoder(encoder: Encoder, file: Writer) -> Record:
    return {
        "names": list(encoder.names),
        "named": encoder.named,
        "id_column": encoder.id_column,
        "features": [_write_feature(feature, file) for feature in encoder.features],
    }


def read_encoder(record: Record, file: Reader) -> Encoder:
    names = _strings(record, "names") if field(record, "names", list) else ()
    features = tuple(_read_feature(each, file) for each in field(record, "features", list))
    require(bool(features) == bool(names), "its columns disagree")
    require({each.name for each in features} <= set(names), "its columns disagree")
    if any(isinstance(each, SparseColumns) for each in features):
        require([each.width for each in features] == [len(names)], "its columns disagree")
    id_column = None if record.get("id_column") is None else field(record, "id_column", str)
    return Encoder(features, names, field(record, "named", bool), id_column)


def read_rising(file: Reader, name: str, length: int | None) -> Floats:
    values = file.array(name, (length,))
    require((np.diff(values) >= 0).all(), f"the array {name} is out of order")
    return values


def write_judges(judges: Table) -> Record:
    return {key: [None if x != x else x for x in column.tolist()] for key, column in judges.items()}


def read_judges(record: Record) -> Table:
    names, verdicts = _strings(record, "judge"), field(record, "verdict", list)
    require(len(verdicts) == len(names) and set(verdicts) <= set(VERDICTS), "its judges are wrong")
    keys = ("answers", "reliability", "bias", "agreement")
    numbers = {key: _numbers(record, key, len(names), gaps=key == "bias") for key in keys}
    return Table(judge=np.array(names, object), verdict=np.array(verdicts, object), **numbers)


def _write_feature(feature: Feature, file: Writer) -> Record:
    if isinstance(feature, Category):
        own: Record = {"kind": "category", "levels": list(feature.levels)}
    elif isinstance(feature, Tfidf):
        own = {"kind": "words", "terms": list(feature.terms), "rarities": list(feature.rarities)}
    elif isinstance(feature, Embedding):
        own = {"kind": "embedded", "model": feature.model, "width": feature.width}
    elif isinstance(feature, SparseColumns):
        file.array("sparse/scales", feature.scales)
        own = {"kind": "sparse"}
    else:
        own = {"kind": "number", "centre": feature.centre, "spread": feature.spread}
        own |= {"has_gaps": feature.has_gaps, "tamed": feature.tamed, "strays": feature.strays}
        own |= {"way": feature.notation.way, "unit": feature.notation.unit}
    return {"name": feature.name, **own}


def _read_feature(record: Record, file: Reader) -> Feature:
    name, kind = field(record, "name", str), field(record, "kind", str)
    if kind == "category":
        return Category(name, _strings(record, "levels"))
    if kind == "words":
        terms = _strings(record, "terms")
        return Tfidf(name, terms, tuple(_numbers(record, "rarities", len(terms)).tolist()))
    if kind == "embedded":
        require(0 < field(record, "width", int) <= 2**16, f"the column {name!r} is impossible")
        return Embedding(name, field(record, "model", str), record["width"])
    if kind == "sparse":
        scales = file.array("sparse/scales", (None,))
        require((scales > 0).all(), "the scales of its columns are impossible")
        return SparseColumns(scales)
    spread = field(record, "spread", float)
    require(kind == "number" and spread > 0, f"the column {name!r} is impossible")
    centre, has_gaps = field(record, "centre", float), field(record, "has_gaps", bool)
    # In format 1 every number is tamed, and before format 3 none has a notation.
    record = {"tamed": True, "strays": False, "way": None, "unit": None} | record
    way, unit = record["way"], record["unit"]
    sound = way in (None, *MARKS, *ORDERS) and isinstance(unit, str | None)
    require(sound, f"the column {name!r} has no known notation")
    tamed, strays = field(record, "tamed", bool), field(record, "strays", bool)
    return Number(name, centre, spread, has_gaps, tamed, Notation(way, unit), strays)


def _numbers(record: Record, key: str, length: int, gaps: bool = False) -> Floats:
    """Read a list of numbers. With `gaps`, null stands for NaN."""
    values = np.array(field(record, key, list), dtype=float)
    sound = np.isfinite(values) | (np.isnan(values) & gaps)
    require(values.shape == (length,) and sound.all(), f"the entry {key!r} is impossible")
    return values


def _strings(record: Record, key: str) -> tuple[str, ...]:
    values = field(record, key, list)
    require(all(isinstance(value, str) for value in values), f"the entry {key!r} is not text")
    require(len(set(values)) == len(values) > 0, f"the entry {key!r} is empty or repeats itself")
    return tuple(values)
