"""One small labelled set, written as each tool exports it, and made-up folders in the benchmarks' layouts."""

import csv
import io
import json

import cv2
import numpy as np

WIDTH, HEIGHT = 200, 100
TRUTH = {
    "a.jpg": [("bolt", 10, 20, 40, 50), ("bolt", 100.5, 10, 130, 45), ("nut", 150, 60, 190, 90)],
    "b.jpg": [("nut", 20, 30, 60, 70)],
    "empty.jpg": [],
}
NAMES = ["bolt", "nut"]


def put(file, content):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(content if isinstance(content, str) else json.dumps(content), "utf-8", newline="")
    return file


def pictures(folder, names=TRUTH):
    folder.mkdir(parents=True, exist_ok=True)
    for name in names:
        cv2.imwrite(str(folder / name), np.full((HEIGHT, WIDTH, 3), 128, np.uint8))


def coco(prefix=""):
    boxes = [(image, box) for image, listed in enumerate(TRUTH.values()) for box in listed]
    return {
        "categories": [{"id": number, "name": name} for number, name in enumerate(["parts", *NAMES])],
        "images": [
            {"id": n, "file_name": prefix + name, "width": WIDTH, "height": HEIGHT} for n, name in enumerate(TRUTH)
        ],
        "annotations": [
            {"image_id": image, "category_id": NAMES.index(name) + 1, "bbox": [x, y, x2 - x, y2 - y], "iscrowd": 0}
            for image, (name, x, y, x2, y2) in boxes
        ],
    }


def each(folder, suffix, write):
    for name, boxes in TRUTH.items():
        put(folder / name.replace(".jpg", suffix), write(name, boxes))


def yolo(_, boxes):
    rows = (
        (NAMES.index(n), (x + x2) / 400, (y + y2) / 200, (x2 - x) / 200, (y2 - y) / 100) for n, x, y, x2, y2 in boxes
    )
    return "".join(" ".join(map(str, row)) + "\n" for row in rows)


def yolo_outlines(_, boxes):
    rows = ((NAMES.index(n), x / 200, y / 100, x2 / 200, y / 100, x2 / 200, y2 / 100) for n, x, y, x2, y2 in boxes)
    return "\n".join(" ".join(map(str, row)) for row in rows)


def voc(name, boxes):
    box = (
        "<object><name>{}</name><bndbox><xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax></bndbox></object>"
    )
    size = f"<size><width>{WIDTH}</width><height>{HEIGHT}</height></size>"
    return f"<annotation><filename>{name}</filename>{size}{''.join(box.format(*one) for one in boxes)}</annotation>"


def labelme_xml(name, boxes):
    box = (
        "<object><name>{}</name><deleted>0</deleted><polygon>"
        + "<pt><x>{}</x><y>{}</y></pt>" * 2
        + "</polygon></object>"
    )
    size = f"<imagesize><nrows>{HEIGHT}</nrows><ncols>{WIDTH}</ncols></imagesize>"
    return f"<annotation><filename>{name}</filename>{size}{''.join(box.format(*one) for one in boxes)}</annotation>"


def labelme(name, boxes):
    shapes = [
        {"label": n, "points": [[x2, y2], [x, y]], "group_id": None, "shape_type": "rectangle"}
        for n, x, y, x2, y2 in boxes
    ]
    return {"shapes": shapes, "imagePath": f"..\\old\\{name}", "imageHeight": HEIGHT, "imageWidth": WIDTH}


def cvat():
    box, image = (
        '<box label="{}" xtl="{}" ytl="{}" xbr="{}" ybr="{}"/>',
        '<image name="{}" width="200" height="100">{}</image>',
    )
    images = (image.format(name, "".join(box.format(*one) for one in boxes)) for name, boxes in TRUTH.items())
    return f"<annotations><version>1.1</version>{''.join(images)}</annotations>"


def studio(full):
    size, tasks = {"original_width": WIDTH, "original_height": HEIGHT}, []
    for number, (name, boxes) in enumerate(TRUTH.items(), 1):
        image = {"image": f"/data/upload/3/0a1b2c3d-{name}"}
        values = [
            {"x": x / 2, "y": y, "width": (x2 - x) / 2, "height": y2 - y, "rotation": 0, "rectanglelabels": [n]}
            for n, x, y, x2, y2 in boxes
        ]
        results = [
            {"id": str(at), "type": "rectanglelabels", "value": value, **size} for at, value in enumerate(values)
        ]
        flat = {**image, "annotation_id": number, "label": [value | size for value in values]}
        tasks.append({"id": number, "data": image, "annotations": [{"result": results}]} if full else flat)
    return tasks


def table(rows):
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue()


def csv_rows(row, blank):
    return [one for name, boxes in TRUTH.items() for one in [row(name, *box) for box in boxes] or [blank(name)]]


ROBOFLOW_CSV = table(
    [
        ["filename", "width", "height", "class", "xmin", "ymin", "xmax", "ymax"],
        *csv_rows(lambda name, *box: [name, WIDTH, HEIGHT, *box], lambda name: [name]),
    ]
)
SIDES_CSV = table(
    [
        ["Image", "Label", "X", "Y", "Width", "Height"],
        *csv_rows(lambda name, n, x, y, x2, y2: [name, n, x, y, x2 - x, y2 - y], lambda name: [name]),
    ]
)
RETINANET_CSV = table(csv_rows(lambda name, kind, *box: [name, *box, kind], lambda name: [name, *[""] * 5]))
STUDIO_CSV = table(
    [
        ["annotation_id", "image", "label"],
        *([t["annotation_id"], t["image"], json.dumps(t["label"])] for t in studio(False)),
    ]
)

