"""What clients get."""

import base64
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import Any, Literal

import cv2
import numpy as np
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, Field

from pcsdk.counting.result import Result
from pcsdk.io.spreadsheets import csv_bytes
from pcsdk.network.windows import shrunk

State = Literal["starting", "idle", "counting", "gap", "failed"]


class Refusal(BaseModel):
    detail: str = Field(description="What is wrong, and how to fix it")


class Preview(BaseModel):
    width: int = Field(description="Of the upright picture, in the pixels that marks and results use")
    height: int
    jpeg: str = Field(description="In base64. It may be smaller than the picture.")

    @classmethod
    def of(cls, frame: np.ndarray, longest: int) -> "Preview":
        small = shrunk(frame, longest)
        jpeg = cv2.imencode(".jpg", small, [cv2.IMWRITE_JPEG_QUALITY, 92])[1].tobytes()
        return cls(width=frame.shape[1], height=frame.shape[0], jpeg=base64.b64encode(jpeg).decode())


class Found(BaseModel):
    points: list[list[float]] = Field([], description="x, y of each object, best first")
    boxes: list[list[float]] = Field([], description="x1, y1, x2, y2")
    scores: list[float] = []
    doubts: list[str] = Field([], description="Reasons to check this count by eye")
    advice: list[str] = Field([], description="Each doubt in plain words")


class Count(Found):
    count: int
    zones: dict[str, int]


class CameraStatus(Found):
    """The count and the zones' counts are steady. They are null, never zero, unless the state is `counting`."""

    name: str
    state: State = Field(description="`idle`: there is no prompt. `gap`: the camera is away, and is being retried.")
    revision: int = Field(description="Changes when the prompt or the zones do")
    has_prompt: bool
    count: int | None = None
    zones: dict[str, int | None] = {}
    crossings: dict[str, dict[str, int]] = Field({}, description="Totals by line and direction")
    gap: str | None = Field(None, description="Why there is no frame")
    frame: int | None = None
    clock: str | None = Field(None, description="When the frame arrived, in ISO 8601")
    picture: Preview | None = None


class Sample(BaseModel):
    start: float
    end: float
    value: int | None = Field(description="The highest in this time. Null in a gap, and when nothing was counted.")
    gap: bool


class Chart(BaseModel):
    """Times are in seconds since 1970."""

    start: float
    end: float
    series: list[str] = Field(description="The columns that can be charted now")
    samples: list[Sample]


def found_in(result: Result) -> dict[str, Any]:
    return {**result.listed(), "advice": [doubt.advice for doubt in result.doubts]}


def as_csv(columns: Sequence[str], rows: Iterable[Mapping[str, object]]) -> StreamingResponse:
    def chunks() -> Iterator[bytes]:
        lines = chain([columns], ([row.get(column, "") for column in columns] for row in rows))
        while some := list(islice(lines, 1000)):
            yield csv_bytes(some)

    return StreamingResponse(chunks(), media_type="text/csv")
