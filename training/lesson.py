"""A user's labelled folder, made ready to learn from."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import numpy as np
from tqdm import tqdm

from pcsdk.counter import Counter
from pcsdk.errors import InputError
from pcsdk.io.pictures import read_picture
from pcsdk.labels import LabelledSet, Labels, read_folder
from pcsdk.labels.parsing import Notes
from pcsdk.network.windows import resized
from pcsdk.scoring.evaluation import prompt_across, typical_prompt
from pcsdk.showing.exemplars import KEPT_SIDE, typical_side
from pcsdk.training.scenes.library import as_group
from pcsdk.training.scenes.scene import Group, Scene

FEW = 20  # with fewer pictures than this, none can be spared for good
HELD_SHARE, MOST_HELD = 0.2, 24
Pictures = dict[Path, list[Labels]]
Item = TypeVar("Item")


class Lesson:
    """Every fault in the labels shows here, before any training. `scout` sizes dots and looks over empty pictures."""

    def __init__(self, data: Path, val: Path | None, scout: Counter) -> None:
        found, self._notes = read_folder(data), Notes()
        self.notes = found.notes
        taught = [one for one in found.sets if one.split in (None, "train")]
        if not any(one.cases for one in taught):  # then the user means us to learn from what is there
            taught = [one for one in found.sets if not one.benchmark]
        checks = [one for one in found.sets if one.split == "val" and one not in taught]
        if val:
            given = read_folder(val)
            checks, self.notes = given.sets, self.notes + given.notes
        self._notes.add("not used", *(Path(one.name) for one in found.sets if one not in taught + checks))
        checked = _by_picture(checks)
        apart = {picture.resolve() for picture in checked}
        self.pictures = {path: cases for path, cases in _by_picture(taught).items() if path.resolve() not in apart}
        self.checks = dict(evenly(list(checked.items()), MOST_HELD))
        if len(checked) > MOST_HELD:
            self.notes.append(f"measuring on {MOST_HELD} of the {len(checked)} validation pictures")
        if len(self._originals()) < (1 if self.checks else 2):
            raise InputError(f"{data} needs at least two labelled pictures: one to learn from, and one to check on.")
        self.kinds: dict[str, list[Labels]] = defaultdict(list)
        for cases in self.pictures.values():
            for labels in cases:
                self.kinds[labels.name].append(labels)
        for picture, cases in self.checks.items():
            _open(picture, cases)
        self._dot_sides = {name: _dot_side(scout, cases) for name, cases in self.kinds.items()}
        loading = tqdm(self.pictures.items(), "Reading", unit="picture", disable=None, leave=False)
        self._photos = {picture: self._photo(picture, cases) for picture, cases in loading}
        self._empty = self._truly_empty([picture for one in taught for picture in one.empty], scout)
        self.notes += self._notes.lines()

    @property
    def few(self) -> bool:
        return not self.checks and len(self._originals()) < FEW

    @property
    def fingerprint(self) -> str:
        """Changes with the labels, but not if the folder moves."""
        digest = hashlib.sha256()
        for pictures in self.pictures, self.checks:
            for picture, cases in pictures.items():
                for labels in cases:
                    places = labels.centres if labels.sizes is None else np.c_[labels.centres, labels.sizes]
                    digest.update(ascii((picture.name, labels.name)).encode() + places.tobytes())
        return digest.hexdigest()

    def hold_out(self, error: Callable[[list[Labels]], float]) -> list[int]:
        """Which pictures to check on. Of a few, those with a middling error, so that they speak for the rest."""
        if self.checks:
            return []
        pictures, originals = list(self.pictures), self._originals()
        if self.few:
            originals.sort(key=lambda copies: error(self.pictures[copies[0]]))
        wanted = min(max(round(len(originals) * HELD_SHARE), 1), MOST_HELD)
        left = {name: len(cases) for name, cases in self.kinds.items()}
        held: list[list[Path]] = []
        for copies in evenly(originals, wanted) + originals:
            names = [labels.name for picture in copies for labels in self.pictures[picture]]
            if len(held) < wanted and copies not in held and all(left[name] > names.count(name) for name in names):
                held.append(copies)  # but never the only picture of a kind
                left |= {name: left[name] - names.count(name) for name in names}
        if not held:
            raise InputError("Each picture has a class that no other shows, so none can be held out. Label another.")
        return [pictures.index(picture) for copies in held for picture in copies]

    def held_cases(self, held: Sequence[int]) -> list[Labels]:
        listed = list(self.pictures.values())
        pictures = [listed[index] for index in held] or list(self.checks.values())
        return [labels for cases in pictures for labels in cases]

    def photos(self, but: Sequence[int] = ()) -> list[Scene]:
        return [photo for index, photo in enumerate(self._photos.values()) if index not in but] + self._empty

    def _originals(self) -> list[list[Path]]:
        """Roboflow's altered copies of a picture share a name up to `.rf.`, and must be held out together."""
        copies = defaultdict(list)
        for picture in self.pictures:
            copies[picture.parent, picture.name.split(".rf.")[0]].append(picture)
        return list(copies.values())

    def _photo(self, picture: Path, cases: list[Labels]) -> Scene:
        """Kept no larger than its small objects need."""
        frame = _open(picture, cases)
        groups = []
        for labels in cases:
            given = (
                None
                if labels.exemplars is None
                else np.sqrt(np.diff(labels.exemplars.reshape(-1, 2, 2), axis=1).prod(2))
            )
            side = self._dot_sides[labels.name] * _extent(frame) if given is None else float(np.median(given))
            groups.append(as_group(labels, max(side, 4)))
        image = resized(frame, min(KEPT_SIDE / min(np.quantile(group.sides, 0.1) for group in groups), 1))
        zoom = np.divide(image.shape[1::-1], frame.shape[1::-1])
        scaled = [_fitted(group, zoom, image) for group in groups]
        return Scene(image, scaled, set(self.kinds), photographic=True)

    def _truly_empty(self, pictures: list[Path], scout: Counter) -> list[Scene]:
        """Tools also list pictures that nobody has labelled yet. To learn those as zeros would undo the rest."""
        chosen = evenly(pictures, len(self.pictures))
        self._notes.add("left out, as empty pictures outnumber the others", *(set(pictures) - set(chosen)))
        commonest = sorted(self.kinds.items(), key=lambda item: -len(item[1]))[: 4 if chosen else 0]
        prompts = {name: prompt_across(scout, cases, 3) for name, cases in commonest}
        usual = {name: np.median([len(labels.centres) for labels in cases]) for name, cases in commonest}
        photos = []
        for picture in chosen:
            frame = read_picture(picture)
            if any(found.count >= usual[name] / 3 for name, found in scout.count_kinds(frame, prompts).items()):
                self._notes.add("left out, as they have no labels but seem to show the objects", picture)
            else:
                extent = np.median([_extent(photo.image) for photo in self._photos.values()])
                photos.append(Scene(resized(frame, min(extent / _extent(frame), 1)), [], set(self.kinds), True))
        return photos