# Where the pictures go, and then each label file or folder of them with its content.
LAYOUTS = {
    "roboflow-coco": ("train", {"train/_annotations.coco.json": coco()}),
    "roboflow-yolo": ("train/images", {"train/labels/*.txt": yolo, "data.yaml": "nc: 2\nnames: ['bolt', 'nut']\n"}),
    "roboflow-outlines": (
        "train/images",
        {"train/labels/*.txt": yolo_outlines, "data.yaml": "names:\n- bolt\n- nut\n"},
    ),
    "roboflow-darknet": ("train", {"train/*.txt": yolo, "train/_darknet.labels": "bolt\nnut"}),
    "roboflow-voc": ("train", {"train/*.xml": voc}),
    "roboflow-csv": ("train", {"train/_annotations.csv": ROBOFLOW_CSV}),
    "roboflow-retinanet": ("train", {"train/_annotations.csv": RETINANET_CSV}),
    "cvat-coco": ("images/default", {"annotations/instances_default.json": coco()}),
    "cvat-yolo": (
        "obj_train_data",
        {"obj_train_data/*.txt": yolo, "obj.names": "bolt\nnut\n", "train.txt": "data/a.jpg"},
    ),
    "cvat-ultralytics": ("images/train", {"labels/train/*.txt": yolo, "data.yaml": "names:\n  0: bolt\n  1: nut\n"}),
    "cvat-voc": ("JPEGImages", {"Annotations/*.xml": voc, "ImageSets/Main/default.txt": "a\nb", "labelmap.txt": "#"}),
    "cvat-labelme": ("default", {"default/*.xml": labelme_xml}),
    "cvat": ("images", {"annotations.xml": cvat()}),
    "studio-coco": ("images", {"result.json": coco("C:\\Users\\Zoë\\media\\upload\\")}),
    "studio-yolo": ("images", {"labels/*.txt": yolo, "classes.txt": "bolt\nnut\n", "notes.json": {"categories": []}}),
    "studio-json": (".", {"project-3.json": studio(True)}),
    "studio-json-min": (".", {"project-3.json": studio(False)}),
    "studio-csv": (".", {"project-3.csv": STUDIO_CSV}),
    "labelme": (".", {"*.json": labelme}),
    "own-csv": ("photos", {"tables/boxes.csv": SIDES_CSV}),
}


def export(root, layout):
    """Returns the label files."""
    folder, files = LAYOUTS[layout]
    pictures(root / folder)
    for name, content in files.items():
        if callable(content):
            each((root / name).parent, (root / name).suffix, content)
        else:
            put(root / name, content)
    return sorted(file for name in files for file in root.glob(name))


def save(file, frame):
    file.parent.mkdir(parents=True, exist_ok=True)
    cv2.imwrite(str(file), frame)


def fsc147(root, scenes):
    """`scenes` gives each split's (frame, dots, exemplar centres)."""
    labels, splits = {}, {split: [] for split in ("train", "val", "test", "val_coco")}
    for split, listed in scenes.items():
        for frame, dots, shown in listed:
            splits[split].append(name := f"{len(labels) + 2}.jpg")
            save(root / "images_384_VarV2" / name, frame)
            boxes = shown[:, None] + np.array([(-16, -16), (-16, 16), (16, 16), (16, -16)])
            labels[name] = {"H": 2000, "W": 3000, "box_examples_coordinates": boxes.tolist(), "points": dots.tolist()}
    put(root / "annotation_FSC147_384.json", labels)
    put(root / "Train_Test_Val_FSC_147.json", splits)
    put(root / "ImageClasses_FSC147.txt", "".join(f"{name}\tred balls\n" for name in labels))


def carpk(root, scenes):
    for split, listed in scenes.items():
        stems = [f"20160331_{split}_{number:05}" for number in range(len(listed))]
        put(root / "data" / "ImageSets" / f"{split}.txt", "\n".join(stems))
        for stem, (frame, centres) in zip(stems, listed, strict=True):
            save(root / "data" / "Images" / f"{stem}.png", frame)
            rows = (f"{x - 16} {y - 16} {x + 16} {y + 16} 1\n" for x, y in centres)
            put(root / "data" / "Annotations" / f"{stem}.txt", "".join(rows))


def shanghaitech(root, scenes, truth="ground_truth"):
    from scipy.io import savemat

    for part, listed in scenes.items():
        (root / part / truth).mkdir(parents=True)
        for number, (frame, dots) in enumerate(listed, 1):
            save(root / part / "images" / f"IMG_{number}.jpg", frame)
            cell = np.empty((1, 1), object)
            cell[0, 0] = {"location": np.asarray(dots, float), "number": len(dots)}
            savemat(root / part / truth / f"GT_IMG_{number}.mat", {"image_info": cell})


def rec8k(root, scenes):
    """`scenes` gives each split's (frame, dots by description). A frame may stand in several splits."""
    labels, splits, names = {}, {split: [] for split in ("train", "val", "test")}, {}
    for split, listed in scenes.items():
        for frame, described in listed:
            name = names.setdefault(id(frame), f"{len(names):04}-made-up.jpg")
            save(root / "rec-8k" / name, frame)
            for text, dots in described.items():
                attribute, noun = text.split()
                fields = {"class": noun, "attribute": attribute, "points": dots.tolist(), "type": "color"}
                labels.setdefault(name, {})[text] = fields
                splits[split].append([name, text])
    put(root / "anno" / "annotations.json", labels)
    put(root / "anno" / "splits.json", splits)
