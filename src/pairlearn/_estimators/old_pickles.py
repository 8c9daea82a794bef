"""Opens the pickles of release ed34fe9, which name private modules that are gone.

`pickle` imports the module that it reads of, so an import hook makes each on demand. Its classes
are stand-ins that hold plain state. An estimator's is converted to a model file of format 5, as
that release would have saved it. So this file depends on stored keys and public names alone.

Later pickles name only public classes. `import pairlearn` loads this file, which therefore
imports numerical libraries only inside its functions.
"""

import sys
from collections import namedtuple
from collections.abc import Callable
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pairlearn._estimators.model_file.archive import Writer

_State = dict[str, Any]

OLD_MODULES = {
    "_data.columns": "Category Number",
    "_data.comparisons": "Comparisons",
    "_data.features": "Encoder",
    "_data.notation": "Notation",
    "_data.one_sided": "Losers Winners",
    "_data.quantiles": "Atoms Quantiles",
    "_data.similarities": "Similarities",
    "_data.sparse_columns": "SparseColumns",
    "_data.target": "_Distribution _Kernel _Sample _Table",
    "_data.text": "Embedded Words",
    "_diagnosis": "",
    "_diagnosis.record": "Agreement Curve Diagnostics Effect Reliability Shape Spread",
    "_estimators.cips": "CIPSClassifier",
    "_estimators.rank_match": "RankMatchRegressor",
    "_estimators.risk_approximation": "RiskApproximationRegressor",
    "_estimators.sd": "SDClassifier",
    "_estimators.sllc": "SLLCClassifier",
    "_estimators.target_transform": "TargetTransformRegressor",
    "_inference": "",
    "_inference.link": "Link",
    "_inference.shares": "Estimate",
    "_losses": "",
    "_losses.links": "Logistic",
    "_planning.audit": "Audit",
    "_planning.questions": "Questions",
    "_scorers": "",
    "_scorers.bases": "Bent Columns Waves",
    "_scorers.network": "Network",
    "_scorers.score": "Score",
    "_scorers.trees": "Trees",
    "torch._probit": "ProbitLoss",
    "torch._same_class": "SameClassLoss",
    "torch._two_classes": "CIPSLoss SDLoss",
    "torch._uncoupled": "RiskApproximationLoss TargetTransformLoss",
}
"""The classes of each module that is gone. No new module may take one of these names.

Those pickles also name `_estimators.regressor`, `_estimators.classifier` and `torch._batches`,
which still have their classes.
"""
_TUPLES = {
    "Agreement": "share n_pairs",
    "Curve": "shares errors",
    "Effect": "name change shape",
    "Reliability": "predicted observed n_pairs",
    "Shape": "kind values predictions",
    "Spread": "edges predicted target",
}
_COLUMNS = {
    "Category": ("category", "levels"),
    "Embedded": ("embedded", "model width"),
    "Number": ("number", "centre spread has_gaps tamed strays"),
    "SparseColumns": ("sparse", ""),
    "Words": ("words", "terms rarities"),
}
"""Each column's kind in a model file, and the fields that are stored there."""
_BASES = {
    "Bent": ("bent", "knots values"),
    "Columns": ("linear", ""),
    "Network": ("neural", ""),
    "Trees": ("trees", ""),
    "Waves": ("smooth", "frequencies phases"),
}
"""The same for each term of a score."""
_FITTED = (
    "_bounds _confidence _diagnostics _encoder _items _labelled _lean _link _named _quantiles "
    "_rank_levels _rank_scores _score _warnings class_shares_ classes_ feature_names_in_ "
    "item_estimates_ judges_ n_features_in_ summary_"
)


class Importer:
    """The import hook. It comes last in `sys.meta_path`, so it sees only imports that failed."""

    @classmethod
    def install(cls) -> None:
        sys.meta_path.append(cls)

    @classmethod
    def find_spec(cls, name: str, path: object, target: object = None) -> ModuleSpec | None:
        package, _, old = name.partition(".")
        if package != "pairlearn" or old not in OLD_MODULES:
            return None
        return ModuleSpec(name, cls, is_package=not OLD_MODULES[old])  # type: ignore[arg-type]

    @staticmethod
    def create_module(spec: ModuleSpec) -> None:
        """Leave it to Python."""

    @staticmethod
    def exec_module(module: ModuleType) -> None:
        old = module.__name__.removeprefix("pairlearn.")
        for name in OLD_MODULES[old].split():
            setattr(module, name, _class_for(old, name))


def _class_for(old_module: str, name: str) -> type:
    """Return the public class where that reads the old state, and else a stand-in."""
    public = import_module("pairlearn.torch" if old_module.startswith("torch") else "pairlearn")
    if old_module == "_data.target":
        return type(public.Target._blank(name.strip("_").lower()))
    if old_module == "torch._uncoupled":
        return _upgrading(getattr(public, name), _upgrade_loss)
    if name == "Audit":
        return _upgrading(public.Audit, _upgrade_audit)
    if name == "Questions":
        return _upgrading(public.Questions, lambda state: vars(public.Questions(**state)))
    if name == "Estimate":
        return public.metrics.Estimate
    if name in _TUPLES:
        return namedtuple(name, _TUPLES[name])
    return getattr(public, name) if name in public.__all__ else type(name, (), {})


