"""Find the files of a batch, and share them out."""

import hashlib
import os
from collections.abc import Collection, Iterator, Sequence
from pathlib import PurePath
from typing import NamedTuple

from pcsdk.batch.stores import S3, Entry, store_of
from pcsdk.errors import InputError
from pcsdk.io.listing import PICTURE_SUFFIXES, VIDEO_SUFFIXES

SHARE_FILES = 64  # enough that Ray's cost for a task is small beside counting them
SHARE_BYTES = 32 << 20  # and little enough that a lost share is soon counted again


class Input(NamedTuple):
    key: bytes  # changes whenever the file does
    name: str
    location: bytes  # as the system spells it, which need not be UTF-8
    size: int
    video: bool

    @property
    def remote(self) -> bool:
        return self.location.startswith(S3.encode())


def find_inputs(locations: Sequence[str], but: Collection[str] = ()) -> list[Input]:
    """Files as they are, and the pictures and videos in folders. A file that is reached twice is one input."""
    found: dict[str, Entry] = {}
    passed_over = {store_of(location).entry(location).location for location in but}
    for location in locations:
        store = store_of(location)
        entries = store.list(location, {*PICTURE_SUFFIXES, *VIDEO_SUFFIXES})
        if entries is None:
            entries = [store.entry(location)]
            if entries[0].version is None:  # a slip of the hand should not cost a finished table its rows
                raise InputError(f"{location} does not exist. Check the path.")
        elif not (entries := [entry for entry in entries if entry.location not in passed_over]):
            raise InputError(f"{location} holds no pictures or videos. Check the path.")
        for entry in entries:
            found.setdefault(entry.location, entry)
    return list(map(_input, found.values()))


def shares(inputs: Sequence[Input], workers: int) -> Iterator[list[Input]]:
    """Each video is a share, and the longest start first, so that the workers finish together."""
    yield from ([video] for video in sorted((one for one in inputs if one.video), key=lambda one: -one.size))
    pictures = [one for one in inputs if not one.video]
    share: list[Input] = []
    size = 0
    for place, picture in enumerate(pictures):
        share.append(picture)
        size += picture.size
        left = len(pictures) - place - 1
        if len(share) >= min(SHARE_FILES, left / (4 * workers)) or size >= SHARE_BYTES:  # smaller towards the end
            yield share
            share, size = [], 0


def printable(text: str) -> str:
    return text.encode("utf-8", "backslashreplace").decode()


def _input(entry: Entry) -> Input:
    location = os.fsencode(entry.location)
    key = hashlib.sha256(location + f"\0{entry.version}".encode()).digest()[:16]
    video = PurePath(entry.name).suffix.lower() in VIDEO_SUFFIXES
    return Input(key, printable(entry.name), location, entry.version[0] if entry.version else 0, video)
