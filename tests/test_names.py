"""Counting by name, with the real CLIP. The first run downloads it."""

import json
import shutil
import subprocess
import sys
from itertools import repeat
from types import SimpleNamespace

import cv2
import drawn
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pcsdk
from pcsdk.formats.names import clean_name, in_other_colours, known_form
from pcsdk.formats.prompt import Name
from pcsdk.text import weights
from pcsdk.text.clip import Clip
from pcsdk.video.lookout import Lookout

APPLES = cv2.imread(str(pcsdk.SAMPLE))


def two_colours():
    frame, centres = drawn.ground(), drawn.places(19)
    for number, centre in enumerate(centres):
        drawn.ball(frame, centre, colour=drawn.RED if number < 12 else drawn.BLUE)
    return frame, centres


@pytest.fixture
def looks(monkeypatch):
    """The windows that CLIP is shown."""
    shown, see = [], Clip.see
    monkeypatch.setattr(Clip, "see", lambda clip, pixels: shown.append(pixels) or see(clip, pixels))
    return shown


def test_a_name_finds_what_a_box_finds(counter):
    named, boxed = counter.count(APPLES, text="apples"), counter.count(APPLES, box=pcsdk.SAMPLE_BOX)
    gaps = np.linalg.norm(named.points[:, None] - boxed.points, axis=2).min(1)
    assert 0.7 < named.count / boxed.count < 1.3 and (gaps < 20).mean() > 0.65  # they differ on the half-hidden


def test_plurals_and_capitals_change_nothing(nano):
    first, *others = (nano.count(APPLES, text=text).points for text in ("apple", " APPLES\n", ["Apples"]))
    assert len(first) and all(np.array_equal(first, points) for points in others)


@pytest.mark.parametrize("text", ["cars", "geese", "screws"])
def test_an_absent_kind_counts_zero(nano, text):
    result = nano.count(APPLES, text=text)
    assert (result.count, result.prompt.unseen) == (0, (Name(text),))
    assert result.plot().shape == APPLES.shape and not result.density.any()


@pytest.mark.parametrize(
    ("shown", "count"),
    [
        ({"text": "red balls"}, 12),
        ({"text": "blue ball"}, 7),
        ({"text": "green balls"}, 0),
        ({"text": ["red ball", "blue ball"]}, 19),
        ({"text": "ball", "not_text": "blue ball"}, 12),
        ({"text": "red ball", "box": drawn.box(two_colours()[1][-1])}, 19),
        ({"text": "ball", "not_box": drawn.box(two_colours()[1][0])}, 7),
        ({"point": two_colours()[1][0], "not_text": "blue balls"}, 12),
    ],
)
def test_phrases_marks_and_negatives_mix(nano, shown, count):
    assert nano.count(two_colours()[0], **shown).count == count


def test_kinds_by_name_share_the_objects(nano):
    results = nano.count_kinds(two_colours()[0], {name: nano.prompt(text=f"{name} ball") for name in ("red", "blue")})
    assert (results["red"].count, results["blue"].count) == (12, 7)


def test_a_name_becomes_a_prompt_that_needs_no_clip(nano, looks, tmp_path):
    nano.prompt(drawn.balls(9)[0], text="balls").save(tmp_path / "ball.json")
    assert looks
    looks.clear()
    assert nano.count(drawn.balls(14, seed=1)[0], prompt=tmp_path / "ball.json").count == 14
    assert not looks and {one.name for one in pcsdk.Prompt.load(tmp_path / "ball.json").exemplars} == {"balls"}


def test_an_unseen_name_is_saved_and_found_later(nano):
    prompt = pcsdk.Prompt.from_bytes((nano.prompt(text="ball") - nano.prompt(text="blue ball")).to_bytes())
    assert prompt.unseen == (Name("ball"), Name("blue ball", negative=True))
    result = nano.count(two_colours()[0], prompt=prompt)
    assert result.count == 12 and not result.prompt.unseen


def test_a_stream_picks_a_kind_up_when_it_appears(nano, looks):
    frames = [drawn.ground()] * 20 + [drawn.balls(9)[0]] * 10 + [drawn.balls(5, seed=2)[0]] * 10
    counts, looked = [], []
    for result in nano.stream(frames, text="balls", fps=10):
        counts.append(result.raw_count)
        looked += [result.number] if looks else []
        looks.clear()
    assert counts == [0] * 20 + [9] * 10 + [5] * 10
    assert looked == [0, 20]


@pytest.mark.parametrize(("last", "kept"), [((70, 140, 90, 160), 80), ((80, 100, 150, 170), 70)], ids=["part", "whole"])
def test_an_object_at_the_edge_gives_way_to_a_whole_one_but_not_to_its_part(nano, last, kept):
    frames = [drawn.balls(count)[0] for count in (3, 6, 9)]
    sights = [nano.prompt(frames[0], box=box) for box in ((0, 110, 80, 190), last)]
    counter = SimpleNamespace(prompt=lambda *_, **__: sights.pop(0))
    lookout = Lookout(counter, nano.prompt(text="ball"), live=False)
    sides = [lookout.prompt_for(frame, time).positives[0].side for time, frame in enumerate(frames)]
    assert sides == pytest.approx([80, kept, kept])


