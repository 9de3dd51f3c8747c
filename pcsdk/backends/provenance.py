"""Remember which engines this user built. They are native code, and any folder can claim to hold good ones."""

import hashlib
import os
import sys
from pathlib import Path

from pcsdk.errors import InputError
from pcsdk.io.files import cache_root, write_atomically


def remember(record: bytes) -> None:
    """`record` is an engine folder's, and so holds its engines' checksums."""
    write_atomically(_note(record), b"")


def is_remembered(record: bytes) -> bool:
    try:
        return is_own(_note(record))
    except (OSError, InputError):  # no note, or no cache to keep one in
        return False


def is_own(path: Path) -> bool:
    """Whether this user or root made it. Anyone who can write to a shared cache can work out the names in it."""
    owner = path.lstat().st_uid
    return sys.platform == "win32" or owner in (0, os.getuid())


def _note(record: bytes) -> Path:
    return cache_root() / "built" / hashlib.sha256(record).hexdigest()
