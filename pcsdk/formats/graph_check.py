"""Refuse an ONNX graph that could read another file or start native code.

The runtimes do not: ONNX Runtime before 1.24 reads tensors from any path, and TensorRT takes an unknown operator for a
plug-in. The `onnx` package is too large to need at run time, so this reads the protobuf itself, and takes only the
fields that it knows to be harmless.
"""

from collections.abc import Iterator

MAX_FIELDS = 500_000  # some fifty times a shipped graph's

# By message, the field numbers of onnx.proto that may appear, and the message that each holds if it needs a look.
# Left out are subgraphs, functions, sparse tensors and training data, any of which could hide a tensor or a node.
_FIELDS: dict[str, dict[int, str | None]] = {
    "model": {**dict.fromkeys((1, 2, 3, 4, 5, 6, 8, 14)), 7: "graph"},
    "graph": {**dict.fromkeys((2, 10, 11, 12, 13, 16)), 1: "node", 5: "tensor"},
    "node": {**dict.fromkeys((1, 2, 3, 4, 6, 7, 9)), 5: "attribute"},
    "attribute": {**dict.fromkeys((1, 2, 3, 4, 7, 8, 9, 13, 20)), 5: "tensor"},
    "tensor": {**dict.fromkeys((1, 2, 4, 5, 7, 8, 9, 10, 11, 12, 14, 16)), 13: "external entry"},
    "external entry": dict.fromkeys((1, 2)),
}
_OPERATOR, _DOMAIN, _NAME, _KEY, _VALUE = 4, 7, 1, 1, 2
_STANDARD = """
Abs Add And ArgMax ArgMin AveragePool BatchNormalization Cast CastLike Ceil Clip Concat Constant ConstantOfShape Conv
ConvInteger ConvTranspose Cos CumSum DepthToSpace DequantizeLinear Div Dropout DynamicQuantizeLinear Einsum Elu Equal
Erf Exp Expand Flatten Floor Gather GatherElements GatherND Gelu Gemm GlobalAveragePool GlobalMaxPool Greater
GreaterOrEqual GridSample HardSigmoid HardSwish Identity InstanceNormalization IsInf IsNaN LayerNormalization LeakyRelu
Less LessOrEqual Log LogSoftmax LpNormalization MatMul MatMulInteger Max MaxPool Mean Min Mod Mul Neg Not Or Pad Pow
PRelu QLinearConv QLinearMatMul QuantizeLinear Range Reciprocal ReduceL1 ReduceL2 ReduceMax ReduceMean ReduceMin
ReduceProd ReduceSum ReduceSumSquare Relu Reshape Resize Round ScatterElements ScatterND Shape Sigmoid Sign Sin Size
Slice Softmax Softplus SpaceToDepth Split Sqrt Squeeze Sub Sum Tanh Tile TopK Transpose Trilu Unsqueeze Where Xor
"""
_CONTRIBUTED = "DynamicQuantizeMatMul Gelu MatMulIntegerToFloat MultiHeadAttention QLinearAdd QLinearMul"
_OPERATORS = {b"": frozenset(_STANDARD.encode().split()), b"com.microsoft": frozenset(_CONTRIBUTED.encode().split())}


def check_graph(content: bytes, weights: str) -> None:
    """Raises ValueError. `weights` is the name of the one file that its tensors may lie in."""
    waiting, fields = [("model", content)], 0
    while waiting:
        kind, message = waiting.pop()
        texts: dict[int, list[bytes]] = {}
        for number, value in _fields(message):
            if number not in _FIELDS[kind]:
                raise ValueError(f"an ONNX {kind} has field {number}, which pcsdk's graphs do not use")
            if (fields := fields + 1) > MAX_FIELDS:
                raise ValueError(f"it has over {MAX_FIELDS:,} fields")
            if value is not None and (inner := _FIELDS[kind][number]):
                waiting.append((inner, value))
            elif value is not None:
                texts.setdefault(number, []).append(value)
        _check_message(kind, texts, weights.encode())


def _check_message(kind: str, texts: dict[int, list[bytes]], weights: bytes) -> None:
    def text(number: int) -> bytes:
        first, *more = texts.get(number, [b""])
        if more:  # readers might differ on which one holds
            raise ValueError(f"an ONNX {kind} has field {number} twice")
        return first

    if kind == "node" and text(_OPERATOR) not in _OPERATORS.get(text(_DOMAIN), ()):
        raise ValueError(f"the operator {_shown(text(_OPERATOR))} is not one that pcsdk runs")
    if kind == "attribute" and text(_NAME).startswith(b"plugin"):  # TensorRT then swaps even a standard operator
        raise ValueError("it asks for a TensorRT plug-in")
    if kind == "external entry":
        key, value = text(_KEY), text(_VALUE)
        if not (value.isdigit() if key in (b"offset", b"length") else (key, value) == (b"location", weights)):
            raise ValueError(f"a tensor has the {_shown(key)} {_shown(value)}, and may lie only in {weights.decode()}")


def _shown(text: bytes) -> str:
    return repr(text[:80].decode(errors="replace"))


def _fields(message: bytes) -> Iterator[tuple[int, bytes | None]]:
    """Each field's number, and its bytes if it is text or a message."""
    place = 0
    while place < len(message):
        tag, place = _varint(message, place)
        number, wire = divmod(tag, 8)
        if wire == 0:
            size, place = 0, _varint(message, place)[1]
        elif wire == 2:
            size, place = _varint(message, place)
        elif wire in (1, 5):
            size = 8 if wire == 1 else 4
        else:
            raise ValueError("it is not ONNX")
        if place + size > len(message):
            raise ValueError("it is cut off")
        yield number, message[place : place + size] if wire == 2 else None
        place += size


def _varint(message: bytes, start: int) -> tuple[int, int]:
    value = 0
    for step, byte in enumerate(message[start : start + 10]):
        value |= (byte & 127) << 7 * step
        if byte < 128:
            return value, start + step + 1
    raise ValueError("it is cut off")
