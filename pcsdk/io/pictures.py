"""Turn what users pass as a picture into an upright uint8 BGR array."""

import io
import os
import struct
import warnings
from pathlib import Path
from typing import Any, BinaryIO

import cv2
import numpy as np
from PIL import Image, ImageOps, TiffImagePlugin, UnidentifiedImageError

from pcsdk.errors import InputError
from pcsdk.io.files import check_size, quoted, read_within

Picture = np.ndarray | str | os.PathLike[str] | Image.Image

MAX_PIXELS = 175_000_000
MAX_FILE_BYTES = 2 << 30
NEUTRAL = 114  # the grey beyond a picture's edge and behind its transparent parts: light and dark objects both show
SUFFIXES = (".avif", ".bmp", ".gif", ".jfif", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp")
FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "PPM", "AVIF")  # left open, Pillow would run Ghostscript
_WIDTH, _HEIGHT, _BITS, _COLOURS, _SAMPLES, _PLANES = 256, 257, 258, 262, 277, 284  # TIFF tags
_TILE_WIDTH, _TILE_HEIGHT = 322, 323
_PLAIN = "Save it again as PNG, or as a plain RGB or grey TIFF."


def as_frame(picture: Picture) -> np.ndarray:
    """A BGR array is returned as it is, without a copy."""
    if isinstance(picture, str | os.PathLike):
        return read_picture(Path(picture))
    if isinstance(picture, Image.Image):
        _check_size(*picture.size)
        try:
            return _from_pillow(picture.copy())
        except (OSError, ValueError, AssertionError) as error:
            raise InputError(f"The Pillow image is closed or damaged ({error}). Pass its path instead.") from error
    if not isinstance(picture, np.ndarray):
        hint = " cv2.imread gives None for a file it cannot read; pass the path instead." if picture is None else ""
        raise InputError(f"A picture must be a BGR array or a path, not {type(picture).__name__}.{hint}")
    if picture.ndim not in (2, 3) or picture.shape[2:] not in ((), (1,), (3,), (4,)) or not picture.size:
        raise InputError(
            f"A picture must have the shape (height, width, 3), or be grey or BGRA; this has {picture.shape}. "
            "Put the channels last, and pass one picture at a time."
        )
    if picture.dtype.kind != "u" or picture.itemsize > 2:
        raise InputError(f"A picture must be uint8 or uint16, not {picture.dtype}. Scale it to 0..255 and convert it.")
    _check_size(picture.shape[1], picture.shape[0])
    return _to_bgr(picture)


def read_picture(path: Path) -> np.ndarray:
    """One that is too large is refused by its header, before the rest is read."""
    try:
        with path.open("rb") as file:
            check_size(os.fstat(file.fileno()).st_size, MAX_FILE_BYTES)
            return _read(file if file.seekable() else io.BytesIO(read_within(file, MAX_FILE_BYTES)), str(path))
    except InputError:
        raise
    except ValueError as error:
        raise InputError(f"{path} cannot be read: {error}. Check the path.") from error
    except OSError as error:
        raise InputError(f"{path} cannot be opened: {error.strerror}. Check the path.") from error


def decode_picture(content: bytes, name: str, max_pixels: int = MAX_PIXELS) -> np.ndarray:
    """Read a picture file's bytes. Errors call it by `name`."""
    return _read(io.BytesIO(content), name, max_pixels)


def _read(file: BinaryIO, name: str, max_pixels: int = MAX_PIXELS) -> np.ndarray:
    start = file.read(32)
    try:
        return _decode(file, start, max_pixels)
    except InputError as error:
        raise InputError(f"{name}: {error}") from error
    except Image.DecompressionBombError as error:
        raise InputError(f"{name}: {_too_large(max_pixels)}") from error
    except UnidentifiedImageError as error:
        fault = "is not a picture that pcsdk reads, or its start is damaged" if start else "is empty"
        raise InputError(f"{name} {fault}. Save it again as JPEG, PNG, WebP or TIFF.") from error
    except MemoryError as error:
        raise InputError(f"{name} does not fit in the free memory, or is damaged. Scale it down.") from error
    except Exception as error:  # decoders raise all sorts on damaged files
        raise InputError(f"{name} is cut off or damaged ({quoted(error)}). Copy or save it again.") from error


