"""Real servers on loopback: an RTSP camera (mediamtx, fed by ffmpeg) and an MQTT broker (mosquitto)."""

import json
import os
import shutil
import socket
import subprocess
import time
from urllib.parse import quote

import pytest

PATIENCE = 60  # seconds; only a failing test waits so long
USER, PASSWORD = "keeper", "hunter2@#!"
LOGIN = f"{USER}:{quote(PASSWORD, safe='')}"


def program(name):
    path = shutil.which(name) or shutil.which(name, path="/usr/sbin")
    return path or missing(name)


def missing(name):
    """pip cannot install it, so its tests skip; but not in CI."""
    give_up = pytest.fail if os.environ.get("PCSDK_TEST_EVERYTHING") else pytest.skip
    give_up(f"{name} is not installed. See how .ci/run installs it.")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def wait_until(condition, what, patience=PATIENCE):
    deadline = time.monotonic() + patience
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)
    return value


class Service:
    """Runs within `with`. After `kill`, `start` brings it back on the same port."""

    def __init__(self, folder):
        self.port, self.processes = free_port(), []
        self.log = folder / f"{self.port}.log"

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.kill()
            raise
        return self

    def __exit__(self, *_):
        self.kill()

    def kill(self):
        while self.processes:
            process = self.processes.pop(0)
            process.kill()
            process.wait()

    def signal(self, number):
        self.processes[0].send_signal(number)

    def _run(self, command, until):
        before = self.log.read_text().count(until) if self.log.exists() else 0
        with self.log.open("a") as log:
            command = [program(command[0]), *map(str, command[1:])]
            self.processes.append(subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log))
        wait_until(lambda: self.log.read_text().count(until) > before or self.processes[-1].poll(), command[0])
        assert self.processes[-1].poll() is None, self.log.read_text()


class Camera(Service):
    """Plays an H.264 file for ever at `url`, which holds a password."""

    def __init__(self, folder, video):
        super().__init__(folder)
        self.url = f"rtsp://{LOGIN}@127.0.0.1:{self.port}/shelf"
        self._video, self._settings = video, folder / f"{self.port}.yml"
        settings = {
            **dict.fromkeys(("rtmp", "hls", "webrtc", "srt"), False),
            "rtspAddress": f"127.0.0.1:{self.port}",
            "rtspTransports": ["tcp"],
            "authInternalUsers": [
                {"user": "any", "permissions": [{"action": "publish"}]},
                {"user": USER, "pass": PASSWORD, "permissions": [{"action": "read"}]},
            ],
            "paths": {"shelf": {}},
        }
        self._settings.write_text(json.dumps(settings))

    def start(self):
        self._run(["mediamtx", self._settings], until="[RTSP]")
        play = ["ffmpeg", "-v", "error", "-re", "-stream_loop", -1, "-i", self._video, "-an", "-c", "copy"]
        self._run([*play, "-f", "rtsp", "-rtsp_transport", "tcp", self.url.replace(f"{LOGIN}@", "")], "is publishing")

    @property
    def viewers(self):
        log = self.log.read_text()
        return log.count("is reading") - log.count("destroyed")


class Broker(Service):
    """Takes messages at `url`, which holds a password."""

    def __init__(self, folder):
        super().__init__(folder)
        self.url = f"mqtt://{LOGIN}@127.0.0.1:{self.port}"
        self._settings, passwords = folder / f"{self.port}.conf", folder / f"{self.port}.passwords"
        subprocess.run([program("mosquitto_passwd"), "-b", "-c", passwords, USER, PASSWORD], check=True)
        as_root = "user root\n" if os.geteuid() == 0 else ""  # or it would become a user who cannot read these files
        self._settings.write_text(f"listener {self.port} 127.0.0.1\npassword_file {passwords}\n{as_root}")

    def start(self):
        self._run(["mosquitto", "-c", self._settings], until="running")
