"""`pcsdk batch` in a process of its own, with an S3 server and a Ray cluster that are ours and on loopback."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

from services import free_port, wait_until

PATIENCE = 300  # seconds; Ray starts slowly on a busy machine


class Batches:
    """Runs in `folder`, under the eye of watch/sitecustomize.py."""

    def __init__(self, folder):
        self.folder, self.watch, self.started = folder, folder / ".watch", []
        self.watch.mkdir()
        self.scratch = tempfile.mkdtemp(prefix="r", dir="/tmp")  # Ray's sockets need a short path
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(("AWS_", "RAY_"))}
        self.environment = {name: value for name, value in inherited.items() if "proxy" not in name.lower()} | {
            "HOME": self.scratch,
            "PYTHONUNBUFFERED": "1",
            "RAY_TMPDIR": self.scratch,
            "PYTHONPATH": str(Path(__file__).parent / "watch"),
            "PCSDK_TEST_WATCH": str(self.watch),
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    def close(self):
        for process in self.started:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        shutil.rmtree(self.scratch, ignore_errors=True)

    def spawn(self, module, *arguments, **options):
        command = [sys.executable, "-m", module, *map(str, arguments)]
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "cwd": self.folder, **options}
        self.started.append(
            subprocess.Popen(command, env=self.environment, text=True, start_new_session=True, **options)
        )
        return self.started[-1]

    def start(self, *arguments):
        return self.spawn("pcsdk", "batch", "--model", "nano", *arguments)

    def run(self, *arguments):
        output, errors = (process := self.start(*arguments)).communicate(timeout=PATIENCE)
        return process.returncode, output, errors

    def noted(self, log):
        return (self.watch / log).read_text().splitlines() if (self.watch / log).exists() else []

    def hold(self, name):
        """A worker that opens this picture waits there."""
        (self.watch / f"{name}.gate").touch()

    def holder(self, name):
        return int(wait_until(lambda: self.noted(f"{name}.held"), f"a worker to open {name}", PATIENCE)[0])

    def release(self, name):
        (self.watch / f"{name}.gate").unlink()

    def serve_buckets(self):
        port = free_port()
        self._serve("Running on", "moto.server", "--host", "127.0.0.1", "--port", port)
        settings = {"endpoint_url": f"http://127.0.0.1:{port}", "region": "eu-west-1"}
        settings |= {"access_key_id": "a-test", "secret_access_key": "no-secret"}
        self.environment |= {f"AWS_{name.upper()}": value for name, value in settings.items()}
        return settings

    @contextmanager
    def cluster(self):
        """`ray start` contacts other machines even with usage statistics off. Each of these settings stops one call."""
        port, before = free_port(), dict(self.environment)
        Path(self.scratch, "ray_bootstrap_config.yaml").write_text("{}")  # or it asks the clouds' metadata servers
        token = {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": "a-token-for-the-tests"}
        self.environment |= token | {
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # or it opens a socket to 8.8.8.8
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_USAGE_STATS_REPORT_URL": "nowhere",  # or it reports that reports are off
        }
        options = "--node-ip-address=127.0.0.1", "--include-dashboard=false", "--disable-usage-stats", "--block"
        sizes = "--num-cpus=2", "--object-store-memory=100000000", '--resources={"TPU": 0}'
        head = self._serve("block", "ray.scripts.scripts", "start", "--head", f"--port={port}", *options, *sizes)
        self.environment = before | token
        try:
            yield f"127.0.0.1:{port}"
        finally:
            head.terminate()
            head.wait(PATIENCE)

    def _serve(self, ready, *command):
        log = self.watch / f"{command[0]}.log"
        with log.open("w") as file:
            process = self.spawn(*command, stdout=file, stderr=file, cwd=self.scratch)
        wait_until(lambda: ready in log.read_text() or process.poll() is not None, command[0], PATIENCE)
        assert process.poll() is None, log.read_text()
        return process
