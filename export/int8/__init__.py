"""The INT8 graphs, made from the FP32 ones. Like those they hold no weights: they round the bundle's as they load."""

from pathlib import Path

from pcsdk.export.int8.calibration import calibration_inputs
from pcsdk.export.int8.editor import Editor
from pcsdk.export.int8.folding import fold_gains
from pcsdk.export.int8.pruning import prune_idle_branches
from pcsdk.export.int8.quantise import quantise
from pcsdk.export.int8.sharing import share_prompt_free
from pcsdk.export.int8.shortcuts import fuse_attention, group_pixels, shuffle_channels_last
from pcsdk.formats.bundle import INT8, STAGES, graph_name
from pcsdk.training.network import Network


def write_int8_graphs(network: Network, folder: Path) -> None:
    """`folder` holds this network's weights and FP32 graphs."""
    inputs = calibration_inputs(network)
    graphs = encoder, decoder = [Editor(folder / graph_name(stage, "fp32")) for stage in STAGES]
    for stage, graph in zip(STAGES, graphs, strict=True):
        for rewrite in fold_gains, group_pixels, shuffle_channels_last, fuse_attention:
            rewrite(graph)
        if graph is decoder:
            prune_idle_branches(graph, inputs[stage])
        quantise(graph, inputs[stage])
    share_prompt_free(encoder, decoder)
    for stage, graph in zip(STAGES, graphs, strict=True):
        (folder / graph_name(stage, INT8)).write_bytes(graph.serialised())
