"""Run the Triton in PyTriton's wheel, on loopback. Arguments go to `tritonserver`, as in --model-repository=triton."""

import importlib.metadata
import os
import shutil
import sys
import sysconfig
from pathlib import Path

server = Path(str(importlib.metadata.distribution("nvidia-pytriton").locate_file("pytriton/tritonserver")))
# The wheel has a stub for each Python, and Triton looks for one beside its back end.
stub = server / "python_backend_stubs" / sysconfig.get_python_version() / "triton_python_backend_stub"
if not (wanted := server / "backends" / "python" / stub.name).exists():
    shutil.copy(stub, wanted)

# The stub embeds Python. These lead it to this one's library and packages.
for variable, folder in {
    "PATH": str(Path(sys.executable).parent),
    "LD_LIBRARY_PATH": sysconfig.get_config_var("LIBDIR"),
}.items():
    os.environ[variable] = os.pathsep.join(filter(None, [folder, os.environ.get(variable)]))

addresses = [f"--{service}-address=127.0.0.1" for service in ("http", "grpc", "metrics")]
program = server / "bin" / "tritonserver"
os.execv(program, [str(program), f"--backend-directory={server / 'backends'}", *addresses, *sys.argv[1:]])
