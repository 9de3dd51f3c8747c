"""Whatever a parser is given, it gives something that works or raises a PcsdkError.

Seeded, and quick. `PCSDK_FUZZ=5000 pytest tests/test_fuzz.py` tries that many fresh cases for each.
"""

import copy
import io
import json
import os
from contextlib import suppress

import cv2
import numpy as np
import pytest
from clips import BOX, shelf
from drawn import text
from hostile import PROMPT, copy_bundle, reseal
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st
from PIL import Image
from serving import png, serving

import pcsdk
from pcsdk.backends import engine_folder
from pcsdk.backends.trt import Target
from pcsdk.formats.bundle import MANIFEST, WEIGHTS, Bundle
from pcsdk.formats.graph_check import check_graph
from pcsdk.formats.marks import read_marks
from pcsdk.formats.names_check import check_embeddings
from pcsdk.io.pictures import decode_picture
from pcsdk.text.vocabulary import Vocabulary

LONG = int(os.environ.get("PCSDK_FUZZ", 0))
fuzz = settings(max_examples=LONG or 100, derandomize=not LONG, suppress_health_check=list(HealthCheck))

FRAME = shelf(5)[8:72, 8:104].copy()
ZONES = pcsdk.Zones({"a": [(0, 0), (50, 0), (50, 50)]}, {"b": [(0, 20), (60, 20)]}, (96, 64)).to_dict()
EDGES = [0, 1, -1, 0.11, 1.1e-4, 0.5, 2, 31, 2048, 99_999, 2**31, 2**63, 10**400, 3e38, 1e308, 5e-324]
NUMBERS = st.sampled_from(EDGES) | st.integers(-5, 120) | st.floats(-5, 120) | st.floats()
WORDS = st.sampled_from(["", " ", "\ud800", "\x1b[2J", "\0", "../x", "=1", "a" * 300, "ball"]) | st.text(max_size=4)
VALUES = st.recursive(
    NUMBERS | WORDS | st.none() | st.booleans(),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(WORDS, inner, max_size=2),
    max_leaves=6,
)


@st.composite
def changed(draw, whole):
    """JSON with a few of its parts replaced or removed, at any depth."""
    root = [copy.deepcopy(whole)]
    for _ in range(draw(st.integers(1, 3))):
        parent, key = root, 0
        while isinstance(part := parent[key], list | dict) and part and draw(st.integers(0, 7)) < 7:
            parent, key = part, draw(st.sampled_from(list(part) if isinstance(part, dict) else range(len(part))))
        if parent is not root and draw(st.integers(0, 7)) == 7:
            del parent[key]
        else:
            parent[key] = draw(NUMBERS if isinstance(part, int | float) and draw(st.booleans()) else VALUES)
    return json.dumps(root[0]).encode()


@st.composite
def mangled(draw, content, head=200):
    """Bytes with a few changed, added or cut, most of them near the start."""
    content = bytearray(content)
    for _ in range(draw(st.integers(1, 4))):
        place = draw(st.integers(0, head) | st.integers(0, len(content)))
        patch = draw(st.binary(max_size=4) | st.sampled_from([b"\xff\xff", b"\0\0", b"\x7f"]))
        content[place : place + draw(st.sampled_from([len(patch)] * 5 + [0, 9, len(content)]))] = patch
    return bytes(content)


def refused_or_fine():
    return suppress(pcsdk.PcsdkError)


def assert_sound(result):
    assert all(np.isfinite(array).all() for array in (result.points, result.boxes, result.scores, result.density))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return copy_bundle(tmp_path_factory.mktemp("fuzz") / "bundle")


@fuzz
@given(st.data())
def test_manifest(folder, data):
    whole = (Bundle.open("nano").folder / MANIFEST).read_bytes()
    (folder / MANIFEST).write_bytes(data.draw(changed(json.loads(whole)) | mangled(whole)))
    try:
        with refused_or_fine(), pcsdk.Counter(folder, "cpu", 1) as counter:
            assert_sound(counter.count(FRAME, box=(16, 16, 48, 48)))
    finally:
        (folder / MANIFEST).write_bytes(whole)


@fuzz
@given(st.data())
def test_graph(data):
    """What we let through, the real protobuf reader finds no other file in."""
    onnx = pytest.importorskip("onnx")
    from google.protobuf.message import DecodeError

    model = onnx.load(Bundle.open("nano").graph("encoder", "fp16"), load_external_data=False)
    del model.graph.node[1:], model.graph.initializer[2:], model.graph.value_info[:]
    content = data.draw(mangled(model.SerializeToString(), 400))
    try:
        check_graph(content, WEIGHTS)
        graph = onnx.load_from_string(content).graph
    except (ValueError, DecodeError):
        return
    assert {one.value for tensor in graph.initializer for one in tensor.external_data if one.key == "location"} <= {
        WEIGHTS
    }


