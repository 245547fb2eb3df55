"""Requests that a test sends at a moment of its choice, so that a kill can be aimed at them."""
import json
import socket
import subprocess

from agent import Agent
from machine import WORKLOAD, cpus


class Request:
    """A process that is connected and has yet to ask."""

    def __init__(self, agent: Agent, **fields: object) -> None:
        self.line = json.dumps(fields).encode() + b"\n"
        self.socket = socket.socket(socket.AF_UNIX)
        # The agent places whoever connected.
        self.process = subprocess.Popen([WORKLOAD, "tick"], stdout=subprocess.DEVNULL, text=True,
                                        preexec_fn=lambda: self.socket.connect(agent.socket[1]))

    def send(self) -> None:
        self.socket.sendall(self.line)

    def granted_cpus(self) -> set[int]:
        """Empty after a refusal, or if the agent died first."""
        with self.socket:
            try:
                return cpus(json.loads(self.socket.makefile().readline()).get("cpus", ""))
            except (ConnectionError, json.JSONDecodeError):
                return set()

    def end(self) -> None:
        self.socket.close()
        self.process.kill()
        self.process.wait()
