import csv
import json
from pathlib import Path

import cv2
import numpy as np
import pytest
from drawn import ball, balls, box, cross, ground, places, text

FRAME, CENTRES = balls(7)
BOX = "--box", text(box(CENTRES[0]))
NANO = "--model", "nano"


def save(name, frame=FRAME):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_bytes(cv2.imencode(Path(name).suffix.lower(), frame)[1].tobytes())
    return name


def lines(output):
    return [json.loads(line) for line in output.splitlines()]


def table(name):
    return list(csv.DictReader(Path(name).read_text("utf-8").splitlines()))


def test_counts_and_marks_one_picture(cli):
    status, output, _ = cli("count", save("a.png"), *BOX, *NANO, "--save", "out.png")
    assert (status, output) == (0, "a.png: 7\n")
    assert (cv2.imread("out.png") != FRAME).any(2)[CENTRES[:, 1], CENTRES[:, 0]].all()


@pytest.mark.parametrize(("paper", "ink"), [(0, 255), (255, 0)])
def test_clicks_and_mask_files(cli, paper, ink):
    mask = cv2.circle(np.full(FRAME.shape, paper, np.uint8), CENTRES[0].tolist(), 15, (ink,) * 3, -1)
    for marks in ("--mask", save("mask.jpg", mask)), ("--point", text(CENTRES[0])):
        (row,) = lines(cli("count", save("a.png"), *marks, *NANO, "--json")[1])
        assert row["count"] == len(row["points"]) == len(row["boxes"]) == len(row["scores"]) == 7


def test_a_bad_file_is_reported_and_the_rest_are_counted(cli):
    save("in/2.png")
    save("in/10.JPG", balls(12, seed=3)[0])
    save("in/more/2.png", balls(3, seed=4)[0])
    for name in "1.jpg", "notes.txt", "._2.png":
        Path("in", name).write_text("no picture")
    for _ in range(2):  # the second run must not count what the first saved
        status, output, errors = cli("count", "in", *BOX, *NANO, "--json", "--csv", "c.csv", "--save", "in/marked")
        assert status == 1 and "1.jpg is not a picture" in errors and "1 of 4" in errors
        assert [row["count"] for row in lines(output)] == [None, 7, 12, 3]
        assert [(row["count"], bool(row["error"])) for row in table("c.csv")][:2] == [("", True), ("7", False)]
        assert len(list(Path("in/marked").iterdir())) == 3


def test_a_run_replaces_its_own_output_only_with_a_count(cli):
    for _ in range(2):
        assert cli("count", *BOX, save("a.png"), *NANO, "--save", "m.jpg", "--csv", "c.csv")[0] == 0
    cli("prompt", "a.png", *BOX, *NANO)
    assert cli("count", "typo.png", "--prompt", "prompt.json", *NANO, "--csv", "c.csv")[0] == 1
    assert [row["count"] for row in table("c.csv")] == ["7"]


def test_marks_never_move_from_a_named_picture_that_is_cut_off(cli):
    Path("cut.png").write_bytes(Path(save("a.png")).read_bytes()[:-3000])
    status, output, errors = cli("count", "cut.png", "a.png", *BOX, *NANO)
    assert (status, output) == (2, "") and "--on" in errors


def test_a_file_name_is_never_a_formula(cli):
    cli("count", save('=SUM(1,"é").png'), *BOX, *NANO, "--csv", "c.csv")
    assert table("c.csv")[0]["picture"] == '\'=SUM(1,"é").png'


def test_prompts_are_saved_extended_and_reused(cli):
    other, centres = balls(11, seed=5)
    assert cli("prompt", save("a.png"), *BOX, *NANO, "-o", "p.json")[0] == 0
    more = "--point", text(centres[0]), "--prompt", "p.json"
    assert "2 to count" in cli("prompt", save("b.png", other), *more, *NANO, "-o", "p.json")[1]
    assert cli("count", "a.png", "b.png", "--prompt", "p.json")[1] == "a.png: 7\nb.png: 11\n"
    assert cli("count", "b.png", "--on", "a.png", *BOX, *NANO)[1] == "b.png: 11\n"


