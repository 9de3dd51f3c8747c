"""Write a Triton model repository."""

import tempfile
from pathlib import Path

from pcsdk.errors import InputError
from pcsdk.formats.bundle import MANIFEST, Bundle
from pcsdk.io.files import make_folder, write_atomically

NAME = "pcsdk"
BUNDLE = "bundle"  # in the version's folder

# Users' repositories keep this line, so the module that it names must stay.
MODEL = b"from pcsdk.triton.model import TritonPythonModel  # noqa: F401\n"
CONFIG = b"""\
backend: "python"
max_batch_size: 0
input [
  { name: "picture"   data_type: TYPE_STRING dims: [ 1 ] },
  { name: "prompt"    data_type: TYPE_STRING dims: [ -1 ]    optional: true },
  { name: "box"       data_type: TYPE_FP32   dims: [ -1, 4 ] optional: true },
  { name: "point"     data_type: TYPE_FP32   dims: [ -1, 2 ] optional: true },
  { name: "text"      data_type: TYPE_STRING dims: [ -1 ]    optional: true },
  { name: "not_box"   data_type: TYPE_FP32   dims: [ -1, 4 ] optional: true },
  { name: "not_point" data_type: TYPE_FP32   dims: [ -1, 2 ] optional: true },
  { name: "not_text"  data_type: TYPE_STRING dims: [ -1 ]    optional: true }
]
output [
  { name: "count"  data_type: TYPE_INT32  dims: [ 1 ] },
  { name: "points" data_type: TYPE_FP32   dims: [ -1, 2 ] },
  { name: "boxes"  data_type: TYPE_FP32   dims: [ -1, 4 ] },
  { name: "scores" data_type: TYPE_FP32   dims: [ -1 ] },
  { name: "doubts" data_type: TYPE_STRING dims: [ -1 ] }
]
# Each instance is a process that counts one picture at a time. pcsdk itself chooses the CPU or the GPU.
instance_group [ { kind: KIND_CPU count: 1 } ]
parameters { key: "backend" value: { string_value: "auto" } }
"""


def check_destination(repository: Path, replace: bool) -> None:
    folder = repository / NAME
    if (repository / MANIFEST).exists():
        raise InputError(f"{repository} holds a bundle. Give the repository a folder of its own, with --out.")
    if (folder / "1" / BUNDLE / MANIFEST).is_file():
        if not replace:
            raise InputError(f"{folder} already holds a model. Choose another folder, or pass --replace.")
    elif folder.is_file() or any(not entry.name.startswith(".") for entry in folder.glob("*")):
        raise InputError(f"{folder} holds files that pcsdk did not write. Choose another folder.")


def write_repository(bundle: Bundle, repository: Path, replace: bool = False) -> Path:
    """Add the model to a repository, and return its folder. A model that is replaced keeps its settings."""
    check_destination(repository, replace)
    make_folder(folder := repository / NAME)
    version = folder / "1"
    with tempfile.TemporaryDirectory(prefix=".", suffix=".part", dir=folder) as workspace:
        draft = Path(workspace, "new")
        write_atomically(draft / MANIFEST, (bundle.folder / MANIFEST).read_bytes())
        for name in bundle.manifest.sha256:
            write_atomically(draft / name, bundle.checked(name).read_bytes())
        make_folder(version)
        if (version / BUNDLE).exists():
            (version / BUNDLE).rename(Path(workspace, "old"))
        draft.rename(version / BUNDLE)
    for file, content in {version / "model.py": MODEL, folder / "config.pbtxt": CONFIG}.items():
        if not file.exists():
            write_atomically(file, content)
    return folder