def evenly(items: Sequence[Item], most: int) -> list[Item]:
    """The middle item of each of `most` equal parts."""
    count = min(len(items), most)
    return [items[int((part + 0.5) * len(items) / count)] for part in range(count)]


def _by_picture(sets: Iterable[LabelledSet]) -> Pictures:
    pictures: Pictures = defaultdict(list)
    for one in sets:
        for labels in one.cases:
            if any(labels.name == other.name for other in pictures[labels.picture]):
                raise InputError(f"{labels.source} labels {labels.picture} again. Give one label file, or remove one.")
            pictures[labels.picture].append(labels)
    return dict(pictures)


def _open(picture: Path, cases: list[Labels]) -> np.ndarray:
    try:
        frame = read_picture(picture)
    except InputError as error:
        raise InputError(f"{cases[0].source}: {error}") from error
    for labels in cases:
        labels.check(frame)
    return frame


def _fitted(group: Group, zoom: np.ndarray, image: np.ndarray) -> Group:
    """Scaled with its picture, and cut to it: a window could never show enough of a box that overhangs."""
    extent = np.array(image.shape[1::-1])
    low = ((group.centres - group.sizes / 2) * zoom).clip(0, extent - 1)
    high = ((group.centres + group.sizes / 2) * zoom).clip(low + 1, extent)
    return replace(group, centres=(low + high) / 2, sizes=high - low)


def _extent(frame: np.ndarray) -> float:
    return float(np.sqrt(frame.shape[0] * frame.shape[1]))


def _dot_side(scout: Counter, cases: list[Labels]) -> float:
    """How large the objects under a kind's dots seem, as a share of their pictures."""
    shares = []
    for labels in evenly([one for one in cases if one.sizes is None and one.exemplars is None], 5):
        frame = _open(labels.picture, [labels])
        shares.append(typical_side(typical_prompt(scout, frame, labels, "boxes").exemplars) / _extent(frame))
    return float(np.median(shares)) if shares else 0
