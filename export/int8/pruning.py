"""Cut off side branches that training has left idle."""

from collections.abc import Sequence

import numpy as np

from pcsdk.backends.contract import Arrays
from pcsdk.export.int8.calibration import observe
from pcsdk.export.int8.editor import Editor, made_by

IDLE = 0.1  # of the main branch's variation: little more than rounding to bytes adds


def prune_idle_branches(graph: Editor, inputs: Sequence[Arrays]) -> None:
    """An enlarged map that hardly varies is as good as its mean."""
    if not (sums := [node for node in graph.nodes("Add") if made_by(node.inputs[1], "Resize")]):
        return
    seen = observe(graph, [value for node in sums for value in node.inputs], inputs)
    for node in sums:
        main, side = (seen[value] for value in node.inputs)
        if np.linalg.norm(side.deviation) < IDLE * np.linalg.norm(main.deviation):
            biased = node.inputs[0].producer().inputs[0].producer()  # the main branch ends by adding a vector
            biased.replace_input_with(1, graph.op("Add", biased.inputs[1], side.mean))
            node.outputs[0].replace_all_uses_with(node.inputs[0])