def test_a_stream_keeps_counting_while_it_looks_for_another_name(nano):
    frame, centres = two_colours()
    prompt = nano.prompt(frame, box=drawn.box(centres[0])) - nano.prompt(text="blue ball")
    for result in nano.stream(repeat(frame), prompt, live=True):
        assert result.time < 120
        if result.raw and result.raw.prompt.negatives:
            break
    assert result.number > 0 and result.raw_count == 12


def test_small_objects_in_a_large_picture_are_found(nano):
    frame = cv2.resize(drawn.ground(), (2400, 1600))
    frame[900:1260, 1500:1980] = drawn.balls(16)[0]
    assert nano.count(frame, text="balls").count == 16


@pytest.mark.parametrize("dictionary", ["none", ["leaf", "Branches", "grass", "sky"]], ids=["cosine", "own"])
def test_other_dictionaries_count_and_still_know_absence(dictionary):
    counter = pcsdk.Counter("nano", dictionary=dictionary)
    assert 22 <= counter.count(APPLES, text="apples").count <= 45
    assert counter.count(APPLES, text="cars").count == 0


@pytest.mark.parametrize("text", ["", "  ", "?!", "x" * 101, 3, ["apple", ""], [], "喵" * 99])
def test_bad_names_are_refused(nano, text):
    with pytest.raises(pcsdk.InputError, match=r"name|Nothing is marked|more than CLIP"):
        nano.count(APPLES, text=text)


@pytest.mark.parametrize("dictionary", ["leaf", [], 3, ["leaf", ""]])
def test_bad_dictionaries_are_refused(dictionary):
    with pytest.raises(pcsdk.InputError, match=r"dictionary|name"):
        pcsdk.Counter("nano", dictionary=dictionary)


@given(st.text(max_size=110))
def test_a_clean_name_stays_as_it_is(text):
    try:
        name = clean_name(text)
    except pcsdk.InputError:
        return
    assert name == clean_name(name) and name.isprintable()


def test_word_forms():
    known = {"box", "goose", "lens", "knife", "cherries", "nucleus"}
    forms = [known_form(word, known) for word in ("boxes", "geese", "lens", "knives", "cherry", "nuclei", "fox")]
    assert forms == ["box", "goose", "lens", "knife", "cherries", "nucleus", None]
    assert "big green apple" in in_other_colours("big red apple") and not in_other_colours("orange")


def test_the_command_line_counts_by_name_without_pytorch(cli):
    code = (
        "import sys; from pcsdk.cli import main; status = main(); assert 'torch' not in sys.modules; sys.exit(status)"
    )
    arguments = "count", "--sample", "--text", "apples", "--json", "--model", "nano"
    output = subprocess.run([sys.executable, "-c", code, *arguments], check=True, capture_output=True).stdout
    assert 22 <= json.loads(output)["count"] <= 45
    assert "has not been seen" in cli("prompt", pcsdk.SAMPLE, "--text", "cars", "--model", "nano")[1]
    assert cli("count", "--sample", "--text", "")[0] == 2


def test_offline_the_error_says_what_to_run(tmp_path, monkeypatch):
    for variable, value in {"PCSDK_CACHE": tmp_path, "HF_HUB_CACHE": tmp_path / "hub", "HF_HUB_OFFLINE": 1}.items():
        monkeypatch.setenv(variable, str(value))
    run = subprocess.run([sys.executable, "-m", "pcsdk", "count", "--sample", "--text", "apple"], capture_output=True)
    assert run.returncode == 2 and b"pcsdk fetch --from FOLDER" in run.stderr and b"Traceback" not in run.stderr


def test_clip_is_fetched_from_a_folder_and_a_damaged_cache_says_so(cli, tmp_path, monkeypatch):
    from huggingface_hub import hf_hub_download

    monkeypatch.setenv("PCSDK_CACHE", str(tmp_path / "cache"))
    (folder := tmp_path / "clip").mkdir()
    assert "holds no open_clip_model" in cli("fetch", "--from", folder)[2]
    shutil.copy(hf_hub_download(weights.REPOSITORY, weights.TOKENIZER), folder)
    (folder / weights.PUBLISHED).write_bytes(b"cut off")
    assert "is cut off" in cli("fetch", "--from", folder)[2] and not weights.is_cached()
    (folder / weights.PUBLISHED).unlink()
    (folder / weights.PUBLISHED).symlink_to(hf_hub_download(weights.REPOSITORY, weights.PUBLISHED))
    assert cli("fetch", "--from", folder)[0] == 0
    shutil.rmtree(folder)
    assert pcsdk.Counter("nano").count(drawn.balls(9)[0], text="ball").count == 9
    (weights.cache_entry() / "vision.bin").write_bytes(b"cut off")
    assert "run: pcsdk fetch" in cli("count", "--sample", "--text", "apple")[2]
    shutil.rmtree(tmp_path / "cache")
