"""A tiny bundle, laid out like a real one, whose answers NumPy can work out."""

import numpy as np
import onnx
from onnx import TensorProto, helper
from safetensors.numpy import save

from pcsdk.formats.bundle import WEIGHTS, Bundle, graph_name

TILE = 256
CHANNELS = 4
MIXER = (np.arange(CHANNELS * 3).reshape(CHANNELS, 3, 1, 1) / 1024).astype(np.float16)
TYPES = {"fp32": TensorProto.FLOAT, "fp16": TensorProto.FLOAT16}
FEATURES_SHAPE = [1, CHANNELS, "rows", "columns"]


def make_bundle(folder, gain=1, pool="AveragePool"):
    folder.mkdir(parents=True, exist_ok=True)
    weights = save({"mixer": MIXER * np.float16(gain)})
    (folder / WEIGHTS).write_bytes(weights)
    for precision, dtype in TYPES.items():
        graphs = {"encoder": _encoder(dtype, len(weights) - MIXER.nbytes, pool), "decoder": _decoder(dtype)}
        for stage, graph in graphs.items():
            model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=9)
            (folder / graph_name(stage, precision)).write_bytes(model.SerializeToString())
    return Bundle.seal(
        folder, name="toy", channels=CHANNELS, steps=1, tile=TILE, object_side=32, threshold=0.5, least_likeness=0.5
    )


def picture(height, width, seed=0):
    return np.random.default_rng(seed).integers(0, 256, (height, width, 3), dtype=np.uint8)


def prompt(seed=0):
    random = np.random.default_rng(seed)
    return {"tokens": random.random((2, CHANNELS, 1, 1), np.float32), "bias": random.random(1, np.float32)}


def features(pixels):
    height, width, _ = pixels.shape
    cells = pixels.reshape(height // 8, 8, width // 8, 8, 3).mean(axis=(1, 3))
    return np.einsum("ck,hwk->chw", MIXER[:, :, 0, 0].astype(float), cells)


def assert_answer(answer, pixels, prompt):
    maps = (features(pixels) * prompt["tokens"]).sum(axis=1) + prompt["bias"]
    expected = {"maps": maps, "peaks": maps.max(axis=(1, 2))}
    assert answer.keys() == expected.keys()
    for name, values in expected.items():
        assert (answer[name].dtype, answer[name].shape) == (np.float32, values.shape)
        np.testing.assert_allclose(answer[name], values, rtol=5e-3)


def _encoder(dtype, offset, pool):
    mixer = TensorProto(name="mixer", data_type=TensorProto.FLOAT16, dims=MIXER.shape, data_location="EXTERNAL")
    for key, value in {"location": WEIGHTS, "offset": offset, "length": MIXER.nbytes}.items():
        mixer.external_data.add(key=key, value=str(value))
    nodes = [
        helper.make_node("Cast", ["pixels"], ["levels"], to=dtype),
        helper.make_node("Transpose", ["levels"], ["planes"], perm=[0, 3, 1, 2]),
        helper.make_node(pool, ["planes"], ["cells"], kernel_shape=[8, 8], strides=[8, 8]),
        helper.make_node("Cast", ["mixer"], ["kernel"], to=dtype),
        helper.make_node("Conv", ["cells", "kernel"], ["features"]),
    ]
    inputs = [helper.make_tensor_value_info("pixels", TensorProto.UINT8, [1, "height", "width", 3])]
    outputs = [helper.make_tensor_value_info("features", dtype, FEATURES_SHAPE)]
    return helper.make_graph(nodes, "encoder", inputs, outputs, [mixer])


def _decoder(dtype):
    nodes = [
        helper.make_node("Cast", ["features"], ["wide"], to=TensorProto.FLOAT),
        helper.make_node("Mul", ["wide", "tokens"], ["products"]),
        helper.make_node("ReduceSum", ["products", "channel_axis"], ["matches"], keepdims=0),
        helper.make_node("Add", ["matches", "bias"], ["maps"]),
        helper.make_node("ReduceMax", ["maps", "map_axes"], ["peaks"], keepdims=0),
    ]
    axes = {"channel_axis": [1], "map_axes": [1, 2]}
    constants = [onnx.numpy_helper.from_array(np.array(values, np.int64), name) for name, values in axes.items()]
    inputs = [_float32(name, array.shape) for name, array in prompt().items()]
    inputs.append(helper.make_tensor_value_info("features", dtype, FEATURES_SHAPE))
    outputs = [_float32("maps", [2, "rows", "columns"]), _float32("peaks", [2])]
    return helper.make_graph(nodes, "decoder", inputs, outputs, constants)


def _float32(name, shape):
    return helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)
