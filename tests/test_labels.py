import random
import re
import shutil

import numpy as np
import pytest
from exports import LAYOUTS, ROBOFLOW_CSV, TRUTH, coco, each, export, labelme, pictures, put, studio, voc, yolo
from PIL import Image

from pcsdk import InputError
from pcsdk.io.pictures import read_picture
from pcsdk.labels import read_folder

pytest.importorskip("yaml")


def boxes(path):
    """In the form of TRUTH, once they are checked against their pictures."""
    found = {}
    for one in read_folder(path).sets:
        found |= {picture.name.lower(): [] for picture in one.empty}
        for labels in one.cases:
            labels.check(read_picture(labels.picture))
            reach = 0 if labels.sizes is None else labels.sizes / 2
            corners = np.c_[labels.centres - reach, labels.centres + reach].round(3).tolist()
            found.setdefault(labels.picture.name.lower(), []).extend((labels.name.lower(), *box) for box in corners)
    return found


def notes(path):
    return "\n".join(read_folder(path).notes)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_export_gives_the_same_boxes_and_no_notes(layout, tmp_path):
    export(tmp_path, layout)
    assert boxes(tmp_path) == TRUTH and not notes(tmp_path)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_files_as_windows_saves_them_give_the_same(layout, tmp_path):
    for file in export(tmp_path, layout):
        file.write_text("\n" + file.read_text("utf-8").replace("\n", " \n\n") + "\n", "utf-8-sig", newline="\r\n")
    for picture in list(tmp_path.rglob("*.jpg")):
        picture.rename(picture.with_name(picture.name.upper()))
    put(tmp_path / "__MACOSX" / "a.json", "junk")
    assert boxes(tmp_path) == TRUTH


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.replace(",", ";").replace("100.5", "100,5"),
        lambda text: text.replace(",", "\t"),
        lambda text: text.replace("100.5", '"100,5"'),
        lambda text: "Parts, counted in May\n,,,\n" + text + ",,,,,,,\n",
        lambda text: "sep=;\n" + text.replace(",", ";"),
        lambda text: text.upper().replace("XMIN", "X min (px)").replace(",", ", "),
        lambda text: text.replace("bolt", "Bolt ", 1),
        lambda text: re.sub(r"(?m)^(\w+\.jpg)", r"D:\\Photos\\\1", text),
        lambda text: text.replace(".jpg", ""),
        lambda text: text + text,
    ],
)
def test_tables_as_people_save_them_give_the_same(change, tmp_path):
    pictures(tmp_path)
    put(tmp_path / "Labels.CSV", change(ROBOFLOW_CSV))
    assert boxes(tmp_path) == TRUTH


def test_yolo_with_a_title_decimal_commas_and_scores(tmp_path):
    export(tmp_path, "studio-yolo")
    put(
        tmp_path / "labels/a.txt",
        "class x y w h\n" + yolo("", TRUTH["a.jpg"]).replace(".", ",").replace("\n", " 0,9\n"),
    )
    assert boxes(tmp_path) == TRUTH and "title" in notes(tmp_path)


def region(**value):
    result = {"original_width": 200, "original_height": 100, "value": {**value, "labels": ["x"]}}
    return [{"data": {"photo": "/data/local-files/?d=my%20set/a.jpg"}, "annotations": [{"result": [result]}]}]


def shapes(*listed):
    return {
        "shapes": [{"label": "x", "shape_type": form, "points": at, "group_id": group} for form, at, group in listed]
    }


CVAT = '<annotations><image name="a.jpg">{}</image></annotations>'


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("dots.csv", "image,x,y\na.jpg,10,20\na.jpg,30,40", [(10, 20, 10, 20), (30, 40, 30, 40)]),
        ("dots.csv", "image,width,height,x,y\na.jpg,200,100,10,20", [(10, 20, 10, 20)]),
        ("a.csv", " ,X,Y\n1,10,20", [(10, 20, 10, 20)]),
        ("a.csv", "cx,cy,w,h\n50,50,20,10", [(40, 45, 60, 55)]),
        ("a.txt", "0 0.5 0.25", [(100, 25, 100, 25)]),
        ("a.json", shapes(("point", [[5, 6]], None)), [(5, 6, 5, 6)]),
        ("a.json", shapes(("circle", [[50, 50], [53, 54]], None)), [(45, 45, 55, 55)]),
        ("a.json", shapes(("polygon", [[5, 6], [9, 9]], 1), ("polygon", [[20, 30], [9, 9]], 1)), [(5, 6, 20, 30)]),
        ("tasks.json", region(x=10, y=20, width=0.3), [(20, 20, 20, 20)]),
        ("tasks.json", region(x=25, y=20, width=20, height=10, rotation=90), [(40, 20, 50, 60)]),
        ("tasks.json", region(x=25, y=20, radiusX=5, radiusY=5), [(40, 15, 60, 25)]),
        ("tasks.json", region(points=[[5, 5], [10, 30], [20, 10]]), [(10, 5, 40, 30)]),
        ("c.xml", CVAT.format('<points label="x" points="5,6;7,8"/><tag/>'), [(5, 6, 5, 6), (7, 8, 7, 8)]),
        (
            "c.xml",
            CVAT.format('<box label="x" xtl="30" ytl="40" xbr="70" ybr="60" rotation="90"/>'),
            [(40, 30, 60, 70)],
        ),
    ],
)
def test_dots_and_other_shapes(name, content, expected, tmp_path):
    pictures(tmp_path, ["a.jpg"])
    put(tmp_path / name, content)
    assert [box[1:] for box in boxes(tmp_path)["a.jpg"]] == expected