def read_mask(path: str | os.PathLike[str]) -> np.ndarray:
    """Where a picture differs from its ground, which is whatever colour most of its border has."""
    pixels = read_picture(Path(path))
    border = np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]])
    difference = cv2.absdiff(pixels, (*np.median(border, axis=0).tolist(), 0)).max(2)  # type: ignore[call-overload]
    return difference > (difference.max() / 4 if difference.max() > 32 else 0)  # above JPEG's ripples; labels are small


def _too_large(max_pixels: int) -> str:
    return f"The picture is larger than the limit of {max_pixels // 10**6} megapixels. Cut it up or scale it down."


def _check_size(width: int, height: int, max_pixels: int = MAX_PIXELS) -> None:
    if width * height > max_pixels:
        raise InputError(_too_large(max_pixels))


def _decode(file: BinaryIO, start: bytes, max_pixels: int) -> np.ndarray:
    """Pillow notices cut-off files and knows more colour modes, but only OpenCV keeps more than 8 bits of colour."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of large pictures, where our own limit holds, and of odd metadata
        if start.startswith(tuple(TiffImagePlugin.PREFIXES)):
            tags = _tiff_tags(file, start, max_pixels)
            if tags.get(_BITS, (1,))[0] > 8:
                return _decode_deep_tiff(file, tags)
        with Image.open(file, formats=FORMATS) as image:
            _check_size(*image.size, max_pixels)
            if image.format not in ("MPO", "TIFF") and getattr(image, "is_animated", False):  # those hold previews
                raise InputError("This is an animation. Save the frame to count as a picture of its own.")
            if image.format != "PPM" and not (image.format == "PNG" and start[24] == 16):  # its bit depth
                return _from_pillow(image)
            ImageOps.exif_transpose(image, in_place=True)
            colours = _to_bgr(_decode_deep(file, cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR))
            return _to_bgr(np.dstack([colours, np.asarray(image)[..., 3]])) if image.mode == "RGBA" else colours


def _tiff_tags(file: BinaryIO, start: bytes, max_pixels: int) -> dict[int, Any]:
    """Reads the tags alone, since Pillow cannot open some deep TIFFs at all."""
    if start.startswith(b"MM\0+"):
        raise InputError(f"This is a big-endian BigTIFF. {_PLAIN}")
    directory = TiffImagePlugin.ImageFileDirectory_v2(start[: 16 if start[2:3] == b"+" else 8])
    _check_sizes_given_once(file, start, directory.next)
    pages: list[dict[int, Any]] = []
    while directory.next and len(pages) < 2:
        file.seek(directory.next)
        directory.load(file)
        pages.append(dict(directory))
    sizes = [(page.get(_WIDTH), page.get(_HEIGHT)) for page in pages]
    _check_size(pages[0][_WIDTH], pages[0][_HEIGHT], max_pixels)
    _check_size(pages[0].get(_TILE_WIDTH, 1), pages[0].get(_TILE_HEIGHT, 1), max_pixels)
    if len(set(sizes)) < len(sizes):  # a smaller second page is a preview
        raise InputError("This TIFF is a stack of pages. Save the page to count as a picture of its own.")
    return pages[0]


def _check_sizes_given_once(file: BinaryIO, start: bytes, offset: int) -> None:
    """Of two widths, Pillow would check the last and libtiff would decode the first."""
    order, (number, entry) = "<" if start[:1] == b"I" else ">", ("Q", "H18x") if start[2:3] == b"+" else ("H", "H10x")
    file.seek(offset)
    (entries,) = struct.unpack(order + number, file.read(struct.calcsize(order + number)))
    if entries > 4096:  # libtiff's own limit
        raise OSError("it has too many tags")
    tags = [struct.unpack(order + entry, file.read(struct.calcsize(order + entry)))[0] for _ in range(entries)]
    if any(tags.count(tag) > 1 for tag in (_WIDTH, _HEIGHT, _TILE_WIDTH, _TILE_HEIGHT)):
        raise OSError("it gives its size twice")


def _decode_deep_tiff(file: BinaryIO, tags: dict[int, Any]) -> np.ndarray:
    """Takes only the layouts that OpenCV reads rightly; for others it gives garbage without a word."""
    samples, colours = tags.get(_SAMPLES, 1), tags.get(_COLOURS)
    if (samples, colours) not in ((1, 0), (1, 1), (3, 2), (4, 2)) or (samples > 1 and tags.get(_PLANES, 1) != 1):
        raise InputError(f"Past 8 bits, a TIFF must be grey, or RGB with its channels interleaved. {_PLAIN}")
    frame = _to_bgr(_decode_deep(file, cv2.IMREAD_UNCHANGED))
    return 255 - frame if colours == 0 else frame  # zero is white


def _decode_deep(file: BinaryIO, flags: int) -> np.ndarray:
    file.seek(0)
    if (pixels := cv2.imdecode(np.frombuffer(file.read(), np.uint8), flags)) is None:
        raise OSError("its pixels cannot be decoded")
    return pixels


def _from_pillow(image: Image.Image) -> np.ndarray:
    ImageOps.exif_transpose(image, in_place=True)
    if image.mode.startswith(("I", "F")):
        return _to_bgr(np.asarray(image))
    if image.has_transparency_data:
        return _to_bgr(cv2.cvtColor(np.asarray(image.convert("RGBA")), cv2.COLOR_RGBA2BGRA))
    return cv2.cvtColor(np.asarray(image if image.mode == "RGB" else image.convert("RGB")), cv2.COLOR_RGB2BGR)


def _to_bgr(pixels: np.ndarray) -> np.ndarray:
    if pixels.ndim == 2 or pixels.shape[2] == 1:
        return cv2.cvtColor(_to_bytes(pixels), cv2.COLOR_GRAY2BGR)
    colours = _to_bytes(pixels[..., :3])
    if pixels.shape[2] == 3 or not pixels[..., 3].any():  # screen grabs and BGRx cameras leave the fourth channel zero
        return colours
    opacity = cv2.cvtColor(_to_bytes(pixels[..., 3]), cv2.COLOR_GRAY2BGR)
    behind = cv2.convertScaleAbs(255 - opacity, alpha=NEUTRAL / 255)
    return cv2.add(cv2.multiply(colours, opacity, scale=1 / 255), behind)


def _to_bytes(pixels: np.ndarray) -> np.ndarray:
    """Cameras store 10, 12 or 14 bits in 16, so the white level comes from the pixels, not from their type."""
    if pixels.dtype == np.uint8:
        return pixels
    if not np.isfinite(pixels.max()) or pixels.min() < 0:
        raise InputError("The picture has negative or non-finite values. Scale it to 0..255 and save it again.")
    step = max(int((pixels.size / 1e6) ** 0.5), 1)
    brightest = float(np.percentile(pixels[::step, ::step], 99.99, method="lower"))  # a hot pixel is not white
    if pixels.dtype.kind == "f":
        white = max(brightest, 1.0)
    else:
        depths = (8, 10, 12, 14, 15 if pixels.dtype == np.int16 else 16)
        white = next((2**bits - 1 for bits in depths if brightest < 2**bits), brightest)
    return cv2.convertScaleAbs(pixels if pixels.dtype == np.uint16 else pixels.astype(np.float32), alpha=255 / white)
