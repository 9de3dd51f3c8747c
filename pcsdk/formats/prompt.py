"""A prompt keeps what the user showed, so that it works with any model. Tokens are only a cache."""

import base64
import io
import json
import math
import os
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, PngImagePlugin

from pcsdk.errors import InputError
from pcsdk.formats.marks import MAX_MARKS
from pcsdk.formats.names import MAX_NAMES, clean_name
from pcsdk.io.files import check_size, parse_json, quoted, read_within, write_atomically
from pcsdk.io.pictures import MAX_PIXELS

FORMAT = 1
MAX_FILE_BYTES = 128 << 20
MAX_TOKEN = 65504  # past FP16's largest number, a count would turn to NaN
MAX_CROP_SIDE = 1024
MAX_CROP_PIXELS = 32_000_000  # in all; the most exemplars that pcsdk can mark have 22 million


@dataclass(frozen=True, eq=False)
class Exemplar:
    """One object, with some of its surroundings."""

    crop: np.ndarray  # BGR
    centre: np.ndarray  # in the crop's pixels, as is the size
    size: np.ndarray
    zoom: float  # crop pixels per pixel of the picture it came from
    picture_size: tuple[int, int]  # that picture's width and height
    picture_centre: np.ndarray  # where the object lay in it
    clicked: bool = False  # then the size is the model's estimate
    mask: np.ndarray | None = None  # boolean, of the crop's shape
    negative: bool = False
    name: str | None = None  # the name that it was found by
    tokens: dict[str, np.ndarray] = field(default_factory=dict)  # by model id

    @property
    def side(self) -> float:
        """The geometric mean of width and height, in the pixels of the picture it came from."""
        return float(np.sqrt(self.size.prod())) / self.zoom


class Name(NamedTuple):
    text: str
    negative: bool = False


