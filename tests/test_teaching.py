import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from drawn import BLUE, RED, ball, balls, box, ground, places, write_set
from exports import fsc147, put, save

import pcsdk

torch = pytest.importorskip("torch")

from pcsdk.export import teaching  # noqa: E402
from pcsdk.export.names import taught_prompts  # noqa: E402
from pcsdk.formats.bundle import MODELS  # noqa: E402
from pcsdk.text.lookup import Lookup  # noqa: E402
from pcsdk.training import Library, load_network  # noqa: E402
from pcsdk.training.batches import Batches  # noqa: E402
from pcsdk.training.checkpoints import read  # noqa: E402
from pcsdk.training.lesson import Lesson  # noqa: E402
from pcsdk.training.scenes.own import OwnScenes  # noqa: E402
from pcsdk.training.trainer import STATE  # noqa: E402
from pcsdk.training.validation import Score  # noqa: E402

TEACH = "train", "--data", "set", "--model", "nano", "--batch", "2", "-o", "run"


def pills(seed):
    """Eight good ones, and six with a speck, which the shipped model takes for the same kind."""
    frame, spots = ground(320, 256), places(14, 320, 256, seed=seed)
    for number, spot in enumerate(spots):
        ball(frame, spot)
        if number >= 8:
            ball(frame, spot, 5, BLUE)
    return frame, spots[:8]


def write_yolo(folder, scenes):
    put(folder / "classes.txt", "Good_Pill\n")
    for number, (frame, centres) in enumerate(scenes):
        save(folder / f"{number}.png", frame)
        rows = np.c_[centres, np.full(centres.shape, 32)] / (frame.shape[1::-1] * 2)
        put(folder / f"{number}.txt", "".join(f"0 {x} {y} {w} {h}\n" for x, y, w, h in rows))
    return folder


@pytest.fixture
def exported(monkeypatch):
    """Export is slow, and has its own test below. This keeps the networks that it was given."""
    networks = []
    monkeypatch.setattr(teaching, "_export", lambda network, *_: networks.append(network))
    return networks


def test_a_few_pictures_fix_a_miscount_and_give_a_name(cli, nano, monkeypatch):
    write_yolo(Path("set"), map(pills, range(4)))
    frame, good = pills(99)
    assert nano.count(frame, box=box(good[0])).count >= 12
    status, output, _ = cli(*TEACH, "--updates", 100)
    assert status == 0 and all(word in output for word in ("Before: count error", "After:", "Keeping the taught"))

    taught = pcsdk.Counter("run/bundle", backend="cpu")
    assert taught.count(frame, box=box(good[0])).count == 8
    assert 25 <= taught.count(pcsdk.SAMPLE, box=pcsdk.SAMPLE_BOX).count <= 42
    monkeypatch.setattr(Lookup, "_words", None)  # which any use of CLIP would call
    assert taught.count(frame, text="good pills").count == 8
    mixed = taught.prompt(text=["good pill", "apples"])  # another name is left for CLIP, as with a shipped model
    assert mixed.positives and [name.text for name in mixed.unseen] == ["apples"]
    assert list(taught_prompts("run/bundle")) == ["good pill"] and not taught_prompts("run")
    shutil.copytree(MODELS / "nano", "again")
    monkeypatch.setattr("pcsdk.export.bundles.export_bundle", lambda *given: given[-1].store(given[1]) or {})
    assert cli("export", "run/bundle", "-o", "again")[0] == 0 and "good pill" in Path("again/names.json").read_text()

    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    board = EventAccumulator("run/tensorboard").Reload()
    assert [event.step for event in board.Scalars("loss")] == list(range(1, 101)) and board.Scalars("error")


def same(first, second):
    return all(torch.equal(weight, second.state_dict()[name]) for name, weight in first.state_dict().items())


def test_a_model_that_got_worse_is_not_kept(cli, exported):
    write_yolo(Path("set"), [balls(8, seed=seed) for seed in range(3)])
    status, output, _ = cli(*TEACH, "--updates", 6, "--rate", 0.5)
    assert status == 0 and "Keeping the starting model" in output and "held-out pictures too" not in output
    assert same(exported[0], load_network("nano")) and not same(exported[0], load_network("run"))


def test_held_out_pictures_join_only_after_their_check_and_a_stop_changes_nothing(cli, exported, monkeypatch):
    write_yolo(Path("set"), [balls(8, seed=seed) for seed in range(5)])
    events, stops = [], []

    def scenes(photos):
        events.append(len(photos))
        if len(photos) == 5 and stops:
            raise stops.pop()
        return OwnScenes(photos)

    monkeypatch.setattr(teaching, "OwnScenes", scenes)
    monkeypatch.setattr(teaching, "score", lambda *_, **__: events.append("check") or Score(0, 0))
    assert cli(*TEACH, "--updates", 4)[0] == 0
    assert events[-5:] == ["check"] * 3 + [5, "check"] and 4 in events
    Path("run").rename("whole")
    stops.append(KeyboardInterrupt)
    assert cli(*TEACH, "--updates", 4)[0] == 130
    events.clear()
    assert "Resuming at update 3" in cli(*TEACH, "--updates", 4)[1] and 4 not in events
    assert same(load_network("run"), load_network("whole"))
    put(Path("set/0.txt"), "0 0.5 0.5 0.1 0.1")
    assert "other labels" in cli(*TEACH, "--updates", 4)[2]


