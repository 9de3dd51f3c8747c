"""What clients send. Pictures, prompts and zones come only as content, never as a path or a URL."""

from functools import reduce
from typing import Annotated, Any

import numpy as np
from fastapi import Form, UploadFile
from pydantic import BaseModel, ConfigDict, Field, StringConstraints

from pcsdk.counter import Counter
from pcsdk.errors import InputError
from pcsdk.formats.marks import parse_numbers
from pcsdk.formats.names import MAX_LENGTH, MAX_NAMES
from pcsdk.formats.prompt import Prompt
from pcsdk.io.pictures import decode_picture
from pcsdk.server.limits import Limits
from pcsdk.video.zones import Zones

MULTIPART = Form(media_type="multipart/form-data")
Name = Annotated[str, StringConstraints(strip_whitespace=True, max_length=MAX_LENGTH)]


class PictureForm(BaseModel):
    model_config = ConfigDict(extra="forbid")  # a misspelt mark would otherwise change the count without a word

    picture: UploadFile

    def frame(self, limits: Limits) -> np.ndarray:
        return decode_picture(self.picture.file.read(), _name(self.picture), limits.pixels)


class PromptForm(PictureForm):
    """Each field but `picture` may be repeated, and they mix. Coordinates are pixels of the upright picture."""

    box: list[str] = Field([], description="X1,Y1,X2,Y2 around one object")
    point: list[str] = Field([], description="X,Y on one object")
    text: list[Name] = Field([], description="The objects' name", max_length=MAX_NAMES)
    not_box: list[str] = Field([], description="A box around a look-alike to leave out")
    not_point: list[str] = Field([], description="A point on a look-alike to leave out")
    not_text: list[Name] = Field([], description="The name of a look-alike to leave out", max_length=MAX_NAMES)
    prompt: list[UploadFile] = Field([], description="A saved prompt")

    def build_prompt(self, counter: Counter, frame: np.ndarray) -> Prompt:
        shown: dict[str, Any] = {}
        for field in "box", "point", "not_box", "not_point":
            shown[field] = [_numbers(field, mark) for mark in getattr(self, field)]
        for field in "text", "not_text":
            if names := [name for name in getattr(self, field) if name]:
                shown[field] = names
        saved = (Prompt.from_bytes(file.file.read(), _name(file)) for file in self.prompt)
        return counter.prompt(frame, prompt=reduce(Prompt.__add__, saved) if self.prompt else None, **shown)


class CountForm(PromptForm):
    zones: UploadFile | None = Field(None, description="A zones file")

    def read_zones(self) -> Zones:
        return Zones.from_bytes(self.zones.file.read()) if self.zones else Zones()


def _name(file: UploadFile) -> str:
    return file.filename or "The upload"


def _numbers(field: str, mark: str) -> list[float]:
    try:
        return parse_numbers(mark)
    except InputError:
        raise InputError(f"{field} must be numbers with commas between them, not {mark!r:.60}.") from None
