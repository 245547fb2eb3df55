"""Kubelet's PodResources socket: one that answers, and two that hang."""
import socket
import socketserver
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from nri import Pod, field

DATA, HEADERS, SETTINGS = 0, 1, 4
END_STREAM, END_HEADERS = 1, 4
PREFACE_SIZE = 24
HANGS = ("silent", "unaccepted")


def _frame(kind: int, flags: int, payload: bytes, stream: int = 1) -> bytes:
    return len(payload).to_bytes(3) + bytes([kind, flags]) + stream.to_bytes(4) + payload


def _address(kubelet_dir: Path) -> Path:
    (kubelet_dir / "pod-resources").mkdir(exist_ok=True)
    return kubelet_dir / "pod-resources/kubelet.sock"


@contextmanager
def _serving(kubelet_dir: Path, response: bytes) -> Iterator[None]:
    """Sends `response` once a whole request has come, and leaves it to the agent to hang up."""
    class Handler(socketserver.StreamRequestHandler):
        def handle(self) -> None:
            with suppress(OSError):
                self.rfile.read(PREFACE_SIZE)
                while head := self.rfile.read(9):
                    self.rfile.read(int.from_bytes(head[:3]))
                    if head[3] == DATA:
                        self.wfile.write(response)

    with socketserver.ThreadingUnixStreamServer(str(_address(kubelet_dir)), Handler) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        try:
            yield
        finally:
            server.shutdown()
            _address(kubelet_dir).unlink()


@contextmanager
def kubelet_with_devices(kubelet_dir: Path, numa_node: int, *pods: Pod) -> Iterator[None]:
    """It says that the container "main" of each pod has a device on that NUMA node."""
    container = field(3, field(1, "main"), field(2, field(3, field(1, field(1, numa_node)))))
    listing = b"".join(field(1, field(1, pod.name), field(2, pod.namespace), container)
                       for pod in pods)
    with _serving(kubelet_dir, b"".join([
            _frame(SETTINGS, 0, b"", stream=0),
            _frame(HEADERS, END_HEADERS, b"\0\x07:status\x03200"),
            _frame(DATA, 0, len(listing).to_bytes(5) + listing),
            _frame(HEADERS, END_HEADERS | END_STREAM, b"\0\x0bgrpc-status\x010")])):
        yield


@contextmanager
def hung_kubelet(kubelet_dir: Path, how: str = "silent") -> Iterator[None]:
    """It reads each call and says nothing, or else never accepts the connection: see HANGS."""
    if how == "silent":
        with _serving(kubelet_dir, b""):
            yield
        return
    with socket.create_server(str(_address(kubelet_dir)), family=socket.AF_UNIX):
        try:
            yield
        finally:
            _address(kubelet_dir).unlink()
