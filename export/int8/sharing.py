"""Move what the decoder computes from the features alone into the encoder, so that all prompts share it."""

import numpy as np
import onnx_ir as ir

from pcsdk.backends.contract import CELLS, PIXELS
from pcsdk.export.int8.editor import Editor, Value, is_constant
from pcsdk.export.int8.shortcuts import CHANNELS_LAST
from pcsdk.formats.bundle import ALIGN

FLOAT = ir.TensorType(ir.DataType.FLOAT)


def share_prompt_free(encoder: Editor, decoder: Editor) -> None:
    cells = _pass_channels_last(encoder, decoder)
    twins = {cells: encoder.graph.outputs[0]}

    def twin(value: Value) -> Value:
        if value is None or value in twins:
            return twins.get(value)
        if value.is_initializer():
            return encoder.constant(value.const_value)
        node = value.producer()
        return encoder.op(node.op_type, *map(twin, node.inputs), domain=node.domain, **node.attributes)

    for node in decoder.nodes():
        varying = [value for value in node.inputs if value is not None and not is_constant(value)]
        if node.op_type != "Shape" and varying and all(value in twins for value in varying):
            twins[node.outputs[0]] = twin(node.outputs[0])
    for value in reversed(twins.copy()):
        # A reshape is free inside a graph, but a copy at its end.
        if value is cells or value.producer().op_type == "Reshape":
            continue
        if any(_is_needed(user.outputs[0], twins) for user in value.consumers()):
            output = twins[value]
            output.name, output.type = f"shared{len(encoder.graph.outputs)}", FLOAT
            encoder.graph.outputs.append(output)
            decoder.graph.inputs.append(given := ir.val(output.name, type=FLOAT))
            value.replace_all_uses_with(given)
    _declare_ranks(encoder, decoder)


def _declare_ranks(encoder: Editor, decoder: Editor) -> None:
    """ONNX asks this of every input and output."""
    outputs, inputs = list(encoder.graph.outputs), {value.name: value for value in decoder.graph.inputs}
    arrays = next(encoder.evaluate(outputs, [{PIXELS: np.zeros((1, ALIGN, ALIGN, 3), np.uint8)}]))
    for output, array in zip(outputs, arrays, strict=True):
        output.shape = inputs[output.name].shape = ir.Shape([None] * array.ndim)


def _is_needed(value: Value, twins: dict[Value, Value]) -> bool:
    """Whether the decoder must still compute it."""
    if value not in twins:
        return True
    return value.producer().op_type == "Reshape" and any(user.outputs[0] not in twins for user in value.consumers())


def _pass_channels_last(encoder: Editor, decoder: Editor) -> Value:
    """Both graphs work in that layout, so the features need not be turned and turned back."""
    output = encoder.graph.outputs[0] = encoder.op("Transpose", encoder.graph.outputs[0], perm=CHANNELS_LAST)
    output.name, output.type = CELLS, FLOAT
    features, cells = decoder.graph.inputs[0], ir.val(CELLS, type=FLOAT)
    for node in features.consumers():
        if node.op_type == "Shape":
            side = {name: node.attributes.get_int(name) - 1 for name in ("start", "end")}
            node.outputs[0].replace_all_uses_with(decoder.op("Shape", cells, **side))
        else:
            node.outputs[0].replace_all_uses_with(cells)
    decoder.graph.inputs[0] = cells
    return cells
