"""The shipped ABACUS models, on the real backbone."""

import json
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
from drawn import BLUE, RED, ball, ground, places
from exports import rec8k

import pcsdk

pytest.importorskip("peft")

from pcsdk.abacus import Generator, VisionLanguageCounter, ask
from pcsdk.abacus.reader import Reader


@pytest.fixture(scope="module")
def reader():
    return Reader.open("abacus")


def marbles(red, blue, side=320, radius=22, seed=0):
    frame, spots = ground(side, side), places(red + blue, side, side, 3 * radius, seed)
    for number, spot in enumerate(spots):
        ball(frame, spot, radius, RED if number < red else BLUE)
    return frame, spots[:red], spots[red:]


@pytest.mark.parametrize("read_out", ["number", "components"])
def test_descriptions_pick_out_colours_and_halves(reader, read_out):
    counter, errors = VisionLanguageCounter(reader, read_out), []
    for seed, numbers in enumerate([(6, 2), (2, 7), (4, 4)]):
        frame, red, blue = marbles(*numbers, seed=seed)
        truths = {"the red ones": red, "blue ones": blue, "the red ones on the left": red[red[:, 0] < 160]}
        results = counter.count_kinds(frame, {text: counter.prompt(text=text) for text in truths})
        errors += [abs(results[text].count - len(true)) for text, true in truths.items()]
        points = results["blue ones"].points
        assert np.median(np.linalg.norm(points[:, None] - blue, axis=2).min(1)) < 15
    assert np.mean(errors) < 0.8


def test_a_crowd_is_zoomed_and_questions_are_answered(reader):
    frame = marbles(24, 12, 640, 26)[0]
    answer = ask(VisionLanguageCounter(reader), frame, "more red ones than blue ones?")
    assert answer.value is True and list(answer.counts.values()) == pytest.approx([24, 12], abs=3)


def test_the_generator_draws_what_another_counter_confirms():
    generator, judge = Generator(), pcsdk.Counter("base")
    drawings = [
        generator.generate(text, seed=0) for text in ("7 apples", "Draw three lemons.", "5 pears", "a doughnut")
    ]
    judged = [judge.count(one.picture, point=one.result.points[0]).count for one in drawings]
    assert [one.count for one in drawings] == [7, 3, 5, 1] and np.equal(judged, [7, 3, 5, 1]).sum() >= 3
    assert np.array_equal(generator.generate("seven red apples", seed=0).picture, drawings[0].picture)
    for text, advice in {"apples": "a number and a kind", "7 cats": "one of these", "70 apples": "1 to 9"}.items():
        with pytest.raises(pcsdk.InputError, match=advice):
            generator.generate(text)


def test_generate_reports_the_measured_count_and_overwrites_nothing(cli, monkeypatch):
    Path("4-lemons.png").write_text("mine")
    status, output, _ = cli("generate", "4 lemons", "--seed", 1, "--json")
    assert status == 0 and json.loads(output)["picture"] == "4-lemons_2.png" and cv2.imread("4-lemons_2.png").std() > 5
    assert "exists already" in cli("generate", "4 lemons", "-o", "4-lemons.png")[2]
    assert Path("4-lemons.png").read_text() == "mine"
    count = VisionLanguageCounter.count
    monkeypatch.setattr(
        VisionLanguageCounter, "count", lambda self, frame, text: count(self, frame * 0 + 200, text=text)
    )
    status, output, errors = cli("generate", "4 lemons", "--tries", 2)
    assert status == 1 and "counted 0 lemons (asked 4, tries 2" in output and "no drawing counted 4" in errors


def test_rec8k_is_scored_by_description(cli):
    frame, red, blue = marbles(5, 3)
    rec8k(
        Path("REC"),
        {"val": [(frame, {"red ball": red, "blue ball": blue})], "test": [(frame, {"blue ball": blue})]},
    )
    status, output, errors = cli("eval", "REC", "--model", "abacus", "--json")
    val, test, _ = map(json.loads, output.splitlines())
    assert status == 0 and (val["cases"], test["cases"]) == (2, 1), errors
    assert max(val["mae"], test["mae"]) <= 1 and test["f1"] > 0.7


def test_options_for_the_other_kind_of_model_are_refused(cli):
    for arguments, advice in {
        ("count", "--sample", "--read-out", "number"): "for --model abacus",
        ("count", "--sample", "--text", "apples", "--model", "abacus", "--precision", "int8"): "takes no",
        ("eval", ".", "--model", "abacus", "--mode", "box"): "text alone",
        ("prompt", "--text", "apples", "-o", "a.json", "--model", "abacus"): "VisionLanguageCounter",
    }.items():
        status, _, errors = cli(*arguments)
        assert status == 2 and advice in errors


def test_the_runtime_imports_none_of_it():
    script = "import sys, pcsdk.cli; pcsdk.cli.main(['count', '--sample', '--model', 'nano']); print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert "pcsdk.counter" in loaded and not loaded & {"pcsdk.abacus", "torch", "transformers", "peft", "diffusers"}