def _upgrading(public: type, upgrade: Callable[[_State], _State]) -> type:
    """Return a stand-in whose objects turn into those of the public class as they are read."""

    def set_state(self: Any, state: _State) -> None:
        object.__setattr__(self, "__class__", public)
        if hasattr(self, "__setstate__"):
            self.__setstate__(upgrade(state))
        else:
            vars(self).update(upgrade(state))

    return type(public.__name__, (public,), {"__setstate__": set_state})


def _upgrade_audit(state: _State) -> _State:
    public = import_module("pairlearn")
    return vars(public.Audit(**state | {"items": public.Table(state["items"])}))


def _upgrade_loss(state: _State) -> _State:
    if link := state["_link"]:
        state["_link"] = link.low, link.high
    if target := state.get("_target"):
        state["_target"] = target.values, target.mass
    return state


def upgrade_estimator(state: _State, estimator: str) -> _State:
    """Return an estimator's state as a pickle now has it, with the bytes of a model file."""
    if "_encoder" not in state:  # It is unfitted, or a later release's.
        return state
    old = {name: state[name] for name in _FITTED.split() if name in state}
    new = {name: value for name, value in state.items() if name not in old}
    items = old.get("item_estimates_")
    if "_items" in old:
        items = old["_items"] | {"estimate": old["classes_"][old["_items"]["estimate"]]}
    if items:
        new["item_estimates_"] = import_module("pairlearn").Table(items)
    return new | {"_model_file": _model_file(old, estimator)}


def _model_file(old: _State, estimator: str) -> bytes:
    from pairlearn._estimators.model_file.archive import Writer

    file, terms = Writer(), old["_score"].terms
    manifest = {
        "format_version": 5,
        "estimator": estimator,
        "parameters": {},
        "summary": old["summary_"],
        "warnings": old.get("_warnings"),
        "columns": _write_columns(old["_encoder"], file),
        "terms": [_write_term(basis, weights, file) for basis, weights in terms.items()],
    }
    file.array("intercept", old["_score"].intercept)
    manifest |= _write_classes(old, file) if "classes_" in old else _write_values(old, file)
    if "judges_" in old:
        manifest["judges"] = _plain(old["judges_"])
    if old.get("_diagnostics"):
        manifest["diagnostics"] = _plain(vars(old["_diagnostics"]))
    return file.pack(manifest, compressed=False)


def _write_columns(encoder: Any, file: "Writer") -> _State:
    features = []
    for feature in encoder.features:
        kind, keys = _COLUMNS[type(feature).__name__]
        record = {"name": getattr(feature, "name", "0"), "kind": kind} | _fields(feature, keys)
        if kind == "number":
            record |= _fields(feature.notation, "way unit")
        if kind == "sparse":
            file.array("sparse/scales", feature.scales)
        features.append(record)
    return _fields(encoder, "names named id_column") | {"features": features}


def _write_term(basis: Any, weights: Any, file: "Writer") -> str:
    import numpy as np

    kind, keys = _BASES[type(basis).__name__]
    arrays = _fields(basis, keys) | {"weights": weights}
    if kind == "trees":
        file.text("trees/lightgbm", basis.text)
    if kind == "neural":
        arrays["inputs"] = basis.inputs.astype(np.int64)
        arrays["widths"] = np.array([len(biases) for _, biases in basis.layers], np.int64)
        for k, layer in enumerate(basis.layers):
            arrays[f"{k}/weights"], arrays[f"{k}/biases"] = layer
    file.arrays(kind, **arrays)
    return kind


def _write_values(old: _State, file: "Writer") -> _State:
    if "_link" in old:
        file.arrays("link", **_fields(old["_link"], "levels values means"))
        return {"link": _fields(old["_link"], "start step spread")}
    file.arrays("target", **_fields(old["_quantiles"], "edges values"))
    if "_bounds" in old:
        return {"bounds": _fields(old["_bounds"], "low high") if old["_bounds"] else {}}
    file.arrays("ranks", scores=old["_rank_scores"], levels=old["_rank_levels"])
    return {}


def _write_classes(old: _State, file: "Writer") -> _State:
    from pairlearn._estimators.model_file.outputs import write_names

    file.array("class_shares", old["class_shares_"])
    entries: _State = {"classes": write_names(old["classes_"]) | {"named": old["_named"]}}
    if "_confidence" in old:
        entries["confidence"] = old["_confidence"]
    if "_lean" in old:
        lean, variance = old["_lean"].tolist()
        entries["sign"] = {"lean": lean, "variance": variance, "labelled": old["_labelled"]}
    return entries


def _fields(stand_in: Any, keys: str) -> _State:
    return {key: getattr(stand_in, key) for key in keys.split()}


def _plain(value: Any) -> Any:
    """Return records and arrays as JSON's objects and lists, with null for NaN."""
    if hasattr(value, "_asdict"):
        value = value._asdict()
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: _plain(entry) for key, entry in value.items()}
    if isinstance(value, list):
        return [_plain(entry) for entry in value]
    return None if value != value else value