def test_two_processes_train_together_and_resume_after_a_kill(cli):
    write_set(Path("val"), [balls(5)])
    script = put(
        Path("each.py"),
        "import os, sys\nfrom pcsdk.cli import main\nfrom pcsdk.training import Trainer, save_network\n"
        "run, rank = Trainer.run, os.environ['RANK']\nopen(f'{rank}.pid', 'w').write(str(os.getpid()))\n"
        "Trainer.run = lambda self, *rest: save_network(run(self, *rest), f'{rank}.safetensors')\nsys.exit(main())",
    )
    launch = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr", "127.0.0.1"]
    launch += ["--nproc-per-node", "2", script, "train", "--model", "nano", "--batch", "1", "--save-every", "0"]
    launch += ["--val", "val", "--device", "cpu", "-o", "run"]
    with subprocess.Popen(launch, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None and not Path("run", STATE).exists():
            time.sleep(0.05)
        refusal = cli("train", "--new", "tiny", "-o", "run")[2]
        os.kill(int(Path("0.pid").read_text()), signal.SIGKILL)
    assert "Another run" in refusal
    updates, scenes, _ = read(Path("run", STATE))[2]["at"]
    leftover = put(Path("run", f".{'0' * 32}.part"), "half")
    done = subprocess.run([*launch, "--updates", str(updates + 3)], capture_output=True, text=True)
    assert done.returncode == 0 and done.stdout.count(f"Resuming at update {updates}") == 1, done.stderr
    assert "2 processes" in done.stdout and scenes >= 4 * updates and not leftover.exists()
    first, second = load_network("0.safetensors"), load_network("1.safetensors")
    assert same(first, second) and same(first, load_network("run")) and not same(first, load_network("nano"))


def test_processes_get_different_batches():
    first, second = (next(iter(Batches(Library(), 128**2, (128,), 0, True, 0, rank=rank))) for rank in (0, 1))
    assert not torch.equal(first.pixels, second.pixels)


def test_splits_copies_and_unlabelled_pictures_are_kept_apart(nano, tmp_path):
    scenes = [balls(8, seed=seed) for seed in range(3)]
    write_yolo(tmp_path / "train", [*scenes, (scenes[0][0], np.zeros((0, 2))), (ground(), np.zeros((0, 2)))])
    write_yolo(tmp_path / "test", scenes[:1])
    for file in list((tmp_path / "train").glob("[0-2].*")):
        shutil.copy(file, file.with_stem(f"{file.stem}.rf.b"))
        file.rename(file.with_stem(f"{file.stem}.rf.a"))
    lesson = Lesson(tmp_path, None, nano)
    held = lesson.hold_out(lambda cases: int(cases[0].picture.name[0]))
    assert [labels.picture.name for labels in lesson.held_cases(held)] == ["1.rf.a.png", "1.rf.b.png"]
    assert [len(photo.groups) for photo in lesson.photos(but=held)] == [1, 1, 1, 1, 0]
    assert "not used: test" in lesson.notes and any("seem to show" in note and "3.png" in note for note in lesson.notes)
    write_yolo(tmp_path / "valid", scenes[:1])
    lesson = Lesson(tmp_path, None, nano)
    assert not lesson.few and [labels.picture.parent.name for labels in lesson.held_cases([])] == ["valid"]


def test_dots_get_their_objects_size_and_large_pictures_shrink(nano, tmp_path):
    write_set(tmp_path / "dots", [balls(12, 1600, 1200, 48, seed) for seed in range(2)], dots=True)
    photo = Lesson(tmp_path / "dots", None, nano).photos()[0]
    assert photo.image.shape[1] == pytest.approx(800, rel=0.25)
    assert np.median(photo.groups[0].sides) == pytest.approx(96 * photo.image.shape[1] / 1600, rel=0.25)
    frame, dots = balls(9)
    fsc147(tmp_path / "fsc", {split: [(frame, dots, dots[:3])] for split in ("train", "val", "test")})
    lesson = Lesson(tmp_path / "fsc", None, nano)
    assert [one.name for one in lesson.pictures] == ["2.jpg"] and lesson.photos()[0].groups[0].sides.max() == 32


def test_every_label_of_an_own_scene_lies_on_its_object(nano, tmp_path):
    write_yolo(tmp_path, [balls(12, seed=seed) for seed in range(2)])
    own, rng, library = OwnScenes(Lesson(tmp_path, None, nano).photos()), np.random.default_rng(0), Library()
    reds = []
    for scene in (scene for _ in range(40) for scene in own.pair(library, rng, 192, np.array([30, 30]))):
        x, y = scene.groups[0].centres[scene.groups[0].visible > 0.9].astype(int).T
        reds += (scene.image[y, x].argmax(1) == np.argmax(RED)).tolist()
    assert len(reds) > 200 and np.mean(reds) > 0.9  # a few scenes are grey


def test_odd_boxes_and_names_still_train(cli, exported):
    for name in "ab":
        save(Path(f"set/{name}.png"), ground(96, 64))
    rows = "-,-24,-24,20,20", "wire,10,30,90,31", "wall,0,0,96,64", "speck,50,50,51,51"
    put(Path("set/all.csv"), "file,class,x1,y1,x2,y2\n" + "".join(f"{name},{row}\n" for name in "ab" for row in rows))
    status, _, errors = cli(*TEACH, "--updates", 8)
    assert status == 0 and "cannot be counted by name" in errors and exported


@pytest.mark.parametrize(
    ("spoil", "advice"),
    [
        (lambda: Path("set/1.txt").unlink(), "at least two"),
        (lambda: Path("set/1.png").unlink(), "1.txt: "),
        (lambda: put(Path("run/bundle/mine.txt"), ""), "would be overwritten"),
    ],
)
def test_faults_stop_a_run_before_it_trains(cli, spoil, advice):
    write_yolo(Path("set"), [balls(5), balls(6)])
    spoil()
    status, _, errors = cli(*TEACH)
    assert status == 2 and advice in errors and not Path("run", STATE).exists()
