"""Docker and Podman, with one small image."""
import json
from pathlib import Path
from typing import Any

import pytest
from host import attempt, run, systemctl

IMAGE = "localhost/busybox"
# Its first act is to say which CPUs it has.
TELL_AND_SLEEP = "/busybox grep Cpus_allowed_list /proc/self/status; exec /busybox sleep 3600"


class Engine:
    def __init__(self, name: str, driver: str, image: Path) -> None:
        self.name = name
        self.command = ["docker"] if name == "docker" else ["podman", f"--cgroup-manager={driver}"]
        if name == "docker":
            Path("/etc/docker").mkdir(exist_ok=True)
            Path("/etc/docker/daemon.json").write_text(json.dumps({
                "bridge": "none", "iptables": False,
                "exec-opts": [f"native.cgroupdriver={driver}"]}))
            # Its unit allows only three starts a minute.
            attempt("systemctl", "reset-failed", "docker")
        systemctl("restart", "docker" if name == "docker" else "podman.socket")
        if IMAGE not in self("images"):
            self("import", image, IMAGE)

    def __call__(self, *arguments: Any, **options: Any) -> str:
        return run(*self.command, *arguments, **options)

    def pid(self, name: str) -> int:
        return int(self("inspect", "-f", "{{.State.Pid}}", name))

    def start(self, name: str, *flags: str) -> int:
        network = [] if "--pod" in flags else ["--network=none"]
        self("run", "-d", *network, "--stop-signal=KILL", "--name", name, *flags, IMAGE,
             "/busybox", "sh", "-c", TELL_AND_SLEEP)
        return self.pid(name)

    def first_cpus(self, name: str) -> list[str]:
        """For each of its starts."""
        return self("logs", name).split()[1::2]

    def remove_all(self) -> None:
        if self.name == "podman":
            self("pod", "rm", "-af")
        if names := self("ps", "-aq").split():
            self("rm", "-f", *names)


def with_engines(*engines: Any) -> pytest.MarkDecorator:
    return pytest.mark.parametrize("engine", engines, indirect=True, ids="-".join)
