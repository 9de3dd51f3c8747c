"""Refuse a bundle's stored names if they are not what `pcsdk export` writes, or would unpack beyond measure."""

import io
import zipfile
from collections.abc import Collection

import numpy as np

from pcsdk.formats.names import MAX_LENGTH
from pcsdk.io.files import parse_json

MAX_CROP_PIXELS = 250_000_000  # in the prompts of all the names together
MAX_WORDS = 10_000
EMBEDDING = 512


def check_prompts(content: bytes, names: Collection[str]) -> None:
    from pcsdk.formats.prompt import crop_pixels  # it needs OpenCV, which opening a bundle does not

    saved = parse_json(content)
    if not (isinstance(saved, dict) and saved.keys() == set(names)):
        raise ValueError("it does not hold the manifest's names")
    try:
        pixels = sum(map(crop_pixels, saved.values()))
    except Exception as error:  # the picture decoder raises all sorts
        raise ValueError(f"a prompt is not whole: {error!r:.200}") from error
    if pixels > MAX_CROP_PIXELS:
        raise ValueError(f"its crops are over the limit of {MAX_CROP_PIXELS // 10**6} megapixels")


def check_embeddings(content: bytes, names: Collection[str]) -> None:
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            entries = archive.infolist()
        if any(one.compress_type for one in entries) or sum(one.compress_size for one in entries) > len(content):
            raise ValueError("it is compressed, so its size says nothing")
        with np.load(io.BytesIO(content), allow_pickle=False) as stored:
            lists = {name: np.asarray(stored[name]) for name in stored}
        embeddings, words = lists.pop("embeddings"), lists["words"]
    except Exception as error:  # zip and NumPy raise all sorts, MemoryError among them
        raise ValueError(f"it cannot be read: {error!r:.200}") from error
    if not all(map(_is_word_list, lists.values())):
        raise ValueError(f"each list must have 1 to {MAX_WORDS:,} words")
    if embeddings.shape != (len(words), EMBEDDING) or embeddings.dtype.kind != "f" or not (abs(embeddings) <= 1).all():
        raise ValueError("it does not have a unit embedding for each word")
    if not set(words.tolist()).issuperset([*names, *(word for listed in lists.values() for word in listed.tolist())]):
        raise ValueError("it lists a word that has no embedding")


def _is_word_list(array: np.ndarray) -> bool:
    if not (array.dtype.kind == "U" and array.ndim == 1 and 0 < len(array) <= MAX_WORDS):
        return False
    return all(word.strip() and len(word) <= 2 * MAX_LENGTH for word in array.tolist())
