"""The API on still pictures."""

import base64
import csv
import io
import json
import threading
from concurrent.futures import ThreadPoolExecutor

import cv2
import drawn
import numpy as np
import pytest
from PIL import Image
from serving import png, serving

import pcsdk
from pcsdk.io.pictures import read_picture
from pcsdk.video.zones import Zones

APPLES, APPLE = pcsdk.SAMPLE.read_bytes(), drawn.text(pcsdk.SAMPLE_BOX)


@pytest.fixture(scope="module")
def api():
    with serving() as client:
        yield client


@pytest.mark.parametrize(
    "marks",
    [
        {"box": [pcsdk.SAMPLE_BOX]},
        {"point": [(295, 436), (180, 235)]},
        {"box": [pcsdk.SAMPLE_BOX], "not_box": [(530, 120, 600, 190)], "not_point": [(180, 235)]},
    ],
)
def test_a_post_gives_the_librarys_answer(api, nano, marks):
    expected = nano.count(pcsdk.SAMPLE, **marks)
    answer = api.post("/api/count", APPLES, **{name: [*map(drawn.text, some)] for name, some in marks.items()}).json()
    assert answer["count"] == expected.count > 0
    np.testing.assert_allclose(answer["points"], expected.points, atol=0.1)
    np.testing.assert_allclose(answer["boxes"], expected.boxes, atol=0.1)
    assert answer["advice"] == [doubt.advice for doubt in expected.doubts]


def test_prompts_pass_both_ways_between_server_and_library(api, nano):
    (shown, centres), (other, _) = drawn.balls(5), drawn.balls(11, seed=1)
    made = api.post("/api/prompt", png(shown), box=drawn.text(drawn.box(centres[0]))).content
    assert nano.count(other, prompt=pcsdk.Prompt.from_bytes(made)).count == 11
    saved = nano.prompt(shown, box=drawn.box(centres[0])).to_bytes()
    assert api.post("/api/count", png(other), [("prompt", saved)]).json()["count"] == 11


def test_sixteen_clients_at_once_each_get_their_own_answer(api):
    scenes = [drawn.balls(3 + client, seed=client) for client in range(16)]
    together = threading.Barrier(16)

    def ask(scene):
        frame, centres = scene
        together.wait()
        return api.post("/api/count", png(frame), box=drawn.text(drawn.box(centres[0]))).json()

    with ThreadPoolExecutor(16) as pool:
        answers = list(pool.map(ask, scenes))
    assert [answer["count"] for answer in answers] == list(range(3, 19))
    for answer, (_, centres) in zip(answers, scenes, strict=True):
        assert np.linalg.norm(np.array(answer["points"])[:, None] - centres, axis=2).min(0).max() < 8


def test_zones_are_counted_and_the_table_holds_no_formula(api):
    frame, centres = drawn.balls(12)
    zones = Zones({"left, é": [(0, 0), (117, 0), (117, 180), (0, 180)]}, size=(240, 180))
    request = ("=1+1.png", png(frame)), [("zones", json.dumps(zones.to_dict()))]
    box, left = drawn.text(drawn.box(centres[0])), int((centres[:, 0] < 234).sum())
    assert api.post("/api/count", *request, box=box).json()["zones"] == {"left, é": left}
    table = list(csv.reader(io.StringIO(api.post("/api/count.csv", *request, box=box).text)))
    assert table == [["picture", "count", "doubts", "zone left, é"], ["'=1+1.png", "12", "", str(left)]]


@pytest.mark.parametrize("name", ["turned.jpg", "deep.tif"])
def test_the_preview_shows_what_is_counted(api, tmp_path, name):
    frame, centres = drawn.balls(7)
    if name == "turned.jpg":
        exif = Image.Exif()
        exif[0x0112] = 6
        Image.fromarray(np.rot90(frame[..., ::-1])).save(tmp_path / name, exif=exif, quality=95)
    else:
        cv2.imwrite(str(tmp_path / name), frame.astype(np.uint16) * 16)
    content = (tmp_path / name).read_bytes()
    preview = api.post("/api/preview", content).json()
    shown = cv2.imdecode(np.frombuffer(base64.b64decode(preview["jpeg"]), np.uint8), cv2.IMREAD_COLOR)
    assert (preview["width"], preview["height"]) == (480, 360)
    assert cv2.absdiff(shown, read_picture(tmp_path / name)).mean() < 2
    assert api.post("/api/count", content, box=drawn.text(drawn.box(centres[0]))).json()["count"] == 7


def test_a_name_is_counted_and_an_absent_one_is_zero(api):
    picture = png(drawn.balls(7)[0])
    assert [api.post("/api/count", picture, text=name).json()["count"] for name in ("balls", "cars")] == [7, 0]


def test_names_reach_the_counter_only_when_typed(api, monkeypatch):
    def refuse(frame, **shown):
        raise pcsdk.ModelError(json.dumps({name: value for name, value in shown.items() if "text" in name}))

    monkeypatch.setattr(api.counter, "prompt", refuse)
    for fields, passed in [
        ({"text": [" screws ", "<b>"], "not_text": "nuts"}, {"text": ["screws", "<b>"], "not_text": ["nuts"]}),
        ({"text": " ", "box": APPLE}, {}),
    ]:
        assert json.loads(api.post("/api/count", APPLES, **fields).json()["detail"]) == passed


@pytest.mark.parametrize(
    ("picture", "files", "fields", "advice"),
    [
        (APPLES, [], {}, "Nothing is marked"),
        (APPLES, [], {"box": "1,2,3"}, "x1, y1, x2, y2"),
        (APPLES, [], {"box": "left"}, "numbers with commas"),
        (APPLES, [], {"point": "nan,3"}, "NaN"),
        (APPLES, [], {"point": "9000,3"}, "outside the picture"),
        (APPLES, [], {"box": APPLE, "not-box": APPLE}, "no field 'not-box'"),
        (APPLES, [], {"text": "x" * 101}, "100 characters"),
        (APPLES, [("prompt", b"{}")], {}, "not a whole pcsdk prompt"),
        (APPLES, [("zones", b"[" * 100_000)], {"box": APPLE}, "not JSON"),
        (APPLES, [("zones", b'{"pcsdk_zones": 9}')], {"box": APPLE}, "Upgrade"),
        (APPLES[:9000], [], {"box": APPLE}, "cut off"),
        (b"%!PS", [], {"box": APPLE}, "not a picture"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_is_refused_with_advice(api, picture, files, fields, advice):
    response = api.post("/api/count", picture, files, **fields)
    assert response.status_code == 400 and advice in response.json()["detail"]


def test_health_metrics_and_openapi(api):
    assert api.get("/health").json() == {"status": "ok"}
    name = 'pcsdk_requests_total{route="/api/preview",status="200"}'
    before = api.metrics().get(name, 0)
    api.post("/api/preview", APPLES)
    api.get("/made-up")
    after = api.metrics()
    assert after[name] == before + 1 and not any("made-up" in name for name in after)

    schema = api.get("/openapi.json").json()
    form = schema["paths"]["/api/count"]["post"]["requestBody"]["content"]["multipart/form-data"]["schema"]["$ref"]
    assert {"picture", "box", "text", "zones"} <= set(
        schema["components"]["schemas"][form.split("/")[-1]]["properties"]
    )
    assert api.get("/docs").status_code == api.get("/redoc").status_code == 404
