"""Building an ONNX graph with Python's operators, and the few functions that ONNX lacks."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from numpy.typing import DTypeLike
from onnx import helper, numpy_helper

from pairlearn._utils.arrays import Floats
from pairlearn._utils.errors import InputError, quote
from pairlearn._version import __version__

ML = "ai.onnx.ml"
_OPSETS = {"": 20, ML: 3}
"""20 is the first that can split a text."""
_TESTS = {"And", "Or", "Not", "Equal", "Less", "LessOrEqual", "IsNaN", "IsInf", "RegexFullMatch"}
_ROWS = "rows"


class Graph:
    """Collects the nodes. Its own names begin with "/", and keep clear of the inputs'."""

    def __init__(self) -> None:
        self._graph = onnx.GraphProto(name="pairlearn")
        self._inputs: dict[str, Tensor] = {}
        self._n_names = 0

    def input(self, name: str, dtype: DTypeLike, width: int, meaning: str) -> "Tensor":
        """Declare an input of shape (rows, width), unless it is there already."""
        if name not in self._inputs:
            self._inputs[name] = tensor = Tensor(self, name, np.dtype(dtype))
            self._graph.input.append(_declared(name, tensor, [_ROWS, width], meaning))
        return self._inputs[name]

    def output(self, name: str, tensor: "Tensor", meaning: str, *widths: int) -> None:
        self._graph.node.append(helper.make_node("Identity", [tensor.name], [name], name))
        self._graph.output.append(_declared(name, tensor, [_ROWS, *widths], meaning))

    def constant(self, values: Any, dtype: DTypeLike | None = None) -> "Tensor":
        array = np.asarray(values, dtype)
        array = array.astype(object) if array.dtype.kind == "U" else array
        self._graph.initializer.append(numpy_helper.from_array(array, name := self._new_name()))
        return Tensor(self, name, array.dtype)

    def apply(
        self,
        operator: str,
        *inputs: Any,
        dtype: DTypeLike | None = None,
        n_outputs: int = 1,
        **attributes: Any,
    ) -> "Tensor":
        """Add a node, and return its first output, which by default has its first input's type."""
        tensors = [x if isinstance(x, Tensor) else self.constant(x) for x in inputs]
        outputs = [self._new_name() for _ in range(n_outputs)]
        name = f"{attributes.pop('name', operator)} ({self._n_names})"
        node = helper.make_node(operator, [x.name for x in tensors], outputs, name, **attributes)
        self._graph.node.append(node)
        usual = bool if operator in _TESTS else tensors[0].dtype
        return Tensor(self, outputs[0], np.dtype(usual if dtype is None else dtype))

    def model(self, description: str, metadata: dict[str, str]) -> onnx.ModelProto:
        taken = {name for node in self._graph.node for name in node.output}
        taken |= {constant.name for constant in self._graph.initializer}
        for name in self._inputs:
            if not name or name in taken:
                raise InputError(
                    f"The column {quote(name)} can't be exported, since no input of the file may "
                    "have that name. Rename it, and fit again."
                )
        opsets = [helper.make_opsetid(*opset) for opset in _OPSETS.items()]
        model = helper.make_model(
            self._graph,
            opset_imports=opsets,
            ir_version=helper.find_min_ir_version_for(opsets),
            producer_name="pairlearn",
            producer_version=__version__,
            doc_string=description,
        )
        helper.set_model_props(model, metadata)
        return model

    def _new_name(self) -> str:
        self._n_names += 1
        return f"/{self._n_names}"


def _declared(name: str, tensor: "Tensor", shape: list[Any], meaning: str) -> Any:
    kind = helper.np_dtype_to_tensor_dtype(tensor.dtype)
    return helper.make_tensor_value_info(name, kind, shape, meaning)


def _binary(operator: str, swapped: bool = False) -> Any:
    def method(self: "Tensor", other: Any) -> "Tensor":
        pair = self, self.like(other)
        return self.graph.apply(operator, *(pair[::-1] if swapped else pair))

    return method