@settings(fuzz, max_examples=LONG or 30)
@given(st.data())
def test_stored_names(folder, data):
    reseal(folder, {"names.json": data.draw(changed({"ball": PROMPT}))}, names=["ball"])
    with refused_or_fine(), pcsdk.Counter(folder, "cpu", 1) as counter:
        assert_sound(counter.count(FRAME, text="ball"))


@fuzz
@given(st.data())
def test_embedded_names(data):
    np.savez(file := io.BytesIO(), words=["ball"], common=["ball"], embeddings=np.zeros((1, 512), np.float16))
    content = data.draw(mangled(file.getvalue()))
    try:
        check_embeddings(content, ["ball"])
    except ValueError:
        return
    no_tower = type("NoTower", (), {"embed": lambda name: pytest.fail(name)})
    assert Vocabulary(no_tower, io.BytesIO(content)).embed(["ball"]).shape == (1, 512)


@fuzz
@given(st.data())
def test_prompt(nano, data):
    ours = json.loads(nano.prompt(FRAME, box=(16, 16, 48, 48)).to_bytes())  # with a token that is used
    with refused_or_fine():
        content = data.draw(changed(PROMPT) | changed(ours) | mangled(json.dumps(ours).encode()))
        prompt = pcsdk.Prompt.from_bytes(content)
        assert len(pcsdk.Prompt.from_bytes(prompt.to_bytes()).exemplars) == len(prompt.exemplars)
        assert_sound(nano.count(FRAME, prompt=pcsdk.Prompt(prompt.exemplars)))


PAIRS = st.tuples(*[st.sampled_from([0.11, 1, 9, 96, 2048, 1e8, 1e300])] * 2)


@fuzz
@given(PAIRS, PAIRS, PAIRS, st.sampled_from([1.1e-4, 0.01, 0.3, 1]))
def test_prompt_at_the_ends_of_its_ranges(nano, size, picture_size, picture_centre, zoom):
    numbers = {"size": size, "picture_size": picture_size, "picture_centre": picture_centre, "zoom": zoom}
    content = json.dumps(PROMPT | {"exemplars": [PROMPT["exemplars"][0] | numbers | {"tokens": {}}]})
    with refused_or_fine():
        assert_sound(nano.count(FRAME, prompt=pcsdk.Prompt.from_bytes(content.encode())))


@fuzz
@given(changed(ZONES) | mangled(json.dumps(ZONES).encode()))
def test_zones(content):
    with refused_or_fine():
        zones = pcsdk.Zones.from_bytes(content)
        zones.check_within(FRAME.shape)
        assert set(zones.count(np.array([[40.0, 9]]), FRAME.shape).values()) <= {0, 1}
        assert pcsdk.Zones.from_dict(zones.to_dict()) == zones


@fuzz
@given(st.data())
def test_engine_record(tmp_path_factory, monkeypatch, data):
    monkeypatch.setenv("PCSDK_CACHE", str(tmp_path_factory.getbasetemp() / "cache"))
    folder, recipe = tmp_path_factory.getbasetemp() / "engines", engine_folder.Recipe("id", Target(*"abcd"), "settings")
    if not folder.exists():
        engine_folder.write(folder, recipe, Bundle.open("nano"), {"encoder": b"1", "decoder": b"2"})
    whole = (record := folder / engine_folder.RECORD).read_bytes()
    record.write_bytes(content := data.draw(changed(json.loads(whole)) | mangled(whole)))
    try:
        with refused_or_fine():
            assert engine_folder.was_built_here(folder) == (content == whole)
            assert engine_folder.read(folder)[1] == {"encoder": b"1", "decoder": b"2"}
    finally:
        record.write_bytes(whole)


ROWS = st.none() | VALUES | st.lists(NUMBERS, min_size=2, max_size=4) | st.lists(st.integers(-9, 99), max_size=4)
ARRAYS = st.builds(
    lambda shape, dtype, seed: (np.random.default_rng(seed).random(shape) * 1.01).astype(dtype),
    st.sampled_from([(64, 96), (64, 96, 1), (64, 96, 0), (64, 96, 4), (2, 64, 96), (0, 64, 96), (96, 64), (), (3,)]),
    st.sampled_from([bool, "u1", "i8", "f2", "f4", "c8", object, str]),
    st.integers(0, 9),
)


