"""Stand-ins for Docker and for a system bus that hangs, in a guest that has neither."""
import json
import secrets
import socket
import socketserver
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from agent import Workload, start_workload
from machine import WORKLOAD, make_cgroup, mount, move, remove_cgroup

BUS = Path("/run/dbus/system_bus_socket")
DOCKER = Path("/run/docker.sock")


@contextmanager
def hung_bus() -> Iterator[socket.socket]:
    """It never says a word. The listener is readable once someone has connected."""
    BUS.parent.mkdir(exist_ok=True)
    with socket.create_server(str(BUS), family=socket.AF_UNIX) as listener:
        try:
            yield listener
        finally:
            BUS.unlink()


class Docker:
    """It lists its containers and their images, and makes cgroups as the driver cgroupfs does."""

    def __init__(self) -> None:
        self.top = mount() / "docker"
        self.containers: dict[str, dict[str, Any]] = {}
        self.tasks: dict[str, Workload] = {}
        self.images: dict[str, dict[str, str]] = {}
        self.is_answering = threading.Event()
        self.is_answering.set()
        docker = self

        class Handler(socketserver.StreamRequestHandler):
            def handle(self) -> None:
                with suppress(OSError, IndexError):
                    path = self.rfile.readline().decode().split()[1]
                    docker.is_answering.wait()
                    self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n" + docker._answer(path).encode())

        self._server = socketserver.ThreadingUnixStreamServer(str(DOCKER), Handler)
        self._server.daemon_threads = True
        threading.Thread(target=self._server.serve_forever, args=(0.05,)).start()

    def _answer(self, path: str) -> str:
        if path.startswith("/images/"):
            return json.dumps({"Config": {"Labels": self.images[path.split("/")[2]]}})
        return json.dumps([{**each, "Names": ["/" + name]}
                           for name, each in list(self.containers.items())])

    def run(self, name: str, labels: dict[str, str] | None = None, *, cpuset: str = "",
            image_labels: dict[str, str] | None = None) -> Workload:
        identifier, image = secrets.token_hex(32), "sha256:" + secrets.token_hex(32)
        task = self.tasks[name] = start_workload(WORKLOAD, "sleep", "1")
        self.images[image] = image_labels or {}
        self.containers[name] = {"Id": identifier, "ImageID": image, "State": "running",
                                 "Labels": self.images[image] | (labels or {})}
        task.cgroup = make_cgroup(self.top / identifier)
        if cpuset:
            (task.cgroup / "cpuset.cpus").write_text(cpuset)
        move(task.pid, task.cgroup)
        return task

    def rename(self, old: str, new: str) -> None:
        self.containers = {new if name == old else name: each
                           for name, each in self.containers.items()}
        self.tasks[new] = self.tasks.pop(old)

    def remove(self, name: str) -> None:
        del self.containers[name]
        task = self.tasks.pop(name)
        task.kill()
        remove_cgroup(task.cgroup)

    @contextmanager
    def hung(self) -> Iterator[None]:
        self.is_answering.clear()
        try:
            yield
        finally:
            self.is_answering.set()

    def close(self) -> None:
        for name in list(self.tasks):
            self.remove(name)
        remove_cgroup(self.top)
        self._server.shutdown()
        self._server.server_close()
        DOCKER.unlink()
