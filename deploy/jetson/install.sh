#!/bin/sh
# Installs pcsdk on JetPack 6.1 or 6.2, in a virtual environment that keeps JetPack's own OpenCV and TensorRT.
# Usage: install.sh [FOLDER], by default /opt/pcsdk. Run it again to upgrade.
set -eu
folder=${1:-/opt/pcsdk}
python=${PYTHON:-/usr/bin/python3}
here=$(cd "$(dirname "$0")" && pwd)

fail() {
    echo "install.sh: $1" >&2
    exit 2
}

"$python" -c 'import ensurepip' 2>/dev/null || fail "$python cannot make an environment. Run: sudo apt install python3-venv"
{ mkdir -p "$folder" 2>/dev/null && [ -w "$folder" ]; } ||
    fail "$folder cannot be written. Run: sudo install -d -o \"\$USER\" '$folder'"
[ -f "$folder/pyvenv.cfg" ] || [ -z "$(ls -A "$folder")" ] || fail "$folder holds other files. Name a new folder."

# The service's user does not see ~/.local, so nothing there may count as installed.
export PYTHONNOUSERSITE=1
"$python" -m venv --system-site-packages "$folder"
# The limits stay in the environment, so that a later `pip install` there keeps to them too.
cp "$here/constraints.txt" "$folder/constraints.txt"
"$folder/bin/python" -m pip config --quiet --site set install.constraint \
    "$("$python" -c 'import pathlib, sys; print(pathlib.Path(sys.argv[1]).resolve().as_uri())' "$folder/constraints.txt")"
"$folder/bin/python" -m pip install --quiet --upgrade pip  # Ubuntu 22.04's would build with its own old setuptools
# Not the cpu extra, which brings pip's OpenCV. ONNX Runtime counts on the CPU until engines are built.
"$folder/bin/python" -m pip install --quiet --constraint "$here/constraints.txt" \
    "$here/../..[tensorrt,serve,text]" onnxruntime

echo "Installed. Use it with: . '$folder/bin/activate'"
