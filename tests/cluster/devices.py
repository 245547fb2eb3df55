"""Other vendors' plugins of kubelet's: a NIC through DRA, and a GPU through a device plugin.

The guest has no gRPC library. Each method has a socket or a turn of its own, so no header is read.
"""
import socket
import struct
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from kubelet import KUBELET_DIR

DATA, HEADERS, SETTINGS, PING = 0, 1, 4, 6
END_STREAM = ACK = 1
END_HEADERS = 4
PREFACE_SIZE = 24
NIC_DRIVER, GPU_RESOURCE = "nic.test", "gpu.test/gpu"

# From a request and its number on the connection, the response and whether that ends the call.
Service = Callable[[bytes, int], tuple[bytes, bool]]


def _field(number: int, content: str | bytes) -> bytes:
    data = content.encode() if isinstance(content, str) else content
    assert len(data) < 0x80
    return bytes([number << 3 | 2, len(data)]) + data


def _fields(message: bytes) -> Iterator[tuple[int, bytes]]:
    while message:
        assert message[1] < 0x80
        yield message[0] >> 3, message[2:2 + message[1]]
        message = message[2 + message[1]:]


def _frame(kind: int, flags: int, stream: int, payload: bytes = b"") -> bytes:
    return len(payload).to_bytes(3) + struct.pack("!BBI", kind, flags, stream) + payload


def _header(name: str, value: str) -> bytes:
    return bytes([0, len(name)]) + name.encode() + bytes([len(value)]) + value.encode()


def _converse(peer: socket.socket, service: Service) -> None:
    calls = 0
    with peer, peer.makefile("rb") as incoming, suppress(OSError):
        incoming.read(PREFACE_SIZE)
        peer.sendall(_frame(SETTINGS, 0, 0))
        while len(head := incoming.read(9)) == 9:
            kind, flags, stream = struct.unpack("!BBI", head[3:])
            payload = incoming.read(int.from_bytes(head[:3]))
            if kind in (SETTINGS, PING) and not flags & ACK:
                peer.sendall(_frame(kind, ACK, 0, payload if kind == PING else b""))
            elif kind == DATA and payload:
                response, ends = service(payload[5:], calls)
                calls += 1
                opening = _header(":status", "200") + _header("content-type", "application/grpc")
                closing = _frame(HEADERS, END_HEADERS | END_STREAM, stream,
                                 _header("grpc-status", "0"))
                message = struct.pack("!BI", 0, len(response)) + response
                peer.sendall(_frame(HEADERS, END_HEADERS, stream, opening)
                             + _frame(DATA, 0, stream, message) + closing * ends)


@contextmanager
def _serving(path: Path, service: Service) -> Iterator[None]:
    def accept() -> None:
        with suppress(OSError):
            while True:
                threading.Thread(target=_converse, args=(listener.accept()[0], service),
                                 daemon=True).start()

    with socket.create_server(str(path), family=socket.AF_UNIX) as listener:
        threading.Thread(target=accept, daemon=True).start()
        try:
            yield
        finally:
            listener.shutdown(socket.SHUT_RDWR)
            path.unlink(missing_ok=True)


@contextmanager
def _plugin(kind: str, name: str, version: str, service: Service) -> Iterator[None]:
    endpoint = Path(f"/run/{kind}.sock")
    info = _field(1, kind) + _field(2, name) + _field(3, str(endpoint)) + _field(4, version)
    # Kubelet ignores what the reply to its verdict holds.
    with _serving(endpoint, service), _serving(KUBELET_DIR / f"plugins_registry/{kind}.sock",
                                               lambda *_: (info, True)):
        yield


def _prepare_or_unprepare(request: bytes, _: int) -> tuple[bytes, bool]:
    uids = [dict(_fields(claim))[2] for _, claim in _fields(request)]
    # An empty request is for the devices' health, and is left open.
    return b"".join(_field(1, _field(1, uid) + _field(2, b"")) for uid in uids), bool(request)


@contextmanager
def nic_driver() -> Iterator[None]:
    with _plugin("DRAPlugin", NIC_DRIVER, "v1.DRAPlugin", _prepare_or_unprepare):
        yield


@contextmanager
def gpu_plugin(numa_node: int) -> Iterator[None]:
    device = _field(1, "gpu0") + _field(2, "Healthy") + _field(3, _field(1, bytes([8, numa_node])))

    def serve(request: bytes, number: int) -> tuple[bytes, bool]:
        """Its options, then the stream of its devices, and then allocations."""
        if request:
            return _field(1, b""), True
        return (_field(1, device), False) if number else (b"", True)

    with _plugin("DevicePlugin", GPU_RESOURCE, "v1beta1", serve):
        yield
