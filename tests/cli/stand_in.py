"""A stand-in for the agent's control socket, on a machine of any size."""
import json
import socket
import threading
from pathlib import Path
from typing import Any

Json = dict[str, Any]

# Two sockets of 96 cores. The threads of a core are neighbours.
LARGE_MACHINE = "pack:2 [numa] l3:12 core:8 pu:2"


def container(pod: str, cpus: str) -> Json:
    return {"namespace": "shop", "pod": pod, "name": "main", "cpus": cpus, "exclusive": True,
            "placement": "exclusive", "cgroup": f"/pods/{cpus}", "missing_cpus": 0,
            "stolen_seconds": {"container": 0.0, "host": 0.0, "kernel": 0.0},
            "interrupts": 0, "interrupt_seconds": 0.0}


class StandIn:
    """Ninety containers of four CPUs. At each status the host has stolen more from `victim`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.containers = [container(f"db-{i}", f"{4 + 4 * i}-{7 + 4 * i}") for i in range(90)]
        self.victim = self.containers[57]
        self.events: list[Json] = []
        self.is_old = False
        self.awake = threading.Event()
        self.awake.set()

    def start(self) -> None:
        self.listener = socket.socket(socket.AF_UNIX)
        self.listener.bind(str(self.path))
        self.listener.listen()
        self.thread = threading.Thread(target=self.serve)
        self.thread.start()

    def stop(self) -> None:
        if self.path.exists():
            self.path.unlink()
            self.awake.set()
            self.listener.shutdown(socket.SHUT_RDWR)
            self.thread.join()
            self.listener.close()

    def serve(self) -> None:
        while True:
            try:
                client, _ = self.listener.accept()
            except OSError:
                return
            with client, client.makefile() as lines:
                self.awake.wait()
                try:
                    reply = self.answer(json.loads(lines.readline()))
                    client.sendall(json.dumps(reply).encode() + b"\n")
                except (OSError, ValueError):
                    pass  # The client has quit.

    def answer(self, request: Json) -> Json:
        if request["command"] == "status":
            return self.status()
        if self.is_old:
            return {"error": "this agent has no command 'events'; upgrade it"}
        return {"events": self.events[-request["last"]:], "cursor": len(self.events)}

    def status(self) -> Json:
        self.victim["stolen_seconds"]["host"] += 0.5
        newer = ("stolen_seconds", "interrupts", "interrupt_seconds", "missing_cpus")
        return {"mode": "enforcing", "reserved": "0-3", "shared": "0-3,364-383",
                "exclusive": "4-363", "violations": {"drift": 1}, "repairs": {"drift": 1},
                "containers": [{key: value for key, value in each.items()
                                if not (self.is_old and key in newer)}
                               for each in self.containers]}
