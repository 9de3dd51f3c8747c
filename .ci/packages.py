"""Install pcsdk as users do, each time into an empty environment outside the checkout, and use it.

The checks are `wheel`, `git` (which installs the last commit) and each extra. With none named, the quick ones run.
"""

import argparse
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BOX = "--model nano --box 267,409,324,464"
SAMPLE = "pcsdk count --sample --model nano"
COUNT = r"\b(2[5-9]|3\d|4[0-2])\b"  # of the apples in the sample
INFO = "sh -c 'pcsdk info || true'"  # it fails where there is no GPU, or no runtime yet
TEXT = "pcsdk count photo.jpg --model nano --text apples"
LABELS = """{"images": [{"id": 1, "file_name": "photo.jpg"}], "categories": [{"id": 1, "name": "apple"}],
"annotations": [{"image_id": 1, "category_id": 1, "bbox": [267, 409, 57, 55]}]}"""
UPLOAD = """
import signal, subprocess, sys
server = subprocess.Popen("pcsdk serve --model nano --port 0 --no-browser".split(), stdout=subprocess.PIPE, text=True)
try:
    url = next((word for line in server.stdout for word in line.split() if word.startswith("http")), None)
    form = "-F picture=@photo.jpg -F box=267,409,324,464".split()
    for request in ([url], [*form, url + "api/count.csv"]) if url else ():
        subprocess.run(["curl", "--fail", "--silent", "--noproxy", "*", *request], check=True)
finally:
    server.send_signal(signal.SIGINT)
sys.exit(server.wait())
"""

# For each extra, commands that use it, and what each must print.
USES = {
    "cpu": {SAMPLE: f"jpg: {COUNT}"},
    "cuda": {SAMPLE: f"jpg: {COUNT}", INFO: "built with CUDA"},
    "tensorrt": {INFO: "TensorRT is not installed", "python -c 'import cuda.bindings.runtime'": ""},
    "text": {TEXT: f"jpg: {COUNT}"},
    "caption": {f"{TEXT} --dictionary caption": f"jpg: {COUNT}"},
    "abacus": {"pcsdk generate 3 apples --seed 0": "counted 3", f"{TEXT} --model abacus": r"jpg: \d+"},
    "video": {f"pcsdk stream photo.jpg {BOX} --save marked.mp4": f"s: {COUNT}", "python -c 'import paho.mqtt'": ""},
    "serve": {f"python -c {shlex.quote(UPLOAD)}": rf"(?s)<html.*photo.jpg,{COUNT}"},
    "batch": {f"pcsdk batch photo.jpg --on photo.jpg {BOX} -o counts.csv": "1 counted now", "cat counts.csv": COUNT},
    "eval": {"pcsdk eval . --model nano --out scores": "MAE", "ls scores": "scatter.png"},
    "train": {
        "pcsdk train --model nano --minutes 0.05 --out run": "",
        "pcsdk export run --out bundle": "",
        "pcsdk count --sample --model bundle": r"jpg: \d+",
    },
    "test": {f"pytest --collect-only -q -p no:cacheprovider -rs {ROOT / 'tests'}": r"\A(?![\s\S]*SKIPPED)"},
    "lint": {"ruff --version": "ruff", "mypy --version": "mypy"},
}
QUICK = ("wheel", "git", "tensorrt", "text", "video", "serve", "eval")


