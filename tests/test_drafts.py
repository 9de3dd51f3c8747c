import json
from pathlib import Path

import numpy as np
import pytest
from drawn import balls, box, text
from exports import put, save

from pcsdk.labels import read_folder

SCENES = {"1.png": balls(6), "2.png": balls(9, seed=1), "more/3.png": balls(4, seed=2)}
PROMPT = "--box", text(box(SCENES["1.png"][1][0])), "--model", "nano", "--name", "Ball"


def photograph(folder):
    for name, (frame, _) in SCENES.items():
        save(Path(folder, name), frame)


def counts(folder):
    return {labels.picture.name: len(labels.centres) for one in read_folder(Path(folder)).sets for labels in one.cases}


def files():
    return {file: file.read_bytes() for file in Path().rglob("*") if file.is_file()}


@pytest.mark.parametrize("form", ["coco", "yolo"])
@pytest.mark.parametrize("folder", ["set", "set/images"])
def test_drafts_read_back_and_a_second_run_changes_nothing(cli, form, folder):
    photograph(folder)
    assert cli("label", folder, *PROMPT, "--format", form)[0] == 0
    assert counts("set") == {"1.png": 6, "2.png": 9, "3.png": 4}
    first = read_folder(Path("set")).sets[0].cases[0]
    assert first.name == "Ball" and np.abs(first.sizes - 31).max() < 8
    assert np.linalg.norm(first.centres[:, None] - SCENES["1.png"][1], axis=2).min(0).max() < 4
    before = files()
    status, _, errors = cli("label", folder, *PROMPT, "--format", form)
    assert status == 0 and "3 of 3 pictures have labels" in errors and files() == before
    save(Path(folder, "4.png"), balls(7, seed=3)[0])
    assert cli("label", folder, *PROMPT, "--format", form)[0] == 0
    assert counts("set")["4.png"] == 7 and before.items() < files().items()


def test_labels_in_any_format_stay_and_classes_keep_their_numbers(cli):
    photograph("set")
    put(Path("set/2.csv"), "x,y\n30,40")
    put(Path("set/classes.txt"), "cube\n")
    before = files()
    status, _, errors = cli("label", "set", *PROMPT, "--format", "yolo")
    assert status == 2 and "does not list Ball" in errors and files() == before
    put(Path("set/classes.txt"), "cube\nball\n")
    assert cli("label", "set", *PROMPT, "--format", "yolo")[0] == 0
    assert counts("set") == {"1.png": 6, "2.png": 1, "3.png": 4} and Path("set/1.txt").read_text().startswith("1 ")


def test_a_damaged_picture_is_reported_and_not_listed_as_empty(cli):
    photograph("set")
    put(Path("set/2.png"), "")
    status, _, errors = cli("label", "set", *PROMPT)
    listed = [image["file_name"] for image in json.loads(Path("set/draft.coco.json").read_text())["images"]]
    assert status == 1 and "2.png is empty" in errors and listed == ["1.png", "more/3.png"]


def test_a_file_in_the_way_is_never_replaced(cli):
    photograph("set")
    save(Path("set/2.bmp"), SCENES["more/3.png"][0])  # its labels and 2.png's would have one name
    status, _, errors = cli("label", "set", *PROMPT, "--format", "yolo")
    assert status == 1 and "2.txt is there already" in errors and len(Path("set/2.txt").read_text().splitlines()) == 4


def test_drafts_join_the_labels_beside_an_images_folder(cli):
    photograph("set/images/train")
    put(Path("set/labels/train/1.txt"), "0 0.5 0.5 0.1 0.1")
    put(Path("set/data.yaml"), "names: [ball]")
    put(Path("set/elsewhere/broken.json"), "{")
    assert cli("label", "set/images/train", *PROMPT, "--format", "yolo")[0] == 0
    Path("set/elsewhere/broken.json").unlink()
    assert counts("set") == {"1.png": 1, "2.png": 9, "3.png": 4} and Path("set/labels/train/more/3.txt").exists()
