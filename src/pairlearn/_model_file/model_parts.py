"""How the parts of a fitted model are laid out in the model file. docs/files.md describes it."""

import numpy as np

from pairlearn._data.encoders.base import ColumnEncoder
from pairlearn._data.encoders.encoder import Encoder
from pairlearn._data.encoders.kinds import ENCODERS
from pairlearn._data.encoders.relevance import Relevance
from pairlearn._data.encoders.sparse_columns import SparseColumns
from pairlearn._data.tables.table import Table
from pairlearn._judges.verdicts import VERDICTS
from pairlearn._model_file.archive import Reader, Writer
from pairlearn._utils.records import Record, field, numbers, require, strings
from pairlearn._utils.types import Floats

_ENCODERS = {encoder.kind: encoder for encoder in ENCODERS}


def write_encoder(encoder: Encoder, file: Writer) -> Record:
    return {
        "names": list(encoder.names),
        "named": encoder.named,
        "id_column": encoder.id_column,
        "features": [_write_feature(feature, file) for feature in encoder.features],
    }


def read_encoder(record: Record, file: Reader) -> Encoder:
    names = strings(record, "names") if field(record, "names", list) else ()
    features = tuple(_read_feature(each, file) for each in field(record, "features", list))
    require(bool(features) == bool(names), "its columns disagree")
    require({each.name for each in features} <= set(names), "its columns disagree")
    replies = {each.reply for each in features if isinstance(each, Relevance)}
    require(replies <= {each.name for each in features}, "its columns disagree")
    if any(isinstance(each, SparseColumns) for each in features):
        require([each.width for each in features] == [len(names)], "its columns disagree")
    id_column = None if record.get("id_column") is None else field(record, "id_column", str)
    return Encoder(features, names, field(record, "named", bool), id_column)


def read_rising(file: Reader, name: str, length: int | None) -> Floats:
    values = file.array(name, (length,))
    require((np.diff(values) >= 0).all(), f"the array {name} is out of order")
    return values


def read_judges(record: Record) -> Table:
    names, verdicts = strings(record, "judge"), field(record, "verdict", list)
    require(len(verdicts) == len(names) and set(verdicts) <= set(VERDICTS), "its judges are wrong")
    keys = ("answers", "reliability", "bias", "agreement")
    columns = {
        key: numbers(record, key, len(names), gaps=key in ("reliability", "bias")) for key in keys
    }
    return Table(judge=np.array(names, object), verdict=np.array(verdicts, object), **columns)


def read_effects(record: Record) -> Table:
    terms = strings(record, "term")
    columns = {
        key: numbers(record, key, len(terms)) for key in ("estimate", "se", "lower", "upper")
    }
    return Table(term=np.array(terms, object), **columns)


def _write_feature(feature: ColumnEncoder, file: Writer) -> Record:
    if isinstance(feature, SparseColumns):
        file.array("sparse/scales", feature.scales)
    return {"name": feature.name, "kind": feature.kind, **feature.state()}


def _read_feature(record: Record, file: Reader) -> ColumnEncoder:
    name, kind = field(record, "name", str), field(record, "kind", str)
    if kind == SparseColumns.kind:
        return SparseColumns.from_state(name, {"scales": file.array("sparse/scales", (None,))})
    require(kind in _ENCODERS, f"the column {name!r} is impossible")
    return _ENCODERS[kind].from_state(name, record)
