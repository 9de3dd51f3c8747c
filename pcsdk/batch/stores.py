"""This machine's files and S3 buckets, behind one interface. A location is a path or an s3:// URL."""

import os
import re
import shutil
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from pyarrow import fs

from pcsdk.errors import InputError
from pcsdk.io.files import write_atomically
from pcsdk.io.listing import is_hidden, is_wanted, list_folder, natural_order
from pcsdk.video.redaction import redact

S3 = "s3://"


class Entry(NamedTuple):
    name: str  # as the user would write it
    location: str  # the same from any working folder
    version: tuple[int, int] | None  # its size and time; None if it is not there


class Store(ABC):
    @abstractmethod
    def entry(self, location: str) -> Entry: ...

    @abstractmethod
    def list(self, folder: str, suffixes: Collection[str]) -> list[Entry] | None:
        """The wanted files at any depth, in natural order. None if this is no folder."""

    @abstractmethod
    def on_disk(self, location: str) -> AbstractContextManager[Path]:
        """A regular file with this content, for as long as the block lasts."""

    @abstractmethod
    def write(self, location: str, content: bytes) -> None:
        """It appears whole or not at all."""

    @abstractmethod
    def delete(self, location: str) -> None: ...

    def read(self, location: str) -> bytes:
        with self.on_disk(location) as path:
            return path.read_bytes()


def store_of(location: str) -> Store:
    if location.startswith(S3) and not re.match(r"s3://[^/]*[@:?]", location):
        return _buckets()
    if re.match(r"\w+://", location):
        raise InputError(
            f"{redact(location)} is neither a path nor s3://BUCKET/PATH. "
            "An S3 server's address goes in AWS_ENDPOINT_URL, and its keys in the other AWS_ variables."
        )
    return _Disk()


class _Disk(Store):
    def __init__(self) -> None:
        self._real_folder = cache(os.path.realpath)

    def entry(self, location: str) -> Entry:
        folder, name = os.path.split(location)
        whole = str(Path(self._real_folder(folder), name))
        try:
            facts = Path(location).stat()
        except OSError:
            return Entry(location, whole, None)
        return Entry(location, whole, (facts.st_size, facts.st_mtime_ns))

    def list(self, folder: str, suffixes: Collection[str]) -> list[Entry] | None:
        if not Path(folder).is_dir():
            return None
        return [self.entry(str(path)) for path in list_folder(Path(folder), suffixes)]

    @contextmanager
    def on_disk(self, location: str) -> Iterator[Path]:
        if not Path(location).is_file():
            raise InputError(f"{location} is not a file here. Check the path; on a cluster, every node must see it.")
        yield Path(location)

    def write(self, location: str, content: bytes) -> None:
        write_atomically(Path(location), content)

    def delete(self, location: str) -> None:
        Path(location).unlink(missing_ok=True)


class _Buckets(Store):
    def __init__(self) -> None:
        # Arrow reads the endpoint from no variable, and `from_uri` would ask Amazon for any bucket's region.
        endpoint = os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL")
        region = os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION")
        self._s3 = fs.S3FileSystem(endpoint_override=endpoint, region=region, connect_timeout=10, request_timeout=60)

    def entry(self, location: str) -> Entry:
        with _explained(location) as path:
            return _entry(self._s3.get_file_info(path))

    def list(self, folder: str, suffixes: Collection[str]) -> list[Entry] | None:
        with _explained(folder) as root:
            if self._s3.get_file_info(root).type != fs.FileType.Directory:
                return None
            entries = []
            for info in self._s3.get_file_info(fs.FileSelector(root, recursive=True)):
                below = PurePosixPath(info.path[len(root) :])
                if info.is_file and is_wanted(below, suffixes) and not any(map(is_hidden, below.parts)):
                    entries.append(_entry(info))
        return sorted(entries, key=lambda entry: natural_order(entry.name))

    @contextmanager
    def on_disk(self, location: str) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(prefix="pcsdk-") as folder:
            copy = Path(folder, f"object{PurePosixPath(location).suffix}")  # FFmpeg knows raw streams by their ending
            with _explained(location) as path, self._s3.open_input_file(path) as source, copy.open("wb") as file:
                shutil.copyfileobj(source, file, 16 << 20)  # each read is a request
            yield copy

    def write(self, location: str, content: bytes) -> None:
        with _explained(location) as path, self._s3.open_output_stream(path, compression=None) as file:
            file.write(content)

    def delete(self, location: str) -> None:
        with _explained(location) as path:
            self._s3.delete_file(path)


_buckets = cache(_Buckets)


def _entry(info: fs.FileInfo) -> Entry:
    # A listing gives milliseconds, and a single object only seconds.
    return Entry(S3 + info.path, S3 + info.path, (info.size, info.mtime_ns // 10**9) if info.is_file else None)


@contextmanager
def _explained(location: str) -> Iterator[str]:
    """Gives the location as Arrow takes it."""
    try:
        yield location.removeprefix(S3).rstrip("/")
    except FileNotFoundError as error:
        raise InputError(f"{location} does not exist. Check the path.") from error
    except (OSError, ValueError) as error:
        raise InputError(
            f"{location} cannot be reached ({error}). Check AWS_REGION, AWS_ENDPOINT_URL and the keys. "
            "To use an EC2 instance's role, set AWS_EC2_METADATA_DISABLED=false."
        ) from error
