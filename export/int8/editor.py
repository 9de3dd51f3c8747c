"""Change an ONNX graph, and look at the values in it."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import onnx_ir as ir
from onnx import helper
from onnx_ir.passes.common import DeduplicateInitializersPass, NameFixPass, RemoveUnusedNodesPass

from pcsdk.backends.contract import Arrays
from pcsdk.backends.ort import CPU, import_onnxruntime

CONTRIB = "com.microsoft"  # ONNX Runtime's own operators

# onnx_ir marks every link between nodes and values as optional, though none in a traced graph is missing.
Node: TypeAlias = Any
Value: TypeAlias = Any


class Editor:
    def __init__(self, path: Path) -> None:
        self._folder, self._model = path.parent, ir.load(path)
        self._model.opset_imports[CONTRIB] = 1
        self.graph: Any = self._model.graph
        self._constants = 0

    def nodes(self, *kinds: str) -> list[Node]:
        """In the order in which they run."""
        self.graph.sort()
        RemoveUnusedNodesPass()(self._model)
        return [node for node in self.graph if not kinds or node.op_type in kinds]

    def op(self, kind: str, *inputs: Value, domain: str = "", **attributes: Any) -> Value:
        """Add a node with one output. An input may be an array."""
        values = [one if one is None or isinstance(one, ir.Value) else self.constant(one) for one in inputs]
        return ir.node(kind, values, attributes, domain=domain, graph=self.graph).outputs[0]

    def constant(self, values: Any) -> Value:
        if not isinstance(values, ir.ExternalTensor):
            array = np.asarray(values)
            values = ir.tensor(array.astype(np.float32) if array.dtype == np.float64 else array)
        self._constants += 1
        self.graph.register_initializer(value := ir.val(f"c{self._constants}", const_value=values))
        return value

    def evaluate(self, values: Sequence[Value], feeds: Iterable[Arrays]) -> Iterator[list[np.ndarray]]:
        """Run the graph on each feed, and give these values."""
        kept = list(self.graph.outputs)
        self.graph.outputs.extend(value for value in dict.fromkeys(values) if value not in kept)
        self._tidy()
        while len(self.graph.outputs) > len(kept):
            self.graph.outputs.pop()
        model, names = ir.to_proto(self._model), [value.name for value in values]
        model.graph.output.extend(map(helper.make_empty_tensor_value_info, set(names) - {one.name for one in kept}))
        onnxruntime = import_onnxruntime(CPU)
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
        options.add_session_config_entry("session.model_external_initializers_file_folder_path", str(self._folder))
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        session = onnxruntime.InferenceSession(model.SerializeToString(), options, [CPU.name])
        return (session.run(names, feed) for feed in feeds)

    def serialised(self) -> bytes:
        DeduplicateInitializersPass()(self._model)
        self._tidy()
        model = ir.to_proto(self._model)
        del model.graph.value_info[:]
        for node in model.graph.node:
            node.ClearField("name")
        return model.SerializeToString()

    def _tidy(self) -> None:
        self.nodes()
        NameFixPass()(self._model)


def is_constant(value: Value) -> bool:
    node = value.producer()
    return value.is_initializer() if node is None else all(map(is_constant, filter(None, node.inputs)))


def made_by(value: Value, kind: str) -> Node:
    """The node that gives this value, or None if it is of another kind."""
    return node if (node := value.producer()) is not None and node.op_type == kind else None


def shape_of(weight: Value) -> tuple[int, ...]:
    """Of the stored tensor that a weight is computed from."""
    return tuple(weight.shape) if weight.is_initializer() else shape_of(weight.producer().inputs[0])