class Environment:
    def __init__(self, folder: Path) -> None:
        self._folder, self._python = folder, folder / ".venv/bin/python"
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder / ".venv"], check=True)
        self._variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        self._variables["PATH"] = f"{self._python.parent}:{os.defpath}"
        shutil.copy(ROOT / "pcsdk/samples/apples.jpg", folder / "photo.jpg")
        (folder / "annotations.json").write_text(LABELS)

    def install(self, *requirements: str) -> None:
        pip = [sys.executable, "-m", "pip", "--python", self._python, "install", "--quiet", "--no-compile"]
        subprocess.run([*pip, *requirements], check=True, cwd=self._folder, capture_output=True, text=True)

    def use(self, command: str, expected: str) -> None:
        """An extra for a feature leaves the choice of runtime open, so it may first ask for `cpu`, but for no other."""
        run = self._run(command)
        if run.returncode == 2 and f'Run: {self._python} -m pip install "pcsdk[cpu]"' in run.stderr:
            if "Traceback" in run.stderr or "onnxruntime" in self._run(f"ls {self.packages}").stdout:
                sys.exit(run.stderr)
            self.install("--no-deps", "--no-index", "pcsdk")  # fails unless pip sees ours, and so will seek no other
            self.install("pcsdk[cpu]")
            run = self._run(command)
        if run.returncode or not re.search(expected, run.stdout):
            sys.exit(f"{command}\nended with {run.returncode}; expected {expected!r} in:\n{run.stdout}{run.stderr}")

    @property
    def packages(self) -> Path:
        return next(self._folder.glob(".venv/lib/*/site-packages"))

    def _run(self, command: str) -> subprocess.CompletedProcess[str]:
        words = shlex.split(command)
        return subprocess.run(words, cwd=self._folder, env=self._variables, capture_output=True, text=True)


def build_wheel(folder: Path) -> Path:
    """From a copy, since setuptools would also pack whatever an earlier build left in build/."""
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    names = [
        name for name in subprocess.check_output(listing, cwd=ROOT, text=True).split("\0") if (ROOT / name).is_file()
    ]
    for name in names:
        (folder / "source" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, folder / "source" / name)
    subprocess.run(
        [sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "-w", folder, folder / "source"], check=True
    )
    (wheel,) = folder.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        packed = {name for name in archive.namelist() if ".dist-info/" not in name}
        metadata = archive.read(next(name for name in archive.namelist() if name.endswith("/METADATA"))).decode()
    wanted = {f"pcsdk/{name.removeprefix('pcsdk/')}" for name in names if re.match("(pcsdk|export|training)/", name)}
    if packed != wanted:
        sys.exit(f"The wheel lacks {sorted(wanted - packed)}, and should not hold {sorted(packed - wanted)}.")
    if unchecked := set(re.findall(r"^Provides-Extra: (\S+)", metadata, re.M)) - USES.keys():
        sys.exit(f"Add a use of these extras to {__file__}: {sorted(unchecked)}")
    return wheel


@contextmanager
def environment(name: str) -> Iterator[Environment]:
    begun = time.monotonic()
    with tempfile.TemporaryDirectory(prefix="pcsdk-") as folder:
        try:
            yield Environment(Path(folder))
        except subprocess.CalledProcessError as error:
            sys.exit(f"{error}\n{error.stderr}")
    print(f"{name}: works ({time.monotonic() - begun:.0f} s)", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checks", nargs="*", default=QUICK, help=f"any of wheel, git, {', '.join(USES)}")
    parser.add_argument("--add", action="append", default=[], metavar="PACKAGE", help="also install, as to pin PyTorch")
    parser.add_argument("--spacy-model", type=Path, metavar="FOLDER", help="holds en_core_web_sm, for `caption`")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="pcsdk-") as folder:
        wheel = build_wheel(Path(folder))
        whole = {"wheel": f"{wheel}[cpu]", "git": f"pcsdk[cpu] @ git+file://localhost{ROOT}"}
        for check in arguments.checks:
            with environment(check) as fresh:
                fresh.install(whole.get(check, f"{wheel}[{check}]"), *arguments.add)
                for part in arguments.spacy_model.glob("en_core_web_sm*") if arguments.spacy_model else ():
                    shutil.copytree(part, fresh.packages / part.name)
                for command, expected in USES["cpu" if check in whole else check].items():
                    fresh.use(command, expected)


if __name__ == "__main__":
    main()
