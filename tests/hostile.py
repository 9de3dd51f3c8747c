"""Files as a careless or a hostile stranger might make them."""

import base64
import io
import json
import shutil
import struct
import zlib
from pathlib import Path

from PIL import Image

from pcsdk.formats.bundle import MANIFEST, MODELS
from pcsdk.io.files import checksum

PROMPT = json.loads((Path(__file__).parent / "stored" / "prompt-1.json").read_text())


def copy_bundle(folder):
    return shutil.copytree(MODELS / "nano", folder)


def reseal(folder, files=(), **fields):
    """Anyone can make checksums match."""
    manifest = json.loads((folder / MANIFEST).read_text())
    for name, content in dict(files).items():
        (folder / name).write_bytes(content)
        manifest["sha256"][name] = checksum(folder / name)
    (folder / MANIFEST).write_text(json.dumps(manifest | fields))
    return folder


def sparse(path, size, start=b""):
    with path.open("wb") as file:
        file.write(start)
        file.truncate(size)
    return path


def png_header(width, height):
    def chunk(kind, content):
        return struct.pack(">I", len(content)) + kind + content + struct.pack(">I", zlib.crc32(kind + content))

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(bytes(10_000))) + chunk(b"IEND", b"")


def tiff_header(*tags):
    """Of a 16-bit grey picture, with these (tag, value) pairs too."""
    tags = sorted([(258, 16), (259, 1), (262, 1), (273, 200), (277, 1), (279, 64), *tags], key=lambda tag: tag[0])
    entries = b"".join(struct.pack("<HHII", tag, 4, 1, value) for tag, value in tags)
    return (b"II*\0" + struct.pack("<IH", 8, len(tags)) + entries).ljust(300, b"\0")


def prompt_of_large_crops(exemplars):
    """Under 4 kB for each megapixel."""
    Image.new("1", (1024, 1024)).save(file := io.BytesIO(), "PNG")
    exemplar = PROMPT["exemplars"][0] | {"crop": base64.b64encode(file.getvalue()).decode(), "mask": None, "tokens": {}}
    return PROMPT | {"exemplars": [exemplar] * exemplars}
