"""A runtime's end of NRI, for requests that containerd with runc never makes."""
import socket
import struct
import time
from pathlib import Path
from typing import Any, Protocol

PLUGIN_CHANNEL, REQUEST, RUNNING = 1, 1, 3


class Pod(Protocol):
    name: str
    uid: str
    namespace: str
    annotations: dict[str, str]


def _varint(value: int) -> bytes:
    return bytes([value & 0x7f | 0x80]) + _varint(value >> 7) if value > 0x7f else bytes([value])


def field(number: int, *parts: int | str | bytes) -> bytes:
    """A number, or else text or a message."""
    if isinstance(parts[0], int):
        return _varint(number << 3) + _varint(parts[0])
    content = b"".join(part if isinstance(part, bytes) else str(part).encode() for part in parts)
    return _varint(number << 3 | 2) + _varint(len(content)) + content


def _resources(milli: int, cpus: str = "", mems: str = "") -> bytes:
    return field(2, field(1, field(1, max(2, milli * 1024 // 1000))), field(6, cpus),
                 field(7, mems))


def pair(key: str, value: str) -> bytes:
    """A variable or an annotation, as an answer has it."""
    return field(1, key) + field(2, value)


class Runtime:
    def __init__(self, path: Path, name: str = "containerd") -> None:
        self._name = name
        self._listener = socket.create_server(str(path), family=socket.AF_UNIX)
        self._listener.settimeout(60)
        self._stream = 1
        self.seconds = 0.0  # that the last call took

    def accept(self, *, synchronize: bool = True) -> None:
        self._plugin = self._listener.accept()[0]
        self._call("Configure", field(2, self._name) + field(3, "1"))
        if synchronize:
            self._call("Synchronize", b"")

    def restart(self) -> None:
        """It is for the caller to ask for Synchronize."""
        self._plugin.close()
        self.accept(synchronize=False)

    def close(self) -> None:
        self._plugin.close()
        self._listener.close()

    def ask(self, method: str, pod: Pod, cgroup: str, **details: Any) -> bytes:
        """The answer about the running container "main", undecoded."""
        self.begin(method, pod, cgroup, **details)
        return self.answer()

    def begin(self, method: str, pod: Pod, cgroup: str, *, milli: int = 0, cpus: str = "",
              handler: str = "", sandbox_id: str = "none", wanted_milli: int = 0,
              mems: str = "", variable: str = "") -> None:
        """Asks, and leaves it to answer() to wait."""
        notes = [field(6, field(1, key), field(2, text)) for key, text in pod.annotations.items()]
        self._send(method, b"".join([
            field(1, field(1, sandbox_id), field(2, pod.name), field(3, pod.uid),
                  field(4, pod.namespace), *notes, field(7, handler)),
            field(2, field(1, Path(cgroup).name), field(2, sandbox_id), field(3, "main"),
                  field(4, RUNNING), field(8, variable),
                  field(11, field(3, _resources(milli, cpus, mems)), field(5, cgroup))),
            field(3, _resources(wanted_milli)) if wanted_milli else b""]))

    def answer(self) -> bytes:
        reply = b""
        while len(reply) < 10 or len(reply) < 10 + int.from_bytes(reply[:4]):
            channel, length = struct.unpack("!II", self._plugin.recv(8, socket.MSG_WAITALL))
            piece = self._plugin.recv(length, socket.MSG_WAITALL)
            reply += piece if channel == PLUGIN_CHANNEL else b""
        self.seconds = time.perf_counter() - self._began
        return reply[10:]

    def _call(self, method: str, payload: bytes) -> bytes:
        self._send(method, payload)
        return self.answer()

    def _send(self, method: str, payload: bytes) -> None:
        body = field(1, "nri.pkg.api.v1alpha1.Plugin") + field(2, method) + field(3, payload)
        message = struct.pack("!IIBB", len(body), self._stream, REQUEST, 0) + body
        self._stream += 2
        self._began = time.perf_counter()
        self._plugin.sendall(struct.pack("!II", PLUGIN_CHANNEL, len(message)) + message)
