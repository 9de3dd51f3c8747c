"""A frame to time counts on."""

from pathlib import Path

import cv2
import numpy as np
from numpy.typing import ArrayLike

from pcsdk.benchmark.timing import Call
from pcsdk.counter import Counter
from pcsdk.io.pictures import read_picture
from pcsdk.network.windows import resized
from pcsdk.sample import SAMPLE, SAMPLE_BOX


def scene(
    width: int, height: int, object_side: float, photograph: Path = SAMPLE, marked: ArrayLike = SAMPLE_BOX
) -> tuple[np.ndarray, np.ndarray]:
    """A photograph, mirrored to fill a frame, and its marked box, which then has `object_side` pixels a side."""
    box = np.reshape(marked, (2, 2))
    scale = object_side / np.sqrt(np.diff(box, axis=0).prod())
    picture, box = resized(read_picture(photograph), scale), box * scale
    left, top = (box[1] + 10 - (width, height)).clip(0).astype(int)
    picture = picture[top : top + height, left : left + width]
    padding = 0, height - picture.shape[0], 0, width - picture.shape[1]
    return cv2.copyMakeBorder(picture, *padding, cv2.BORDER_REFLECT), (box - (left, top)).ravel()


def counting_call(counter: Counter, frame: np.ndarray, box: np.ndarray) -> Call:
    """As from a camera, the prompt comes from another frame: here, the same one a shade darker."""
    prompt = counter.prompt(frame.clip(1) - 1, box=box)
    return lambda: counter.count(frame, prompt=prompt)
