import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
from drawn import balls, box, ground
from hypothesis import given
from hypothesis import strategies as st

import pcsdk
from pcsdk.formats.marks import read_marks

FRAME, CENTRES = balls(17)


def disc(*centres):
    mask = np.zeros(FRAME.shape[:2], np.uint8)
    for centre in centres:
        cv2.circle(mask, centre.tolist(), 15, 1, -1)
    return mask > 0


def test_counts_the_sample_photograph(counter):
    assert 28 <= counter.count(pcsdk.SAMPLE, box=pcsdk.SAMPLE_BOX).count <= 40  # 36 are labelled, slivers included


@pytest.mark.parametrize(
    "marks",
    [
        {"box": box(CENTRES[0])},
        {"box": np.array([box(centre) for centre in CENTRES[:3]])},
        {"box": [box(centre) for centre in CENTRES[:11]]},
        {"point": CENTRES[0]},
        {"point": CENTRES[0] + (6, -5)},
        {"mask": disc(CENTRES[0])},
        {"mask": disc(*CENTRES[:2]).astype(np.uint8) * 255},
        {"mask": [disc(CENTRES[0]), disc(CENTRES[1])]},
        {"box": box(CENTRES[0]), "point": CENTRES[1:3], "mask": disc(CENTRES[3])},
    ],
    ids=lambda marks: "+".join(marks),
)
def test_every_prompt_finds_every_object(counter, marks):
    result = counter.count(FRAME, **marks)
    assert result.count == 17 and result.trusted
    assert np.linalg.norm(result.points[:, None] - CENTRES, axis=2).min(0).max() < 5


@pytest.mark.parametrize("zoom", [0.5, 1, 4])
def test_results_are_in_the_frames_pixels(nano, zoom):
    frame = cv2.resize(FRAME, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
    result = nano.count(frame, box=np.multiply(box(CENTRES[0]), zoom))
    assert type(result.count) is int and result.count == 17
    assert np.linalg.norm(result.points[:, None] / zoom - CENTRES, axis=2).min(0).max() < 5
    assert (result.boxes[:, 2:] - result.boxes[:, :2]) / zoom == pytest.approx(31, rel=0.25)
    assert (np.diff(result.scores) <= 0).all() and result.scores.min() > 0 and result.scores.max() <= 1
    assert result.density.shape == frame.shape[:2] and result.density.sum() == pytest.approx(17, rel=0.2)
    x, y = (CENTRES * zoom).astype(int).T
    assert result.density[y, x].min() > 5 * result.density.mean()


def test_plot_marks_a_copy_of_the_frame_as_it_was(nano):
    frame = FRAME.copy()
    result = nano.count(frame, box=box(CENTRES[0]))
    assert (frame == FRAME).all()
    frame[:] = 0  # as a camera reuses its buffer
    changed = (result.plot() != FRAME).any(2)
    assert changed[CENTRES[:, 1], CENTRES[:, 0]].all() and changed.mean() < 0.05
    assert (result.plot(boxes=True) != FRAME).any(2).sum() > changed.sum()


@pytest.mark.parametrize("frame", [ground(), np.zeros((1, 1, 3), np.uint8), np.zeros((3, 4000), np.uint8)])
def test_nothing_is_an_ordinary_result(nano, frame):
    result = nano.count(frame, prompt=nano.prompt(FRAME, box=box(CENTRES[0])))
    assert (result.count, result.points.shape, result.boxes.shape) == (0, (0, 2), (0, 4))
    assert result.plot().shape[:2] == result.density.shape == frame.shape[:2]


@pytest.mark.parametrize(
    ("marks", "advice"),
    [
        ({}, "Give a box"),
        ({"box": []}, "Give a box"),
        ({"not_box": (10, 10, 50, 50)}, "Give a box"),
        ({"box": (50, 50, 10, 10)}, "reversed"),
        ({"box": (50, 50, 50, 90)}, "empty"),
        ({"box": (500, 10, 560, 60)}, "outside"),
        ({"box": (0.1, 0.1, 0.3, 0.3)}, "fractions"),
        ({"box": (10, 10, np.nan, 50)}, "NaN"),
        ({"box": (10, 10, 50)}, "x1, y1, x2, y2"),
        ({"box": "10,10,50,50"}, "x1, y1, x2, y2"),
        ({"box": [(10, 10, 50, 50)] * 300}, "limit"),
        ({"point": (10, 400)}, "outside"),
        ({"mask": np.ones((5, 5), bool)}, "shape"),
        ({"mask": np.zeros(FRAME.shape[:2], bool)}, "empty"),
        ({"prompt": 3}, "Counter.prompt"),
    ],
)
def test_bad_marks_say_how_to_fix_them(nano, marks, advice):
    with pytest.raises(pcsdk.InputError, match=advice):
        nano.count(FRAME, **marks)


@given(st.lists(st.floats(-600, 600) | st.floats(), min_size=4, max_size=4))
def test_any_box_is_refused_or_lies_inside(numbers):
    try:
        (mark,) = read_marks(FRAME.shape, numbers, None, None)
    except pcsdk.InputError:
        return
    assert (mark.size >= 1).all()
    assert (mark.centre - mark.size / 2 > -1e-6).all() and (mark.centre + mark.size / 2 < (480.001, 360.001)).all()


def test_threads_each_get_their_own_answer(nano):
    scenes = [balls(count, width=300 + 20 * count, seed=count) for count in range(4, 12)] * 2
    prompt = nano.prompt(FRAME, box=box(CENTRES[0]))
    with ThreadPoolExecutor(8) as pool:
        counts = list(pool.map(lambda scene: nano.count(scene[0], prompt=prompt).count, scenes))
    assert counts == [len(centres) for _, centres in scenes]


def test_counting_imports_no_training_code():
    heavy = "{'torch', 'onnx', 'scipy', 'pcsdk.training', 'pcsdk.export'}"
    script = f"import sys, pcsdk.cli; print(pcsdk.cli.main(['count', '--sample']), {heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).endswith("0 set()\n")


@pytest.mark.parametrize(("module", "command", "extra"), [("cv2", "count", "cpu"), ("torch", "train", "train")])
def test_a_missing_package_names_its_extra(module, command, extra):
    script = f"import sys, pcsdk.cli; sys.modules[{module!r}] = None; sys.exit(pcsdk.cli.main([{command!r}]))"
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert run.returncode == 2 and f"[{extra}]" in run.stderr and "Traceback" not in run.stderr
