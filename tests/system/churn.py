"""churn.py SOCKET COUNT: that many short exclusive containers, more cheaply than `run` can."""
import json
import os
import socket
import sys
from typing import Any

GUARANTEED = 2


def ask(path: str, request: dict[str, object]) -> Any:
    with socket.socket(socket.AF_UNIX) as agent:
        agent.connect(path)
        agent.sendall(json.dumps(request).encode() + b"\n")
        return json.loads(agent.makefile().readline())


def main(path: str, count: int) -> None:
    for number in range(count):
        size = number % 3 + 1
        if os.fork() == 0:
            name = f"churn-{os.getpid()}"
            ask(path, {"command": "run", "pod": name, "name": name, "qos": GUARANTEED,
                       "cpu_milli": size * 1000})
            os._exit(len(os.sched_getaffinity(0)))
        assert os.waitstatus_to_exitcode(os.wait()[1]) == size


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