def test_several_kinds(cli):
    frame, centres = ground(), places(15)
    for number, centre in enumerate(centres):
        (ball if number < 9 else cross)(frame, centre)
    for name, centre in ("ball", centres[0]), ("cross", centres[-1]):
        cli("prompt", save("a.png", frame), "--box", text(box(centre)), *NANO, "-o", f"{name}.json")
    output = cli("count", "a.png", "--kind", "ball=ball.json", "--kind", "cross=cross.json", *NANO, "--save", "m")[1]
    assert "a.png: 9 ball\n" in output and "a.png: 6 cross\n" in output and len(list(Path("m").iterdir())) == 2


def test_a_doubt_is_shown(cli):
    frame, centres = balls(40, 160, 120, radius=3)
    assert "check this count" in cli("count", save("a.png", frame), "--box", text(box(centres[0], 2)), *NANO)[1]


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        (["count"], "--sample"),
        (["count", "a.png"], "--box"),
        (["count", "a.png", "--box", "90,90,20,20"], "reversed"),
        (["count", "typo.png", "a.png", *BOX], "typo.png cannot be opened"),
        (["count", "a.png", "--prompt", "a.png"], "not a whole pcsdk prompt"),
        (["count", "a.png", *BOX, "--save", "a.png"], "overwritten"),
        (["count", "a.png", *BOX, "--csv", "a.png"], "overwritten"),
        (["count", "a.png", "a.png", *BOX, "--save", "b.png"], "folder"),
        (["count", "--sample", "--save", "a.png"], "overwritten"),
        (["prompt", "a.png", *BOX, "-o", "a.png", "--replace"], "picture's name"),
        (["prompt", "a.png", *BOX, "-o", "."], "exists"),
    ],
)
def test_a_wrong_command_explains_itself_and_loses_nothing(cli, arguments, advice):
    save("a.png")
    status, output, errors = cli(*arguments, *NANO)
    assert (status, output) == (2, "") and advice in errors
    assert (cv2.imread("a.png") == FRAME).all()


def test_info_names_models_and_back_ends(cli):
    (report,) = lines(cli("info", "--json")[1])
    assert report["models"]["base"]["megabytes"] > report["models"]["nano"]["megabytes"] > 1
    assert report["backends"]["cpu"].startswith("ONNX Runtime") and Path(report["files"]["sample"]).exists()


def test_bench_times_a_model_beside_a_peer(cli):
    onnx = pytest.importorskip("onnx")
    header = '<ir_version: 8, opset_import: ["": 18]>'
    onnx.save(onnx.parser.parse_model(header + "g (float[4] x) => (float[4] y) { y = Relu(x) }"), "peer.onnx")
    ours, peer = lines(cli("bench", *NANO, "--peer", "peer.onnx", "--frame", "320x240", "--runs", 2, "--json")[1])
    assert ours["times_as_fast_as"] == {"peer.onnx": pytest.approx(peer["p50_ms"] / ours["p50_ms"])}


def test_bench_reports_each_precision_by_stage(cli):
    rows = lines(cli("bench", "--model", "nano", "--all", "--frame", "320x240", "--runs", 3, "--json")[1])
    assert [(row["backend"], row["precision"], row["steps"]) for row in rows[:2]] == [
        ("cpu", "int8", 2),
        ("cpu", "fp32", 2),
    ]
    for row in rows:
        assert 0 < row["p50_ms"] <= row["p95_ms"] <= row["p99_ms"] and row["per_second"] > 0 and row["processor"]
        assert (
            list(row["stages_ms"]) == ["prepare", "encoder", "decoder", "read_out"] and row["stages_ms"]["encoder"] > 0
        )
    assert 30 < rows[0]["peak_megabytes"] < 400  # its own process's, whatever this one holds


def test_bench_draws_a_table_and_a_plot(cli):
    pytest.importorskip("matplotlib")
    assert "must end in .png" in cli("bench", "--plot", "times.csv")[2]
    status, output, _ = cli("bench", *NANO, "--frame", "320x240", "--runs", 2, "--plot", "times.png")
    assert status == 0 and "p99 ms" in output and "nano cpu int8 T=2" in output
    assert cv2.imread("times.png").std() > 10
