"""Run a graph's heavy layers in integers: unsigned bytes for each tensor, and signed ones for each output's weights."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pcsdk.backends.contract import Arrays
from pcsdk.export.int8.calibration import Seen, observe
from pcsdk.export.int8.editor import CONTRIB, Editor, Node, Value, is_constant, made_by, shape_of

WEIGHT_STEPS = 63  # without VNNI, x86 adds pairs of products in 16 bits, which a larger weight would overflow
SIGNED = np.int8(0)
MOVES = ("MaxPool", "Reshape", "Transpose")  # these work on bytes as they are


@dataclass
class Layer:
    node: Node  # a convolution, or a matrix product whose bias is the next node's
    weight: Value  # whole numbers, in the layout that the node takes
    scale: np.ndarray
    bias: np.ndarray


def quantise(graph: Editor, inputs: Sequence[Arrays]) -> None:
    heavy = _heavy_nodes(graph)
    _even_out(graph, heavy, inputs)
    nodes = graph.nodes()
    sums = [node for node in nodes if node.op_type == "Add" and not any(map(is_constant, node.inputs))]
    watched = [node.inputs[0] for node in heavy] + [_result(node) for node in heavy + sums if _is_map(node)]
    seen = observe(graph, watched, inputs)
    layers = _round_weights(graph, heavy, seen, inputs[0])
    for node in nodes:
        sources = [made_by(value, "DequantizeLinear") for value in node.inputs if value is not None]
        if node in layers:
            result, replacement = _integer_layer(graph, layers[node], seen)
        elif node.op_type == "Add" and all(sources):
            result, grid = _result(node), seen[_result(node)].grid
            total = graph.op("QLinearAdd", *(one for source in sources for one in source.inputs), *grid, domain=CONTRIB)
            replacement = graph.op("DequantizeLinear", total, *grid)
        elif node.op_type in MOVES and sources[0]:
            result, (whole, *grid) = node.outputs[0], sources[0].inputs
            moved = graph.op(node.op_type, whole, *node.inputs[1:], **node.attributes)
            replacement = graph.op("DequantizeLinear", moved, *grid)
        elif node.op_type == "Shape" and sources[0]:
            result, replacement = node.outputs[0], graph.op("Shape", sources[0].inputs[0], **node.attributes)
        else:
            continue
        result.replace_all_uses_with(replacement)


def _heavy_nodes(graph: Editor) -> list[Node]:
    """All but the layers whose outputs need more than 256 levels: the patch embedding and the final maps."""
    convolutions = [node for node in graph.nodes("Conv") if node.attributes.get_ints("strides")[1] <= 2]
    if graph.graph.outputs[0].name == "scores":
        convolutions.pop()
    products = [node for node in graph.nodes("MatMul") if is_constant(node.inputs[1]) and _suits(node.inputs[1])]
    return convolutions + products


def _suits(weight: Value) -> bool:
    """Not a small layer, nor the one after a GELU, whose rare large inputs would be clipped: crowds then count low."""
    outputs, inputs = shape_of(weight)[:2]
    return outputs >= inputs >= 256


def _is_map(node: Node) -> bool:
    return node.op_type == "Conv" or (node.op_type == "Add" and any(_follows_conv(value) for value in node.inputs))


def _follows_conv(value: Value) -> bool:
    node = value.producer()
    return node is not None and (node.op_type == "Conv" or (node.op_type == "Relu" and _follows_conv(node.inputs[0])))


def _result(node: Node) -> Value:
    """A ReLU is free: the bytes' range then starts at zero."""
    users = node.outputs[0].consumers()
    return users[0].outputs[0] if [user.op_type for user in users] == ["Relu"] else node.outputs[0]


def _even_out(graph: Editor, heavy: list[Node], inputs: Sequence[Arrays]) -> None:
    """A transformer has a few huge channels. Shift half of their excess into the weights, as SmoothQuant does."""
    readers: dict[Value, list[Node]] = {}
    for node in heavy:
        if node.op_type == "MatMul" or (made_by(node.inputs[0], "Transpose") and shape_of(node.inputs[1])[2] == 1):
            readers.setdefault(node.inputs[0], []).append(node)
    if not readers:
        return
    seen = observe(graph, list(readers), inputs)
    kernels = next(graph.evaluate([nodes[0].inputs[1] for nodes in readers.values()], inputs[:1]))
    for (value, nodes), kernel in zip(readers.items(), kernels, strict=True):
        kernel = _by_output(kernel)[..., 0]
        reach = seen[value].reach
        use = np.linalg.norm(kernel / np.abs(kernel).max(1, keepdims=True), axis=0)
        gain = np.sqrt(reach.clip(0.1 * np.median(reach)) / use)
        gain = gain if nodes[0].op_type == "MatMul" else gain[:, None, None]
        if norm := made_by(value, "LayerNormalization"):
            for slot in 1, 2:
                norm.replace_input_with(slot, graph.op("Div", norm.inputs[slot], gain))
        else:
            value = graph.op("Mul", value, 1 / gain)
        for node in nodes:
            node.replace_input_with(0, value)
            node.replace_input_with(1, graph.op("Mul", node.inputs[1], gain[:, None] if gain.ndim == 1 else gain))


