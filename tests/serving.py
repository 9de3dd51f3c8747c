"""A real server on loopback, and a network camera that tests can steer."""

import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import cv2
import requests
from services import PATIENCE, wait_until

from pcsdk.network.model import Model
from pcsdk.server.camera import Camera
from pcsdk.server.limits import Limits
from pcsdk.server.server import Server
from pcsdk.server.workers import Workers
from pcsdk.video.zones import Zones

TOKEN = "a-token-for-the-tests"
PASSWORD = "hunter2-secret"


def until(condition):
    return wait_until(condition, "the server")


def png(frame):
    return cv2.imencode(".png", frame)[1].tobytes()


class Client:
    def __init__(self, url):
        self.url = url.rstrip("/")
        self.port = int(self.url.rpartition(":")[2])

    def request(self, method, path, **options):
        with requests.Session() as session:
            session.trust_env = False  # no proxy
            return session.request(method, self.url + path, timeout=PATIENCE, **options)

    def get(self, path, **options):
        return self.request("GET", path, **options)

    def put(self, path, content):
        return self.request("PUT", path, data=content)

    def post(self, path, picture, files=(), headers=None, **fields):
        return self.request("POST", path, files=[("picture", picture), *files], data=fields, headers=headers)

    def metrics(self):
        lines = [line.rpartition(" ") for line in self.get("/metrics").text.splitlines() if not line.startswith("#")]
        return {name: float(value) for name, _, value in lines}


@contextmanager
def serving(cameras=None, token=None, names=(), **limits):
    workers = Workers(Model.open("nano", "cpu", 1), Limits(**limits))
    opened = {name: Camera(name, source, workers.counter, None, Zones()) for name, source in (cameras or {}).items()}
    server = Server(workers, opened, "127.0.0.1", 0, names, token)
    thread = threading.Thread(target=server.serve_until_stopped, daemon=True)
    thread.start()
    client = Client(server.url)
    client.counter = workers.counter
    try:
        yield client
    finally:
        server.should_exit = True
        thread.join(PATIENCE)
        assert not thread.is_alive()


class NetworkCamera(ThreadingHTTPServer):
    """Sends `frame` as Motion JPEG. While that is None, it hangs up and answers with `status`."""

    def __init__(self, frame):
        super().__init__(("127.0.0.1", 0), _Sender)
        self.frame, self.status, self.viewers, self.calls = frame, 503, set(), 0
        self.url = f"http://admin:{PASSWORD}@127.0.0.1:{self.server_port}/private-path.mjpg"
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def __exit__(self, *_):
        self.frame = None
        self.shutdown()
        self.server_close()


class _Sender(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.calls += 1
        self.send_response(self.server.status if self.server.frame is None else 200)
        self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
        self.end_headers()
        self.server.viewers.add(self)
        with suppress(OSError):
            while (frame := self.server.frame) is not None:
                jpeg = cv2.imencode(".jpg", frame)[1].tobytes()
                head = b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n" % len(jpeg)
                self.wfile.write(head + jpeg + b"\r\n")
                time.sleep(0.15)
        self.server.viewers.remove(self)

    def log_message(self, *_):
        pass
