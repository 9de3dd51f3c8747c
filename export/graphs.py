"""Trace the network into ONNX graphs that hold no weights, but point into a file of them."""

import copy
import json
import logging
import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import onnx
import onnxscript.optimizer
import torch
from onnx import TensorProto, helper
from onnxscript import opset18 as op
from torch import nn
from torch.export import Dim

from pcsdk.errors import ModelError
from pcsdk.formats.bundle import ALIGN, FEATURE_STRIDE, graph_name
from pcsdk.network.tokens import TOKEN_SLOTS
from pcsdk.training.checkpoints import STEP
from pcsdk.training.inference import DECODER_INPUTS, DECODER_OUTPUTS, Unrolled
from pcsdk.training.network import Network

OPSET = 18
DTYPES = {"fp32": torch.float32, "fp16": torch.float16}


def write_graph(network: Network, stage: str, precision: str, steps: int, weights: Path) -> None:
    """Write one graph beside `weights`, which must be the network's."""
    network = copy.deepcopy(network).to(DTYPES[precision]).eval().requires_grad_(False)
    shape = network.architecture
    rows, columns = (Dim(name, min=1, max=shape.tile // ALIGN) for name in ("rows", "columns"))
    if stage == "encoder":
        pixels = torch.zeros(1, 3 * ALIGN, 5 * ALIGN, 3, dtype=torch.uint8)
        axes = [{1: ALIGN * rows, 2: ALIGN * columns}]
        graph = trace(network.encoder, {"pixels": pixels}, axes, ("features",), prefix="encoder.")
    else:
        cells = ALIGN // FEATURE_STRIDE
        features = torch.zeros(1, shape.channels, 3 * cells, 5 * cells, dtype=DTYPES[precision])
        prompt = torch.ones(shape.channels), torch.ones(TOKEN_SLOTS, shape.channels), torch.ones(3)
        inputs = dict(zip(DECODER_INPUTS, (features, *prompt), strict=True))
        axes = [{2: cells * rows, 3: cells * columns}, {}, {}, {}]
        graph = trace(Unrolled(network.decoder, steps).eval(), inputs, axes, DECODER_OUTPUTS, prefix="")
    point_at(graph.graph, weights.name, _places(weights))
    weights.with_name(graph_name(stage, precision)).write_bytes(graph.SerializeToString())


@contextmanager
def quiet_exporter() -> Iterator[None]:
    """The exporter warns of its own internals, which users can do nothing about."""
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield


def trace(
    module: nn.Module, inputs: dict[str, torch.Tensor], axes: list[dict], outputs: tuple[str, ...], prefix: str
) -> onnx.ModelProto:
    """The weights come out as extra inputs under their checkpoint names, so that the optimiser cannot fold them."""
    with quiet_exporter():
        program = torch.onnx.export(
            module,
            tuple(inputs.values()),
            input_names=list(inputs),
            output_names=outputs,
            dynamic_shapes=axes,
            opset_version=OPSET,
            dynamo=True,
            optimize=False,
            custom_translation_table={torch.ops.aten.gelu.default: _gelu, torch.ops.aten.softplus.default: _softplus},
            verbose=False,
        )
    assert program is not None
    model = program.model
    if model.opset_imports[""] != OPSET:
        raise ModelError(f"PyTorch wrote opset {model.opset_imports['']}, not {OPSET}. Install torch 2.9 or later.")
    for name in module.state_dict():
        if name in model.graph.initializers and (value := model.graph.initializers.pop(name)).uses():
            value.const_value, value.name = None, prefix + name
            model.graph.inputs.append(value)
    onnxscript.optimizer.optimize(model)
    graph = onnxscript.ir.to_proto(model)
    del graph.graph.value_info[:]
    body = graph.graph
    parts: list[Any] = [graph, body, *body.node, *body.input, *body.output, *body.initializer]
    for part in parts:
        del part.metadata_props[:]  # stack traces, with the exporting machine's paths
    return graph


def _gelu(x: Any) -> Any:
    """In the order of operations that ONNX Runtime recognises and fuses; the exporter's own is not."""
    constants: list[Any] = [2**0.5, 1.0, 0.5]
    root_two, one, half = (op.CastLike(value, x) for value in constants)
    return op.Mul(op.Mul(x, op.Add(op.Erf(op.Div(x, root_two)), one)), half)


def _softplus(x: Any) -> Any:
    """ONNX Runtime's own operator takes one value at a time."""
    constants: list[Any] = [1.0, 80.0]
    one, largest = (op.CastLike(value, x) for value in constants)
    return op.Log(op.Add(op.Exp(op.Min(x, largest)), one))


def _places(weights: Path) -> dict[str, int]:
    """Where each tensor starts: a safetensors file is a JSON index, then the raw tensors."""
    with weights.open("rb") as file:
        index = json.loads(file.read(int.from_bytes(file.read(8), "little")))
        start = file.tell()
    return {name: start + entry["data_offsets"][0] for name, entry in index.items() if name != "__metadata__"}


def point_at(graph: onnx.GraphProto, file: str, places: dict[str, int]) -> None:
    """Turn the weight inputs into external data at these places in the file: float16, or bytes and their steps."""

    def stored(name: str, place: int, shape: list[int], kind: int) -> str:
        tensor = graph.initializer.add(name=name, dims=shape, data_type=kind, data_location=TensorProto.EXTERNAL)
        length = math.prod(shape) * helper.tensor_dtype_to_np_dtype(kind).itemsize
        for key, text in {"location": file, "offset": place, "length": length}.items():
            tensor.external_data.add(key=key, value=str(text))
        return name

    for value in [value for value in graph.input if value.name in places]:
        graph.input.remove(value)
        shape, wanted = [dim.dim_value for dim in value.type.tensor_type.shape.dim], value.type.tensor_type.elem_type
        name, nodes = value.name, []
        if name + STEP in places:
            whole = stored(f"{name}.int8", places[name], shape, TensorProto.INT8)
            source = f"{name}.fp32"
            if wanted == TensorProto.FLOAT16:  # TensorRT takes bytes in no other way
                step = stored(name + STEP, places[name + STEP], shape[:1], TensorProto.FLOAT)
                nodes = [helper.make_node("DequantizeLinear", [whole, step], [source], axis=0)]
            else:  # ONNX Runtime would repeat that operator at every pass, but does these once
                step = stored(name + STEP, places[name + STEP], shape[:1] + [1] * (len(shape) - 1), TensorProto.FLOAT)
                nodes = [
                    helper.make_node("Cast", [whole], [f"{name}.whole"], to=TensorProto.FLOAT),
                    helper.make_node("Mul", [f"{name}.whole", step], [source]),
                ]
        else:
            source = name if wanted == TensorProto.FLOAT16 else f"{name}.fp16"
            stored(source, places[name], shape, TensorProto.FLOAT16)
        if source != name:
            nodes.append(helper.make_node("Cast", [source], [name], to=wanted))
        for node in reversed(nodes):
            graph.node.insert(0, node)