@dataclass(frozen=True, eq=False, repr=False)
class Prompt:
    """What to count. `a + b` joins the exemplars of two prompts; `a - b` says "like a, but not like b"."""

    exemplars: tuple[Exemplar, ...]
    unseen: tuple[Name, ...] = ()  # names whose kinds have not been in view yet; each count looks for them

    def __post_init__(self) -> None:
        if not self.positives and all(name.negative for name in self.unseen):
            raise InputError("Nothing is marked to count. Give a box, a point, a mask, a text or a prompt.")
        if len(self.unseen) > MAX_NAMES:
            raise InputError(f"A prompt holds at most {MAX_NAMES} names, not {len(self.unseen)}.")
        if len(self.exemplars) > MAX_MARKS:
            raise InputError(f"A prompt holds at most {MAX_MARKS} exemplars, not {len(self.exemplars)}.")
        _check_crops(sum(exemplar.crop.size // 3 for exemplar in self.exemplars))

    @property
    def positives(self) -> list[Exemplar]:
        return [exemplar for exemplar in self.exemplars if not exemplar.negative]

    @property
    def negatives(self) -> list[Exemplar]:
        """What a name itself left out, as "red apple" does green ones, yields to anything else that is to count."""
        names = {exemplar.name for exemplar in self.positives}
        overruled = names - {None} if len(names) > 1 else set()
        return [exemplar for exemplar in self.exemplars if exemplar.negative and exemplar.name not in overruled]

    def __add__(self, other: "Prompt") -> "Prompt":
        if not isinstance(other, Prompt):
            return NotImplemented
        return Prompt(self.exemplars + other.exemplars, tuple(dict.fromkeys(self.unseen + other.unseen)))

    def __sub__(self, other: "Prompt") -> "Prompt":
        if not isinstance(other, Prompt):
            return NotImplemented
        exemplars = tuple(replace(exemplar, negative=True) for exemplar in other.positives)
        names = tuple(Name(name.text, negative=True) for name in other.unseen if not name.negative)
        return Prompt(self.exemplars + exemplars, self.unseen + names)

    def __repr__(self) -> str:
        unseen = f", unseen={[name.text for name in self.unseen]}" if self.unseen else ""
        return f"Prompt(exemplars={len(self.positives)}, negatives={len(self.negatives)}{unseen})"

    def save(self, path: str | os.PathLike[str]) -> None:
        write_atomically(Path(path), self.to_bytes())

    def to_bytes(self) -> bytes:
        exemplars, unseen = list(map(_pack, self.exemplars)), [name._asdict() for name in self.unseen]
        return json.dumps({"pcsdk_prompt": FORMAT, "exemplars": exemplars, "unseen": unseen}).encode()

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Prompt":
        try:
            with Path(path).open("rb") as file:
                saved = read_within(file, MAX_FILE_BYTES)
        except ValueError as error:
            raise InputError(f"The prompt {path} cannot be read: {error}. Check the path.") from error
        except OSError as error:
            raise InputError(f"The prompt {path} cannot be opened: {error.strerror}. Check the path.") from error
        return cls.from_bytes(saved, str(path))

    @classmethod
    def from_bytes(cls, saved: bytes, name: str = "This") -> "Prompt":
        """Read a prompt file's bytes. Errors call it by `name`."""
        try:
            check_size(len(saved), MAX_FILE_BYTES)
            content = parse_json(saved)
            if (version := content["pcsdk_prompt"]) == FORMAT:
                _check_crops(crop_pixels(content))  # before they are unpacked, perhaps to gigabytes
                if len(content.get("unseen", ())) > MAX_NAMES:
                    raise ValueError(f"it has over {MAX_NAMES} names")
                unseen = (Name(clean_name(one["text"]), bool(one["negative"])) for one in content.get("unseen", ()))
                return cls(tuple(map(_unpack, content["exemplars"])), tuple(unseen))
        except Exception as error:  # the picture decoder raises all sorts
            reason = f"{type(error).__name__}: {quoted(error)}"
            raise InputError(f"{name} is not a whole pcsdk prompt ({reason}). Make it with `pcsdk prompt`.") from error
        raise InputError(f"{name} has prompt format {version!r:.9}, and this pcsdk reads {FORMAT}. Upgrade pcsdk.")


def crop_pixels(content: dict[str, Any]) -> int:
    """What the crops of a prompt file's JSON would unpack to, from their headers alone."""
    if len(content["exemplars"]) > MAX_MARKS:
        raise ValueError(f"it has over {MAX_MARKS} exemplars")
    return sum(math.prod(_open_png(fields["crop"]).size) for fields in content["exemplars"])


def _check_crops(pixels: int) -> None:
    if pixels > MAX_CROP_PIXELS:
        raise InputError(
            f"A prompt's crops may have {MAX_CROP_PIXELS // 10**6} megapixels in all. Use fewer exemplars."
        )


def _pack(exemplar: Exemplar) -> dict[str, Any]:
    return {
        "crop": _to_png(exemplar.crop[..., ::-1]),
        "centre": exemplar.centre.tolist(),
        "size": exemplar.size.tolist(),
        "zoom": exemplar.zoom,
        "picture_size": exemplar.picture_size,
        "picture_centre": exemplar.picture_centre.tolist(),
        "clicked": exemplar.clicked,
        "mask": None if exemplar.mask is None else _to_png(exemplar.mask),
        "negative": exemplar.negative,
        "name": exemplar.name,
        "tokens": {model: token.tolist() for model, token in exemplar.tokens.copy().items()},
    }


def _unpack(fields: dict[str, Any]) -> Exemplar:
    crop = _from_png(fields["crop"], "RGB")[..., ::-1].copy()
    mask = None if fields["mask"] is None else _from_png(fields["mask"], "1")
    pairs = np.array([fields[name] for name in ("centre", "size", "picture_size", "picture_centre")], float)
    centre, size, picture, place = pairs.reshape(4, 2)
    zoom, tokens = float(fields["zoom"]), {model: np.array(t, np.float32) for model, t in fields["tokens"].items()}
    if not (
        (np.abs(pairs) <= MAX_PIXELS).all()
        and ((centre >= 0) & (centre <= crop.shape[1::-1]) & (size > 1e-3) & (picture >= 1)).all()
        and 0.1 < np.sqrt(size.prod()) <= 2 * MAX_CROP_SIDE  # a thin box may be far longer than its crop
        and 1e-4 < zoom <= 1
        and all((np.abs(token) <= MAX_TOKEN).all() for token in tokens.values())
    ):
        raise ValueError("an exemplar's numbers are out of range")
    if mask is not None and mask.shape != crop.shape[:2]:
        raise ValueError("a mask does not fit its crop")
    picture_size = int(picture[0]), int(picture[1])
    clicked, negative = bool(fields["clicked"]), bool(fields["negative"])
    name = None if fields.get("name") is None else clean_name(fields["name"])
    return Exemplar(crop, centre, size, zoom, picture_size, place, clicked, mask, negative, name, tokens)


def _to_png(pixels: np.ndarray) -> str:
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "PNG")
    return base64.b64encode(file.getvalue()).decode()


def _from_png(text: str, mode: str) -> np.ndarray:
    return np.asarray(_open_png(text).convert(mode))


def _open_png(text: str) -> Image.Image:
    image = PngImagePlugin.PngImageFile(io.BytesIO(base64.b64decode(text, validate=True)))
    if max(image.size) > MAX_CROP_SIDE:
        raise ValueError(f"a crop is over {MAX_CROP_SIDE} pixels a side")
    return image
