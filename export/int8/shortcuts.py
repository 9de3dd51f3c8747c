"""Rewrites that give the same answers sooner in ONNX Runtime, whose integer layers keep channels last."""

import numpy as np
import onnx_ir as ir

from pcsdk.export.int8.editor import CONTRIB, Editor, made_by, shape_of
from pcsdk.training.encoder import HEAD_WIDTH, MEAN, SPREAD

CHANNELS_LAST, CHANNELS_FIRST = [0, 2, 3, 1], [0, 3, 1, 2]


def group_pixels(graph: Editor) -> None:
    """Feed the first convolution four raw pixels as twelve channels, and have it write two cells at a time.

    The fast integer kernel takes channels in fours, so three would fall back to one that is twice as slow.
    """
    for node in graph.nodes("Conv"):
        _, weight, *bias = node.inputs
        if shape_of(weight)[1:] != (3, 7, 7):
            continue
        cells = shape_of(weight)[0]
        # Bytes can only be centred on a whole number.
        offset = graph.op("Mul", graph.op("ReduceSum", weight, [1, 2, 3], keepdims=0), (int(MEAN) - MEAN) / SPREAD)
        shift = graph.op("Tile", graph.op("Add", *bias, offset), [2])
        bgr = graph.op("Transpose", graph.op("Gather", weight, [2, 1, 0], axis=1), perm=CHANNELS_LAST)
        pair = graph.op("Concat", *(graph.op("Pad", bgr, [left, 5 - left], None, [2]) for left in (1, 3)), axis=0)
        weight = graph.op("Transpose", graph.op("Reshape", pair, [0, 7, 3, 12]), perm=CHANNELS_FIRST)
        fours = graph.op("Transpose", graph.op("Reshape", graph.graph.inputs[0], [1, 0, -1, 12]), perm=CHANNELS_FIRST)
        image = graph.op("DequantizeLinear", fours, 1 / SPREAD, np.uint8(MEAN))
        twos = graph.op("Relu", graph.op("Conv", image, weight, shift, strides=[2, 1], pads=[3, 1, 3, 1]))
        ones = graph.op("Reshape", graph.op("Transpose", twos, perm=CHANNELS_LAST), [1, 0, -1, cells])
        (relu,) = node.outputs[0].consumers()
        relu.outputs[0].replace_all_uses_with(graph.op("Transpose", ones, perm=CHANNELS_FIRST))


def shuffle_channels_last(graph: Editor) -> None:
    """Order a convolution's outputs so that the pixel shuffle after it copies whole runs of bytes."""
    for node in graph.nodes("DepthToSpace"):
        if not (conv := made_by(node.inputs[0], "Conv")):
            continue
        channels = shape_of(conv.inputs[1])[0] // 4
        for slot in 1, 2:
            order = np.arange(4 * channels).reshape(channels, 4).T.ravel()
            conv.replace_input_with(slot, graph.op("Gather", conv.inputs[slot], order))
        last = graph.op("Transpose", conv.outputs[0], perm=CHANNELS_LAST)
        rows = graph.op("Transpose", graph.op("Reshape", last, [1, 0, 0, 2, 2 * channels]), perm=[0, 1, 3, 2, 4])
        shape = graph.op("Div", graph.op("Mul", graph.op("Shape", last), [1, 2, 2, 1]), [1, 1, 1, 4])
        shuffled = graph.op("Transpose", graph.op("Reshape", rows, shape), perm=CHANNELS_FIRST)
        node.outputs[0].replace_all_uses_with(shuffled)


def fuse_attention(graph: Editor) -> None:
    """One operator, which never holds the whole table of attention weights."""
    for node in graph.nodes("Softmax"):
        start, end = node.inputs[0], node.outputs[0]
        while not made_by(start, "Add"):  # the queries, keys and values, side by side
            start = start.producer().inputs[0]
        while not made_by(end, "Reshape"):
            end = end.consumers()[0].outputs[0]
        parts = ir.node("Split", [start], {"axis": 2, "num_outputs": 3}, num_outputs=3, graph=graph.graph).outputs
        heads = shape_of(start.producer().inputs[1])[0] // 3 // HEAD_WIDTH
        end.replace_all_uses_with(graph.op("MultiHeadAttention", *parts, domain=CONTRIB, num_heads=heads))
