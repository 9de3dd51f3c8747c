"""Bring a sheet's places into the pixels of the picture as it is shown."""

import warnings
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image

from pcsdk.errors import InputError
from pcsdk.io.pictures import FORMATS, read_picture
from pcsdk.labels.parsing import Notes
from pcsdk.labels.sheets import Sheet

Size = tuple[int, int]
# For each EXIF orientation that swaps the axes: whether x and y then run backwards.
_QUARTER_TURNS = {5: (False, False), 6: (True, False), 7: (True, True), 8: (False, True)}


def upright(sheet: Sheet, picture: Path, notes: Notes) -> tuple[np.ndarray, Size | None]:
    """All the sheet's objects as (n, 2, 2) corners, and the size of the picture that they were made on.

    Label tools show a picture as its EXIF tag says, but scripts often do not. The stated size, or places that fit only
    one way, tell which happened.
    """
    corners = np.array([box for boxes in sheet.objects.values() for box in boxes]).reshape(-1, 2, 2)
    size, orientation = _header(picture)
    if size is None:  # whoever opens the picture will say why
        return corners, sheet.size
    corners = corners * size if sheet.fractions else corners
    if orientation not in range(2, 9):
        return corners, size if sheet.fractions else sheet.size
    stored, furthest = size[::-1], corners.mean(1).max(0, initial=0)
    if orientation in _QUARTER_TURNS and size != stored and not sheet.fractions and sheet.size in (None, size, stored):
        fits_shown, fits_stored = (bool((furthest <= one).all()) for one in (size, stored))
        if fits_stored and (sheet.size == stored or not (sheet.size or fits_shown)):
            notes.add("turned the labels with their EXIF-turned pictures", picture)
            corners = corners[..., ::-1]
            return np.sort(np.where(_QUARTER_TURNS[orientation], size - corners, corners), 1), size
        if sheet.size == size or (fits_shown and not fits_stored):
            return corners, size
    notes.add("these pictures are EXIF-turned, and their labels are taken to be of the upright picture", picture)
    return corners, sheet.size or size


def _header(picture: Path) -> tuple[Size | None, int]:
    """The upright size and the EXIF orientation, without decoding where that is possible."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            with Image.open(picture, formats=FORMATS) as image:
                # PNG's own getexif would decode the picture. Pillow gives a TIFF's size upright already.
                orientation = int(Image.Image.getexif(image).get(ExifTags.Base.Orientation, 1))
                swapped = orientation in _QUARTER_TURNS and image.format != "TIFF"
                return image.size[::-1] if swapped else image.size, orientation
    except Exception:  # decoders raise all sorts, and some deep TIFFs open only in full
        try:
            height, width = read_picture(picture).shape[:2]
        except (InputError, ValueError):
            return None, 1
        return (width, height), 1
