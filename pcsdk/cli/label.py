"""`pcsdk label`"""

from argparse import ArgumentParser, Namespace
from contextlib import closing
from pathlib import Path

from tqdm import tqdm

from pcsdk.cli.inputs import find_pictures
from pcsdk.cli.options import add_mark_options, add_model_options, build_prompt, check_on, given_marks, open_counter
from pcsdk.cli.outputs import as_text, say, warn
from pcsdk.errors import InputError
from pcsdk.formats.names import clean_name
from pcsdk.io.pictures import read_picture
from pcsdk.labels import search_folder
from pcsdk.labels.drafts import CocoDraft, YoloDraft
from pcsdk.labels.sheets import UNNAMED

DRAFTS: dict[str, type[CocoDraft] | type[YoloDraft]] = {"coco": CocoDraft, "yolo": YoloDraft}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, help="of pictures; those that have labels are left alone")
    add_mark_options(parser)
    parser.add_argument("--on", type=Path, metavar="PICTURE", help="where the marks lie (default: the first picture)")
    parser.add_argument("--name", help=f"the class's name (default: the first --text, or {UNNAMED})")
    parser.add_argument("--format", choices=DRAFTS, default="coco", help="default: coco")
    add_model_options(parser)


def run(arguments: Namespace) -> int:
    folder, name = arguments.folder, " ".join((arguments.name or (arguments.text or [UNNAMED])[0]).split())
    clean_name(name)
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Give the one that holds the pictures.")
    check_on(arguments)
    pictures = find_pictures([folder], but=[*(arguments.mask or []), *(arguments.not_mask or [])])
    root, labelled = _labelled(folder, pictures)
    waiting = [picture for picture in pictures if picture.resolve() not in labelled]
    if len(waiting) < len(pictures):
        warn(f"{len(pictures) - len(waiting)} of {len(pictures)} pictures have labels, which stay as they are.")
    if not waiting:
        return 0
    failures = 0
    with open_counter(arguments) as counter, closing(DRAFTS[arguments.format](root, [name])) as draft:
        marked = read_picture(arguments.on or pictures[0]) if given_marks(arguments) else None
        if marked is not None and not arguments.on:
            warn(f"taking the marks from {pictures[0]} (--on chooses another)")
        prompt = build_prompt(counter, arguments, marked)
        for picture in tqdm(waiting, unit="picture", disable=None, leave=False):
            try:
                frame = read_picture(picture)
                result = counter.count(frame, prompt=prompt)
                inside = picture if root == folder else folder.resolve() / picture.relative_to(folder)
                draft.add(inside, (frame.shape[1], frame.shape[0]), {name: result.boxes})
            except InputError as error:
                failures += 1
                warn(str(error))
            else:
                say(as_text(picture, name, result))
    if failures < len(waiting):
        warn(f"drafted labels for {len(waiting) - failures} pictures in {draft.place}. Correct them before you train.")
    return 1 if failures else 0


def _labelled(folder: Path, pictures: list[Path]) -> tuple[Path, set[Path]]:
    """Where drafts belong, and the pictures that have labels. Those of images/ or images/train may lie beside it."""
    whole = folder.resolve()
    for images in whole, whole.parent:
        if images.name.lower() in ("images", "jpegimages"):
            labelled = {picture.resolve() for picture in search_folder(images.parent, shallow=True).pictures}
            if not labelled.isdisjoint(picture.resolve() for picture in pictures):
                return images.parent, labelled
    return folder, {picture.resolve() for picture in search_folder(folder).pictures}
