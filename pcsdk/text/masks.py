"""The paper's text mask: at each of CLIP's cells, a softmax over the name and a dictionary of other things."""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from pcsdk.formats.marks import Mark
from pcsdk.network.windows import Window, resized
from pcsdk.text.clip import CELLS, SIDE, Clip

LOGIT_SCALE = 100  # CLIP's own
LEAST_LEVELS = 3  # of ever smaller windows; a large picture gets more, until CLIP has seen its pixels
BEAM = 6  # windows looked at in each level after the first
TOP_CELLS = 12
COLOUR_MARGIN = 2.0  # logits; under this, CLIP merely wavers between neighbours such as red and pink
PRESENT = -4.2  # the least mean of a kind's log odds, against common things, in its best cells and its best window


class Meaning(NamedTuple):
    """What a name is told from. Each array has an embedding in each row."""

    own: np.ndarray
    dictionary: np.ndarray  # with none, the mask is the plain cosine
    common: np.ndarray  # decides whether the kind is there at all, which a short dictionary cannot
    rivals: np.ndarray  # look-alikes: the mask is empty unless the name beats them all
    other_colours: np.ndarray  # rivals too, if they win clearly


@dataclass(frozen=True)
class TextMask:
    cells: np.ndarray  # in 0..1, spread evenly over the frame
    lead: np.ndarray  # likewise: logits over the strongest rival
    cell: np.ndarray  # a cell's width and height in pixels

    def at(self, points: np.ndarray) -> np.ndarray:
        return self._read(self.cells, points)

    def denies(self, points: np.ndarray) -> np.ndarray:
        """Whether a rival wins at each point."""
        return self._read(self.lead, points) < 0

    def _read(self, cells: np.ndarray, points: np.ndarray) -> np.ndarray:
        places = (points / self.cell - 0.5).astype(np.float32)[None]
        return cv2.remap(cells, places[..., 0], places[..., 1], cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)[0]

    def brightest(self, side: float) -> np.ndarray:
        """The middle of the square of this many pixels that holds the most of the mask."""
        sigma_x, sigma_y = (side / 5 / self.cell).clip(0.3)
        blurred = cv2.GaussianBlur(self.cells, (0, 0), sigma_x, sigmaY=sigma_y, borderType=cv2.BORDER_CONSTANT)
        return (np.array(np.unravel_index(blurred.argmax(), blurred.shape))[::-1] + 0.5) * self.cell


class Viewer:
    """Shows CLIP windows of one frame."""

    def __init__(self, clip: Clip, frame: np.ndarray) -> None:
        self._clip, self.frame = clip, frame

    def mask(self, meaning: Meaning) -> TextMask | None:
        """None if the kind is not in view."""
        odds, best_window = self._pyramid(meaning)
        strength, presence, lead = odds.transpose(2, 0, 1)
        ours = lead > 0
        if ours.sum() < TOP_CELLS or (_top(presence[ours]) + best_window) / 2 < PRESENT:
            return None
        softmax, cosine = np.exp(-np.logaddexp(0, -strength)), strength - strength.min() + 1e-6
        cells = softmax if len(meaning.dictionary) else cosine
        # The kind in another colour still tells its size.
        cells = (cells / _top(cells[ours])).clip(max=1) * np.maximum(ours, 0.5 * bool(len(meaning.other_colours)))
        return TextMask(cells.astype(np.float32), lead, Window.of(self.frame).size / cells.shape[::-1])

    def close_up(self, meaning: Meaning, mark: Mark) -> float:
        """The log odds that one object is of the kind; none if it has another colour. Surer than the mask."""
        assert mark.size is not None
        _, presence, lead = _odds(
            self._see(Window.around(mark.centre, 1.3 * mark.size.max(), self.frame))[:1], meaning
        )[0]
        return -np.inf if lead < 0 and len(meaning.other_colours) else float(presence)

    def _pyramid(self, meaning: Meaning) -> tuple[np.ndarray, float]:
        """Each cell's odds, averaged over the levels that saw it, and the best presence of any whole window."""
        whole, best_window = Window.of(self.frame), -np.inf
        side = min(np.sqrt(whole.size.prod()), 1.5 * whole.size.min())
        sums: np.ndarray = np.zeros((1, 1, 4), np.float32)  # the last channel counts the levels
        for level in range(max(LEAST_LEVELS, round(np.log2(side / SIDE)) + 1)):
            columns, rows = np.round(whole.size / side * 2**level).astype(int).clip(1, whole.size).tolist()
            windows = whole.split(columns, rows)
            sums = cv2.resize(sums, (columns * CELLS, rows * CELLS))
            blocks = sums.reshape(rows, CELLS, columns, CELLS, 4).swapaxes(1, 2)
            chosen = np.arange(len(windows))
            if level:
                chosen = np.argsort(-(blocks[..., 0] / blocks[..., 3]).max((2, 3)).ravel(), kind="stable")[:BEAM]
            for index in chosen.tolist():
                odds = _odds(self._see(windows[index]), meaning)
                best_window = max(best_window, float(odds[0, 1]))
                blocks[divmod(index, columns)] += np.c_[odds[1:], np.ones(CELLS**2)].reshape(CELLS, CELLS, 4)
        return sums[..., :3] / sums[..., 3:], best_window

    def _see(self, window: Window) -> np.ndarray:
        pixels = resized(self.frame[window.slices], min(SIDE / window.size.min(), 1))
        return self._clip.see(cv2.resize(pixels, (SIDE, SIDE)))


def _odds(seen: np.ndarray, meaning: Meaning) -> np.ndarray:
    """For each embedding, the name's log odds against the dictionary, the common things and its strongest rival."""
    own, dictionary, common, rivals, colours = (LOGIT_SCALE * seen @ words.T for words in meaning)
    others = [np.logaddexp.reduce(logits, 1, initial=0) for logits in (dictionary, common)]
    return own - np.stack([*others, np.c_[rivals, colours - COLOUR_MARGIN].max(1, initial=0)], 1)


def _top(values: np.ndarray) -> float:
    return float(np.sort(values)[-TOP_CELLS:].mean())