BOMB = "<!DOCTYPE a [<!ENTITY e0 'xxxxxxxxxx'>" + "".join(f"<!ENTITY e{n + 1} '{f'&e{n};' * 10}'>" for n in range(9))


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("t.csv", "image,x,y\na.jpg,10,5,20,5", "line 2 .*more cells than headings"),
        ("t.csv", 'image,x,y\na.jpg,"1,234",20', "line 2 .*fraction or thousands"),
        ("t.csv", "image;x;y\na.jpg;1.234;20,5", "line 2 .*fraction or thousands"),
        ("t.csv", "image,x,y\na.jpg,10,20\nTotal,1,", "line 3 .*not a number"),
        ("t.csv", "image,x,y\na.jpg,nan,20", "line 2 .*not a place"),
        ("t.csv", 'image,x,y,class\na.jpg,5,5,"m8\na.jpg,9,9,m8', "never closed"),
        ("t.csv", "image,x,y,class\na.jpg,5,5,m8\na.jpg,9,9,", "line 3 .*no class"),
        ("t.csv", "image,x,y,x\na.jpg,5,5,6", "two columns"),
        ("t.csv", "image,x,y\na.jpg,0.5,0.2", "fractions"),
        ("t.csv", "image,where\na.jpg,5", "passed over"),
        ("t.csv", "image,x,y,class\na.jpg,5,5,écrou".encode("cp1252"), "UTF-8"),
        ("a.txt", "0 100 50 20 20", "line 1 .*fractions"),
        ("a.txt", "0 0.5 0.5 0.1 0.1\n0 0.5 0.5 0.1", "line 2 .*must hold"),
        ("a.txt", "2 0.5 0.5 0.1 0.1", "class 2 is not among the 2"),
        ("a.xml", voc("a.jpg", TRUTH["a.jpg"])[:-20], "line 1"),
        ("a.xml", voc("a.jpg", TRUTH["a.jpg"]).replace("<xmin>10</xmin>", ""), "object 1 .*'xmin' is missing"),
        ("a.xml", voc("a.jpg", TRUTH["a.jpg"]).replace("200", "400"), "resized"),
        ("a.xml", BOMB + "]><annotation>&e9;</annotation>", "amplification"),
        ("a.xml", "<annotations><track/></annotations>", "video"),
        ("t.json", "[" * 100_000, "nested too deeply"),
        ("a.json", labelme("a.jpg", [*TRUTH["a.jpg"], ("", 1, 1, 9, 9)]), "shape 4 .*no class"),
        ("t.json", region(rle=[1]), "brush"),
        ("t.json", coco() | {"images": coco()["images"] * 2}, "two images"),
        ("data.yaml", "names: [nut, bolt]", "different classes"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_faults_name_the_file_and_the_cause(name, content, cause, tmp_path):
    pictures(tmp_path, ["a.jpg"])
    put(tmp_path / "classes.txt", "bolt\nnut")
    if name == "data.yaml":
        put(tmp_path / "a.txt", "0 0.5 0.5 0.1 0.1")
    (tmp_path / name).write_bytes(content) if isinstance(content, bytes) else put(tmp_path / name, content)
    with pytest.raises(InputError, match=cause) as caught:
        boxes(tmp_path)
    assert name in str(caught.value)


def test_what_is_left_out_is_said(tmp_path):
    pictures(tmp_path, [*TRUTH, "later.jpg"])
    tasks = studio(True)
    tasks[1]["annotations"][0]["was_cancelled"] = True
    tasks[0]["annotations"][0]["result"].append(tasks[0]["annotations"][0]["result"][0] | {"id": "again"})
    put(tmp_path / "tasks.json", tasks)
    put(tmp_path / "counts.xlsx", "")
    assert boxes(tmp_path) == {"a.jpg": TRUTH["a.jpg"], "empty.jpg": []}
    assert all(word in notes(tmp_path) for word in ("skipped", "b.jpg", "later.jpg", "twice", "counts.xlsx"))


def test_two_files_for_a_picture_must_agree(tmp_path):
    export(tmp_path, "roboflow-voc")
    put(tmp_path / "train/all.csv", ROBOFLOW_CSV)
    assert boxes(tmp_path) == TRUTH and "repeat" in notes(tmp_path)
    put(tmp_path / "train/all.csv", ROBOFLOW_CSV + "b.jpg,200,100,nut,1,1,9,9")
    with pytest.raises(InputError, match=r"all\.csv.*b\.xml"):
        boxes(tmp_path)
    assert len(boxes(tmp_path / "train/all.csv")["b.jpg"]) == 2
    put(tmp_path / "train/annotations.json", coco())
    assert boxes(tmp_path) == TRUTH and "in favour of annotations.json" in notes(tmp_path)


def test_splits_are_sets_and_never_borrow_each_others_pictures(tmp_path):
    for split in "train", "val":
        pictures(tmp_path / "images" / split)
        put(tmp_path / f"annotations/instances_{split}.json", coco())
    (tmp_path / "images/val/b.jpg").unlink()
    train, val = read_folder(tmp_path).sets
    assert (train.name, val.split) == ("train", "val")
    assert [labels.picture.parent.name for labels in val.cases if labels.picture.exists()] == ["val", "val"]
    assert boxes(tmp_path / "annotations/instances_train.json") == TRUTH


def test_voc_lists_give_the_splits(tmp_path):
    export(tmp_path, "cvat-voc")
    put(tmp_path / "ImageSets/Main/train.txt", "a\nempty\n")
    put(tmp_path / "ImageSets/Main/val.txt", "b\n")
    assert {one.split: len(one.cases) for one in read_folder(tmp_path).sets} == {"train": 2, "val": 1}


def test_a_part_of_an_export_finds_its_names_and_pictures(tmp_path, monkeypatch):
    export(tmp_path, "roboflow-yolo")
    assert boxes(tmp_path / "train") == boxes(tmp_path / "train/labels") == boxes(tmp_path / "data.yaml") == TRUTH
    (tmp_path / "train/loop").symlink_to(tmp_path)
    monkeypatch.chdir(tmp_path / "train")
    assert boxes(type(tmp_path)()) == TRUTH


def test_two_pictures_of_one_name_are_refused(tmp_path):
    each(tmp_path, ".json", labelme)
    pictures(tmp_path / "monday")
    shutil.copytree(tmp_path / "monday", tmp_path / "tuesday")
    with pytest.raises(InputError, match=r"may mean .*monday.*tuesday"):
        boxes(tmp_path)


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_labels_land_on_the_object_in_a_turned_picture(orientation, suffix, tmp_path):
    stored, exif = np.zeros((100, 200, 3), np.uint8), Image.Exif()
    stored[10:30, 20:60], exif[274] = 255, orientation
    Image.fromarray(stored).save(tmp_path / f"a{suffix}", exif=exif)
    shown = read_picture(tmp_path / f"a{suffix}")[..., 0] > 128
    (ys, xs), (height, width) = shown.nonzero(), shown.shape
    box = xs.min(), ys.min(), xs.max() + 1, ys.max() + 1
    heading, fractions = "width,height,xmin,ymin,xmax,ymax\n", np.divide(box, (width, height) * 2)
    files = [("a.csv", heading + ",".join(map(str, (width, height, *box))))]
    files += [("a.txt", " ".join(map(str, [0, *(fractions[:2] + fractions[2:]) / 2, *fractions[2:] - fractions[:2]])))]
    files += [("a.csv", heading + "200,100,20,10,60,30")] * (orientation > 4)  # made by a script that ignores the tag
    for name, content in files:
        put(tmp_path / name, content)
        assert boxes(tmp_path / name)[f"a{suffix}"][0][1:] == box
    assert orientation == 1 or "EXIF" in notes(tmp_path / "a.txt")


VALUES = ["0", "-1", "null", "true", "[]", "[[1]]", "{}", "1e999", '""', '"\\u0000"', '"\\ud800"', f'"{"x" * 300}"']
PIECES = [
    "",
    "-1",
    "1e999",
    "NaN",
    "null",
    "[]",
    "{}",
    '"',
    '""',
    ",",
    ";",
    "\n",
    "\0",
    "../" * 9,
    "9" * 400,
    "<a>",
    "é",
]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_damage_gives_a_result_or_a_message(layout, tmp_path):
    files, chance, refused = export(tmp_path, layout), random.Random(layout), 0
    for _ in range(60):
        file = chance.choice(files)
        clean = file.read_text("utf-8")
        parts = re.split(r'("[^"]*"|[\w.]+)', clean)
        if chance.random() < 0.3:
            parts[chance.randrange(len(parts))] = chance.choice(PIECES)
        elif len(parts) > 1:  # one value for another, which leaves the syntax whole
            parts[chance.randrange(1, len(parts), 2)] = chance.choice([*VALUES, *parts[1::2][:40:4]])
        put(file, "".join(parts))
        try:
            assert all(np.isfinite(box[1:]).all() for listed in boxes(tmp_path).values() for box in listed)
        except InputError:
            refused += 1
        put(file, clean)
    assert 0 < refused < 60
