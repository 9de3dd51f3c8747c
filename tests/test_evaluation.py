import json
from pathlib import Path

import cv2
import numpy as np
import pytest
from drawn import ball, balls, cross, ground, places, write_set
from exports import carpk, fsc147, rec8k, shanghaitech

import pcsdk

pytest.importorskip("matplotlib")


def test_eval_gives_known_figures_and_pictures(cli):
    right, (frame, centres) = balls(10), balls(20, seed=1)
    write_set(Path("sets/boxes"), [right, (frame, centres[:16])])  # four are left unlabelled
    write_set(Path("sets/$dots$"), [right], dots=True)
    status, output, _ = cli("eval", "sets", "--model", "nano", "--json", "-o", "report")
    dots, boxes, mean = map(json.loads, output.splitlines())
    assert status == 0 and (dots["mae"], dots["f1"]) == (0, 1)
    assert (boxes["mae"], boxes["relative_error"]) == (2, 0.125)
    assert (boxes["rmse"], boxes["f1"]) == pytest.approx((np.sqrt(8), 2 * 26 / 56))
    assert (mean["cases"], mean["relative_error"]) == (3, 0.0625)
    assert all(cv2.imread(f"report/{name}").std() > 5 for name in ("scatter.png", "worst.jpg"))


def test_a_right_count_in_the_wrong_places_scores_a_low_f1(cli):
    frame, centres = balls(10)
    write_set(Path("set"), [(frame, np.r_[centres[:5], centres[5:] + 28])])
    figures = json.loads(cli("eval", "set", "--model", "nano", "--json")[1])
    assert (figures["mae"], figures["f1"]) == (0, 0.5)


def test_faulty_folders_name_the_cause(cli):
    assert "No labelled objects" in cli("eval", ".")[2]
    write_set(Path("set"), [balls(5), balls(6)])
    Path("set/images/0.png").write_bytes(b"")
    status, output, errors = cli("eval", "set", "--model", "nano", "--json")
    assert status == 1 and "0.png is empty" in errors and json.loads(output)["cases"] == 1
    Path("set/images/0.png").unlink()
    assert "0.png cannot be opened" in cli("eval", "set", "--model", "nano")[2]


@pytest.mark.parametrize(
    ("part", "change", "advice"),
    [
        ("images", {"width": 960, "height": 720}, "resized"),
        ("annotations", {"iscrowd": 1}, "iscrowd"),
        ("annotations", {"bbox": [0.1, 0.1, 0.2, 0.2]}, "fractions"),
        ("annotations", {"bbox": [900, 10, 30, 30]}, "outside"),
        ("annotations", {"bbox": []}, "annotation 1 needs a bbox"),
        ("annotations", {"image_id": 7}, "not listed"),
    ],
)
def test_labels_that_cannot_be_true_are_named_and_the_last_report_stays(cli, part, change, advice):
    file = write_set(Path("set"), [balls(5)]) / "annotations.json"
    coco = json.loads(file.read_text())
    file.write_text(json.dumps({**coco, part: [row | change for row in coco[part]]}))
    Path("counts.csv").write_text("earlier")
    status, _, errors = cli("eval", file, "--model", "nano", "-o", ".")
    assert status == 2 and advice in errors and Path("counts.csv").read_text() == "earlier"


def figures(output):
    return {row["set"]: (row["cases"], row["mae"]) for row in map(json.loads, output.splitlines())}


def test_fsc147_is_counted_from_its_own_exemplars(cli):
    frame, spots = ground(), places(14)
    for number, spot in enumerate(spots):
        (ball if number < 9 else cross)(frame, spot)
    right, misled = (frame, spots[:9], spots[:3]), (frame, spots[:9], spots[9:12])  # the second shows the 5 crosses
    fsc147(Path("FSC147"), {"train": [right], "val": [right, right], "test": [misled]})
    status, output, errors = cli("eval", "FSC147", "--json")
    assert status == 0 and figures(output) == {"val": (2, 0), "test": (1, 4), "mean of sets": (3, 2)}
    assert "--split train" in errors
    output = cli("eval", "FSC147", "--json", "--split", "val", "--mode", "box", "--mode", "point")[1]
    assert figures(output) == {"val (box)": (2, 0), "val (point)": (2, 0)}
    Path("FSC147/ImageClasses_FSC147.txt").unlink()
    assert "needs ImageClasses_FSC147.txt" in cli("eval", "FSC147")[2]


def test_carpk_is_counted_from_training_exemplars_alone(cli):
    frame, spots = ground(), places(7)
    for spot in spots:
        cross(frame, spot)
    carpk(Path("CARPK_devkit"), {"train": [balls(8), balls(5)], "test": [balls(12, seed=1), (frame, spots)]})
    assert figures(cli("eval", "CARPK_devkit", "--json")[1]) == {"data/test": (2, 3.5)}  # a ball finds no cross
    assert figures(cli("eval", "CARPK_devkit/data", "--json", "--mode", "box")[1]) == {"test": (2, 0)}


@pytest.mark.parametrize("truth", ["ground_truth", "ground-truth"])
def test_shanghaitech_is_scored_as_published(cli, truth, monkeypatch):
    frame, dots = balls(10)
    stray = frame, np.r_[dots, dots[:1], [[900, 20]]]  # it has dots that repeat, and dots beyond the edge
    parts = {"part_A/test_data": [stray], "part_A/train_data": [stray], "part_B/test_data": [balls(6), balls(7)]}
    shanghaitech(Path("ShanghaiTech"), parts, truth)
    status, output, _ = cli("eval", "ShanghaiTech", "--model", "nano", "--json", "--mode", "point")
    assert status == 0 and list(figures(output).items())[:2] == [
        ("part_A/test_data", (1, 2)),
        ("part_B/test_data", (2, 0)),
    ]
    asked, count = [], pcsdk.Counter.count
    spy = lambda self, frame, prompt, text: asked.append(text) or count(self, frame, point=dots[0])  # noqa: E731
    monkeypatch.setattr(pcsdk.Counter, "count", spy)
    assert cli("eval", "ShanghaiTech/part_A/test_data", "--model", "nano")[0] == 0 and asked == ["person"]
    next(Path("ShanghaiTech").rglob("GT_IMG_2.mat")).write_bytes(b"cut off")
    assert "GT_IMG_2.mat cannot be read" in cli("eval", "ShanghaiTech")[2]


def test_rec8k_asks_each_description_even_where_nothing_fits(cli, monkeypatch):
    frame, dots = balls(10)
    val = {"red ball": dots, "blue ball": dots[:0]}
    rec8k(
        Path("REC"),
        {"train": [(frame, {"big ball": dots})], "val": [(frame, val)], "test": [(frame, {"odd ball": dots[:4]})]},
    )
    asked, count = [], pcsdk.Counter.count
    spy = lambda self, frame, prompt, text: asked.append(text) or count(self, frame, point=dots[0])  # noqa: E731
    monkeypatch.setattr(pcsdk.Counter, "count", spy)
    status, output, _ = cli("eval", "REC", "--model", "nano", "--json")
    assert status == 0 and figures(output) == {"val": (2, 5), "test": (1, 6), "mean of sets": (3, 5.5)}
    assert asked == ["red ball", "blue ball", "odd ball"]
    Path("REC/anno/splits.json").write_text('{"val": [["0000-made-up.jpg", "lost ball"]]}')
    assert "'lost ball' is missing" in cli("eval", "REC")[2]
    Path("REC/anno/splits.json").unlink()
    assert "needs splits.json" in cli("eval", "REC")[2]
