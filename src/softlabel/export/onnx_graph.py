"""Writing an ONNX graph as arithmetic.

It works in float64 throughout: float32 cannot hold a feature whose spread is tiny beside its
offset, such as a timestamp, and no scaling inside the graph could bring the digits back.
"""

import hashlib
from dataclasses import dataclass
from typing import Any

import numpy as np

from softlabel import matrices
from softlabel._version import __version__
from softlabel.errors import InputError, import_extra

ML = "ai.onnx.ml"
# The opsets and the IR version. Only a graph that matches text asks for a newer runtime.
_OLDER, _WITH_PATTERNS = ({"": 17, ML: 3}, 8), ({"": 20, ML: 3}, 9)
_LARGEST_FILE = 2**31 - 2**26  # the format's limit, less room for the nodes


class NotExportableError(InputError):
    """Names the part that stands in the way, and the way round it."""

    def __init__(self, part: str) -> None:
        super().__init__(
            f"This model cannot be exported to ONNX, because of {part}. To use it from another "
            "program, run `softlabel serve`, which takes any model."
        )


@dataclass(frozen=True)
class Value:
    """A tensor in the graph. The other operand of an operation may be a number or an array."""

    graph: "Graph"
    name: str

    def apply(self, operator: str, *operands: Any, **attributes: Any) -> "Value":
        """The ONNX operator, with this as its first operand."""
        return self.graph.add(operator, self, *operands, **attributes)[0]

    def __add__(self, other: Any) -> "Value":
        return self.apply("Add", other)

    def __sub__(self, other: Any) -> "Value":
        return self.apply("Sub", other)

    def __mul__(self, other: Any) -> "Value":
        return self.apply("Mul", other)

    def __truediv__(self, other: Any) -> "Value":
        return self.apply("Div", other)

    def __matmul__(self, other: Any) -> "Value":
        return self.apply("MatMul", other)

    def cast(self, dtype: Any = np.float64) -> "Value":
        return self.apply("Cast", to=self.graph.type_of(dtype))

    def rounded(self, dtype: Any) -> "Value":
        """Still float64, but with only the digits that `dtype` has."""
        return self if dtype == np.float64 else self.cast(dtype).cast()

    def columns(self, which: Any) -> "Value":
        return self.apply("Gather", np.asarray(which, np.int64), axis=1)

    def row_sums(self) -> "Value":
        """As one column."""
        return self.apply("ReduceSum", np.array([1], np.int64))

    def row_maxima(self) -> "Value":
        """As one column. ReduceMax is written in another way in each of the opsets."""
        return self.graph.add("TopK", self, np.array([1], np.int64), n_outputs=2)[0]

    def normalized(self) -> "Value":
        return self / self.row_sums()

    def softmax(self) -> "Value":
        return self.apply("Softmax", axis=1)


def side_by_side(blocks: list[Value]) -> Value:
    """The blocks' columns, as one matrix."""
    return blocks[0].apply("Concat", *blocks[1:], axis=1)


class Graph:
    """Collects inputs, nodes and constants."""

    def __init__(self) -> None:
        self.onnx = import_extra("onnx", extra="onnx", purpose="Exporting to ONNX")
        self.inputs: list[Any] = []
        self.outputs: list[Any] = []
        self.nodes: list[Any] = []
        self.constants: dict[str, Any] = {}
        self.size = 0

    def input(self, name: str, dtype: Any, width: int) -> Value:
        self.inputs.append(self._described(name, dtype, [width]))
        return Value(self, name)

    def output(self, name: str, value: Value, dtype: Any, shape: list[int]) -> None:
        self.nodes.append(self.onnx.helper.make_node("Identity", [value.name], [name]))
        self.outputs.append(self._described(name, dtype, shape))

    def add(
        self, operator: str, *operands: Any, n_outputs: int = 1, **attributes: Any
    ) -> list[Value]:
        """Append a node, and return its outputs."""
        inputs = [(one if isinstance(one, Value) else self.constant(one)).name for one in operands]
        names = [f"{operator}_{len(self.nodes)}_{place}" for place in range(n_outputs)]
        self.nodes.append(self.onnx.helper.make_node(operator, inputs, names, **attributes))
        return [Value(self, name) for name in names]

    def constant(self, value: Any) -> Value:
        """Equal constants are stored once, since the members of a blend have many in common."""
        if 8 * np.prod(np.shape(value), dtype=float) + self.size > _LARGEST_FILE:
            raise NotExportableError("its size, which would be over the format's limit of 2 GB")
        array = matrices.dense(value)
        tensor = self.tensor(array)
        tensor.name = f"constant_{hashlib.sha256(tensor.SerializeToString()).hexdigest()[:16]}"
        if tensor.name not in self.constants:
            self.constants[tensor.name] = tensor
            self.size += array.nbytes
        stored = Value(self, tensor.name)
        return stored.cast() if array.dtype == np.float32 else stored

    def tensor(self, array: Any) -> Any:
        return self.onnx.numpy_helper.from_array(array)

    def type_of(self, dtype: Any) -> int:
        return int(self.onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def serialize(self, metadata: dict[str, str]) -> bytes:
        helper, domains = self.onnx.helper, sorted({node.domain for node in self.nodes})
        constants = list(self.constants.values())
        has_patterns = any(node.op_type == "RegexFullMatch" for node in self.nodes)
        opsets, ir_version = _WITH_PATTERNS if has_patterns else _OLDER
        model = helper.make_model(
            helper.make_graph(self.nodes, "softlabel", self.inputs, self.outputs, constants),
            opset_imports=[helper.make_opsetid(domain, opsets[domain]) for domain in domains],
            ir_version=ir_version,
            producer_name="softlabel",
            producer_version=__version__,
        )
        helper.set_model_props(model, metadata)
        self.onnx.checker.check_model(model, full_check=True)
        return bytes(model.SerializeToString())

    def _described(self, name: str, dtype: Any, shape: list[int]) -> Any:
        return self.onnx.helper.make_tensor_value_info(name, self.type_of(dtype), ["rows", *shape])
