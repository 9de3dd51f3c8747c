"""Move batch norms and layer scales into the weights of the layers before them."""

import numpy as np

from pcsdk.export.int8.editor import Editor, Value, is_constant, made_by


def fold_gains(graph: Editor) -> None:
    for node in graph.nodes("BatchNormalization", "Mul"):
        source, gain, *rest = node.inputs
        if node.op_type == "BatchNormalization":
            bias, mean, variance = rest
            epsilon = node.attributes.get_float("epsilon", 1e-5)
            gain = graph.op("Div", gain, graph.op("Sqrt", graph.op("Add", variance, epsilon)))
            _scale(graph, source, gain, graph.op("Sub", bias, graph.op("Mul", mean, gain)))
        elif gain.name.endswith(".gamma"):
            _scale(graph, source, gain, None)
        else:
            continue
        node.outputs[0].replace_all_uses_with(source)


def _scale(graph: Editor, value: Value, gain: Value, shift: Value | None) -> None:
    """Make each channel of `value` come out multiplied by its gain, plus its shift."""
    node = value.producer()
    if made_by(value, "DepthToSpace"):
        gain, shift = (one and _each_repeated(graph, one, 4) for one in (gain, shift))
        _scale(graph, node.inputs[0], gain, shift)
    elif made_by(value, "Resize"):
        _scale(graph, node.inputs[0], gain, shift)
    elif made_by(value, "Add"):
        _scale(graph, node.inputs[0], gain, shift)
        if is_constant(node.inputs[1]):
            node.replace_input_with(1, graph.op("Mul", node.inputs[1], gain))
        else:
            _scale(graph, node.inputs[1], gain, None)
    elif made_by(value, "MatMul"):
        node.replace_input_with(1, graph.op("Mul", node.inputs[1], gain))
    else:
        node.resize_inputs(3)
        _, weight, bias = node.inputs
        bias = bias and graph.op("Mul", bias, gain)
        node.replace_input_with(1, graph.op("Mul", weight, graph.op("Reshape", gain, np.array([-1, 1, 1, 1]))))
        node.replace_input_with(2, graph.op("Add", bias, shift) if bias and shift else bias or shift)


def _each_repeated(graph: Editor, vector: Value, times: int) -> Value:
    return graph.op("Reshape", graph.op("Tile", graph.op("Unsqueeze", vector, [1]), [1, times]), [-1])