@dataclass(frozen=True, eq=False)
class Tensor:
    """A value in a graph. A plain number or array beside it becomes a constant of its type."""

    graph: Graph
    name: str
    dtype: np.dtype[Any]

    __array_ufunc__ = None  # So that NumPy leaves `array * tensor` to this class
    __add__ = __radd__ = _binary("Add")
    __mul__ = __rmul__ = _binary("Mul")
    __sub__, __rsub__ = _binary("Sub"), _binary("Sub", swapped=True)
    __truediv__, __floordiv__, __mod__ = _binary("Div"), _binary("Div"), _binary("Mod")
    __lt__, __gt__ = _binary("Less"), _binary("Less", swapped=True)
    __le__, __ge__ = _binary("LessOrEqual"), _binary("LessOrEqual", swapped=True)
    __and__, __or__, __matmul__ = _binary("And"), _binary("Or"), _binary("MatMul")
    equals, joined_to = _binary("Equal"), _binary("StringConcat")

    def __invert__(self) -> "Tensor":
        return self.apply("Not")

    def __getitem__(self, places: Any) -> "Tensor":
        """Look up entries along the first axis."""
        return self.apply("Gather", places)

    def apply(self, operator: str, *more: Any, **attributes: Any) -> "Tensor":
        return self.graph.apply(operator, self, *more, **attributes)

    def like(self, values: Any) -> "Tensor":
        return values if isinstance(values, Tensor) else self.graph.constant(values, self.dtype)

    def to(self, dtype: DTypeLike) -> "Tensor":
        if self.dtype == dtype:
            return self
        return self.apply("Cast", dtype=dtype, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def columns(self, places: Any, axis: int = 1) -> "Tensor":
        return self.apply("Gather", np.asarray(places, np.int64), axis=axis)

    def shaped(self, *shape: int) -> "Tensor":
        return self.apply("Reshape", np.array(shape, np.int64))

    def clip(self, low: Any, high: Any) -> "Tensor":
        """Keep it between two bounds, which may be arrays. NaN stays NaN."""
        return where(self < low, self.like(low), where(self > high, self.like(high), self))

    def reduced(self, how: str) -> "Tensor":
        """Take each row's "Sum", "Min" or "Max", as a column."""
        return self.apply(f"Reduce{how}", np.array([1], np.int64))

    def first_largest(self) -> "Tensor":
        """Return the place of each row's largest entry, as a column."""
        return self.to(float).apply("ArgMax", dtype=np.int64, axis=1)

    def matches(self, pattern: str) -> "Tensor":
        return self.apply("RegexFullMatch", pattern=pattern)


def where(condition: Tensor, chosen: Any, otherwise: Any) -> Tensor:
    known = chosen if isinstance(chosen, Tensor) else otherwise
    options = known.like(chosen), known.like(otherwise)
    return condition.apply("Where", *options, dtype=known.dtype)


def side_by_side(parts: list[Tensor]) -> Tensor:
    return parts[0].apply("Concat", *parts[1:], axis=1)


def refusing(numbers: Tensor, bad: Tensor, message: str) -> Tensor:
    """Return the numbers, unless anything is `bad`.

    ONNX can't raise an error. A look-up past the end of a table does, and quotes its node's name.
    """
    n_bad = bad.to(np.int64).apply("ReduceSum", keepdims=0)
    return numbers + numbers.like([0]).apply("Gather", n_bad, name=message)


def searchsorted(table: Floats, x: Tensor, side: str = "left") -> Tensor:
    """Return what NumPy's does, by a binary search."""
    depth = len(table).bit_length()
    padded = x.like(np.pad(table, (0, 2**depth - len(table)), constant_values=np.inf))
    place = x.graph.constant(0, np.int64)
    for step in 2 ** np.arange(depth)[::-1]:
        entry = padded[place + (step - 1)]
        place += (entry < x if side == "left" else entry <= x).to(np.int64) * step
    return place


def interp(x: Tensor, knots: Floats, values: Floats) -> Tensor:
    """Return what NumPy's does: a curve that is straight between its knots, and level beyond."""
    widths = np.diff(knots)
    slopes = np.divide(np.diff(values), widths, out=np.zeros(len(widths)), where=widths > 0)
    piece = searchsorted(knots, x, "right")
    left, height = (x.like(np.append(table[0], table))[piece] for table in (knots, values))
    return height + x.like(np.pad(slopes, 1))[piece] * (x - left)