def _round_weights(graph: Editor, heavy: list[Node], seen: dict[Value, Seen], feed: Arrays) -> dict[Node, Layer]:
    wanted = [value for node in heavy for value in (node.inputs[1], _bias_holder(node).inputs[-1])]
    arrays = next(graph.evaluate(wanted, [feed]))
    kernels, biases = arrays[::2], arrays[1::2]
    layers = {}
    for node, kernel, bias in zip(heavy, kernels, biases, strict=True):
        least = np.abs(bias) / seen[node.inputs[0]].grid[0] / 2**29 + 1e-12  # the bias must fit 32 bits
        scale = np.maximum(np.abs(_by_output(kernel)).max((1, 2)) / WEIGHT_STEPS, least)
        layers[node] = Layer(node, _rounded(graph, node.inputs[1], kernel.shape, scale), scale, bias)
    wholes = next(graph.evaluate([layer.weight for layer in layers.values()], [feed]))
    for layer, kernel, whole in zip(layers.values(), kernels, wholes, strict=True):
        lost = (_by_output(kernel) - _by_output(whole) * layer.scale[:, None, None]).sum(2)
        layer.bias = layer.bias + lost @ seen[layer.node.inputs[0]].mean  # make up for what rounding loses on average
    return layers


def _rounded(graph: Editor, weight: Value, shape: tuple[int, ...], scale: np.ndarray) -> Value:
    """Carry each tap's rounding error on to the next. Neighbouring cells are alike, so the errors cancel."""
    if len(shape) == 2 or shape[2:] == (1, 1):
        return graph.op("QuantizeLinear", weight, scale, np.zeros(len(scale), np.int8), axis=int(len(shape) == 2))
    path = np.arange(shape[2] * shape[3]).reshape(shape[3], shape[2])
    path[1::2] = path[1::2, ::-1]
    running = (path.T.reshape(-1, 1) <= path.T.ravel()).astype(np.float32)
    taps = graph.op("Reshape", graph.op("Div", weight, scale[:, None, None, None]), [-1, path.size])
    taps = graph.op("MatMul", graph.op("Round", graph.op("MatMul", taps, running)), np.linalg.inv(running))
    return graph.op("QuantizeLinear", graph.op("Reshape", taps, shape), 1.0, SIGNED)


def _integer_layer(graph: Editor, layer: Layer, seen: dict[Value, Seen]) -> tuple[Value, Value]:
    """The value that the layer gave, and what takes its place."""
    node = layer.node
    if source := made_by(node.inputs[0], "DequantizeLinear"):
        whole, step, zero = source.inputs
        step, zero = step.const_value.numpy(), zero.const_value.numpy()
    else:
        step, zero = seen[node.inputs[0]].grid
        whole = graph.op("QuantizeLinear", node.inputs[0], step, zero)
        rounded = graph.op("DequantizeLinear", whole, step, zero)
        for user in node.inputs[0].consumers():  # a second layer or a residual sum can then share the bytes
            if user is not node and _is_map(user):
                user.replace_input_with(user.inputs.index(node.inputs[0]), rounded)
    if node.op_type == "MatMul":
        factors = whole, layer.weight, step, layer.scale, zero, SIGNED, layer.bias
        return _bias_holder(node).outputs[0], graph.op("MatMulIntegerToFloat", *factors, domain=CONTRIB)
    grid, bias = seen[_result(node)].grid, np.round(layer.bias / layer.scale / step).astype(np.int32)
    operands = whole, step, zero, layer.weight, layer.scale, SIGNED, *grid, bias
    return _result(node), graph.op("DequantizeLinear", graph.op("QLinearConv", *operands, **node.attributes), *grid)


def _bias_holder(node: Node) -> Node:
    return node if node.op_type == "Conv" else node.outputs[0].consumers()[0]


def _by_output(kernel: np.ndarray) -> np.ndarray:
    """As (outputs, inputs, taps)."""
    return kernel.T[..., None] if kernel.ndim == 2 else kernel.reshape(*kernel.shape[:2], -1)
