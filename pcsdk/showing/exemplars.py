"""From marks on a frame to exemplars, and from exemplars to the decoder's inputs."""

from collections.abc import Sequence

import cv2
import numpy as np

from pcsdk.backends.contract import Arrays
from pcsdk.formats.bundle import FEATURE_STRIDE
from pcsdk.formats.marks import Mark
from pcsdk.formats.prompt import Exemplar
from pcsdk.network.model import Model
from pcsdk.network.tokens import TOKEN_WINDOW, box_mask, decoder_inputs, pool
from pcsdk.network.windows import View, Window, resized
from pcsdk.showing.clicks import measure_click

KEPT_SIDE = 48  # a crop keeps its object at up to this many pixels, which leaves room for later models
KEPT_CONTEXT = 6  # and is this many objects wide


def make_exemplar(model: Model, frame: np.ndarray, mark: Mark, negative: bool) -> Exemplar:
    centre, size = measure_click(model, frame, mark.centre) if mark.size is None else (mark.centre, mark.size)
    side = float(np.sqrt(size.prod()))
    window = _context(frame, centre, side)
    zoom = min(KEPT_SIDE / side, 1.0)
    crop = resized(frame[window.slices], zoom)
    stretch = crop.shape[1::-1] / window.size
    mask = None
    if mark.mask is not None:
        shift = (centre - size / 2 - window.corner) * stretch
        small = resized(mark.mask.astype(np.float32), zoom)
        mask = cv2.warpAffine(small, np.c_[np.eye(2), shift], crop.shape[1::-1]) > 0.25
    picture_size = frame.shape[1], frame.shape[0]
    in_crop = (centre - window.corner) * stretch
    return Exemplar(crop, in_crop, size * zoom, zoom, picture_size, centre, mark.size is None, mask, negative)


def shown_in(frame: np.ndarray, exemplars: Sequence[Exemplar]) -> list[Exemplar]:
    """The exemplars that were marked on this very frame."""
    return [
        one
        for one in exemplars
        if one.picture_size == frame.shape[1::-1]
        and np.array_equal(resized(frame[_context(frame, one.picture_centre, one.side).slices], one.zoom), one.crop)
    ]


def typical_side(exemplars: Sequence[Exemplar]) -> float:
    return float(np.exp(np.mean([np.log(exemplar.side) for exemplar in exemplars])))


def _context(frame: np.ndarray, centre: np.ndarray, side: float) -> Window:
    return Window.around(centre, max(KEPT_CONTEXT * round(side, 3), 64), frame)


def encode_exemplars(model: Model, exemplars: Sequence[Exemplar]) -> Arrays:
    tokens = np.stack([exemplar_token(model, exemplar) for exemplar in exemplars])
    return decoder_inputs(tokens, np.stack([exemplar.size * _scale(model, exemplar) for exemplar in exemplars]))


def _scale(model: Model, exemplar: Exemplar) -> float:
    return model.scale_for(exemplar.side) / exemplar.zoom


def exemplar_token(model: Model, exemplar: Exemplar) -> np.ndarray:
    cached = exemplar.tokens.get(model.id)
    if cached is not None and cached.shape == (model.channels,):
        return cached
    scale = _scale(model, exemplar)
    view = View.cut(exemplar.crop, Window.around(exemplar.centre, int(TOKEN_WINDOW / scale), exemplar.crop), scale)
    features = model.backend.encode(view.pixels)
    weights = box_mask(view.to_network(exemplar.centre[None]), exemplar.size[None] * view.scale, features.shape[1:])
    if exemplar.mask is not None:
        shown = resized(exemplar.mask[view.window.slices].astype(np.float32), scale / FEATURE_STRIDE)
        cover = np.full_like(weights, 0.01)
        cover[: shown.shape[0], : shown.shape[1]] += shown
        weights *= cover
    exemplar.tokens[model.id] = token = pool(features, weights)
    return token