@fuzz
@given(st.sampled_from(["box", "point", "mask"]), st.data())
def test_marks(tmp_path, monkeypatch, kind, data):
    monkeypatch.chdir(tmp_path)  # a mask that is text is a path
    value = data.draw(ROWS | ARRAYS | st.lists(ROWS | ARRAYS, max_size=2))
    with refused_or_fine():
        for mark in read_marks(FRAME.shape, **{"box": None, "point": None, "mask": None, kind: value}):
            assert (mark.centre >= 0).all() and (mark.centre <= (96, 64)).all()


@fuzz
@given(st.sampled_from([(1, 1), (2, 3), (2, 9000), (9000, 2), (33, 700), (64, 96)]), st.booleans(), st.data())
def test_any_mark_on_any_shape_saves_and_counts(nano, shape, click, data):
    frame = cv2.resize(FRAME, shape[::-1])
    (y1, y2), (x1, x2) = (
        sorted(data.draw(st.tuples(*[st.sampled_from([0, 2, side / 2, side])] * 2))) for side in shape
    )
    try:
        prompt = nano.prompt(frame, point=(x1, y1)) if click else nano.prompt(frame, box=(x1, y1, x2, y2))
    except pcsdk.InputError:
        return
    assert_sound(nano.count(FRAME, prompt=pcsdk.Prompt.from_bytes(prompt.to_bytes())))


def saved_pictures():
    small = FRAME[16:48, 16:48]
    for form in "JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "PPM", "AVIF":
        (exif := Image.Exif())[274] = 6
        Image.fromarray(small).save(file := io.BytesIO(), form, exif=exif.tobytes())
        yield file.getvalue()
    for suffix in ".png", ".tif", ".ppm":
        yield cv2.imencode(suffix, small.astype(np.uint16) * 257)[1].tobytes()
    yield cv2.imencode(".tif", small[..., 0].astype(np.float32))[1].tobytes()


@settings(fuzz, max_examples=LONG or 400)
@given(st.sampled_from(list(saved_pictures())).flatmap(mangled))
def test_pictures(content):
    with refused_or_fine():
        frame = decode_picture(content, "it", max_pixels=10**6)
        assert frame.dtype == np.uint8 and frame.shape[2] == 3 and 0 < frame.size <= 3 * 10**6


@pytest.fixture(scope="module")
def api():
    with serving() as client:
        yield client


def multipart(parts):
    head = b'--edge\r\nContent-Disposition: form-data; name="%s"%s\r\n\r\n'
    body = (head % (name.encode(), b'; filename="a"' * is_file) + content + b"\r\n" for name, is_file, content in parts)
    return b"".join(body) + b"--edge--\r\n"


PICTURE = "picture", True, png(FRAME)
MARKS = st.lists(NUMBERS, max_size=5).map(text) | WORDS | st.just(text(BOX))
PARTS = st.one_of(
    st.tuples(
        st.sampled_from(["box", "point", "not_box", "not_point", "picture", "prompt", "zones", "", "other"]),
        st.booleans(),
        MARKS.map(lambda mark: mark.encode(errors="surrogatepass")),
    ),
    st.tuples(st.just("prompt"), st.just(True), changed({key: PROMPT[key] for key in ("pcsdk_prompt", "exemplars")})),
    st.tuples(st.just("zones"), st.just(True), changed(ZONES)),
)
WHOLE_FORM = [("box", False, b"16,16,48,48"), PICTURE]


ESCAPED = "; charset=unicode_escape"  # which can spell text that UTF-8 cannot


@fuzz
@example("count", multipart([("picture", True, b"")]).replace(b'"a"', b'"\\ud800"'), ESCAPED)
@example("count", multipart([*WHOLE_FORM, ("text", False, b"\\ud800"), ("\\ud800", False, b"")]), ESCAPED)
@given(
    st.sampled_from(["count", "count.csv", "prompt", "preview"]),
    st.lists(PARTS, max_size=3).map(lambda parts: multipart(WHOLE_FORM + parts)) | mangled(multipart(WHOLE_FORM)),
    st.sampled_from(["", "", "", "; charset=utf-16", "; charset=none", ESCAPED, "; boundary="]),
)
def test_server_forms(api, route, body, more):
    headers = {"Content-Type": f"multipart/form-data; boundary=edge{more}"}
    answer = api.request("POST", f"/api/{route}", data=body, headers=headers)
    assert answer.status_code == 200 or (answer.status_code == 400 and answer.json()["detail"])
