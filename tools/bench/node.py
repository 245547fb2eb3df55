"""A Kubernetes node without Kubernetes: the cgroups, bundles and processes that the agent sees."""
import json
import os
import secrets
import shutil
import signal
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from sandbox import ONLINE, Sandbox, make_cgroup, wait_for

BUSY_NODE = 250
HUGE_NODE = 2500
BUNDLES = "io.containerd.runtime.v2.task/k8s.io"

VARIABLES = {f"SERVICE_{n}_PORT_443_TCP": f"tcp://service-{n}:443" for n in range(60)}
# The agent parses all of a bundle, so this brings it to the size of a real one: 8 KB.
_BULK = {
    "process": {"env": [f"{name}={value}" for name, value in VARIABLES.items()]},
    "mounts": [{"destination": f"/var/run/volume-{n}", "type": "bind",
                "source": f"/var/lib/kubelet/pods/{uuid.uuid4()}/volumes/volume-{n}",
                "options": ["rbind", "rprivate", "nosuid", "ro"]} for n in range(25)],
}


class Container:
    """A cgroup and a process, which is not in it until `enter`."""

    def __init__(self, sandbox: Sandbox, cgroup: Path, load: str) -> None:
        self.cgroup = make_cgroup(cgroup)
        self.pid = sandbox.spawn(load)

    @property
    def cpus(self) -> str:
        return (self.cgroup / "cpuset.cpus").read_text().strip()

    def set_cpus(self, cpus: str) -> None:
        (self.cgroup / "cpuset.cpus").write_text(cpus)

    def enter(self) -> "Container":
        (self.cgroup / "cgroup.procs").write_text(str(self.pid))
        return self

    def remove(self) -> None:
        os.kill(self.pid, signal.SIGKILL)
        _remove_cgroup(self.cgroup)


def _remove_cgroup(cgroup: Path) -> None:
    def is_gone() -> bool:
        with suppress(OSError):
            cgroup.rmdir()
        return not cgroup.exists()

    wait_for(f"{cgroup} to empty", is_gone)


def remove_tree(top: Path) -> None:
    for cgroup, _, _ in os.walk(top, topdown=False):
        _remove_cgroup(Path(cgroup))


class Pod:
    def __init__(self, sandbox: Sandbox, guaranteed: bool = False, bulky: bool = True) -> None:
        self.sandbox, self.guaranteed, self.bulky = sandbox, guaranteed, bulky
        self.uid = str(uuid.uuid4())
        self.path = Path("kubepods", "" if guaranteed else "burstable", f"pod{self.uid}")
        self.name, self.namespace = self.path.name[:11], "default"
        self.annotations: dict[str, str] = {}
        self.containers: list[Container] = []

    def create(self, name: str, load: str = "sleep") -> Container:
        identifier = secrets.token_hex(32)
        self._write_bundle(identifier, name)
        path = self.path / identifier
        self.containers.append(Container(self.sandbox, self.sandbox.cpuset_root / path, load))
        # On v1 the agent looks in the cpu hierarchy only to lift a quota.
        if self.guaranteed:
            quota = "cpu.max" if self.sandbox.is_v2 else "cpu.cfs_quota_us"
            (make_cgroup(self.sandbox.cpu_root / path) / quota).write_text("100000")
        return self.containers[-1]

    def _write_bundle(self, identifier: str, name: str) -> None:
        notes = {"container-type": "sandbox" if name == "POD" else "container",
                 "container-name": name, "sandbox-name": self.name,
                 "sandbox-namespace": self.namespace}
        directory = self.sandbox.home / BUNDLES / identifier
        directory.mkdir(parents=True)
        (directory / "config.json").write_text(json.dumps({
            **(_BULK if self.bulky else {}),
            "annotations": {f"io.kubernetes.cri.{key}": value for key, value in notes.items()},
            "linux": {"resources": {"cpu": {"shares": 1024 if self.guaranteed else 102}}},
        }))

    def remove(self) -> None:
        for container in self.containers:
            container.remove()
            _remove_cgroup(self.sandbox.cpu_root / self.path / container.cgroup.name)
            shutil.rmtree(self.sandbox.home / BUNDLES / container.cgroup.name)
        for root in (self.sandbox.cpuset_root, self.sandbox.cpu_root):
            _remove_cgroup(root / self.path)


class Node:
    """Its lasting pods are Burstable, and have a pause container and one other, both asleep."""

    def __init__(self, sandbox: Sandbox) -> None:
        self.sandbox = sandbox
        self.pods: list[Pod] = []
        # The agent takes this for a kubelet, which does not verify a checksum of 0.
        (sandbox.home / "kubelet/cpu_manager_state").write_text(
            json.dumps({"policyName": "none", "defaultCpuSet": "", "checksum": 0}))

    @property
    def containers(self) -> list[Container]:
        return [container for pod in self.pods for container in pod.containers]

    def resize(self, containers: int, bulky: bool = True) -> None:
        while 2 * len(self.pods) > containers:
            self.pods.pop().remove()
        arrivals = []
        while 2 * len(self.pods) < containers:
            self.pods.append(Pod(self.sandbox, bulky=bulky))
            arrivals += [self.pods[-1].create(name) for name in ("POD", "main")]
        # In one go, since a move after a pause waits for an RCU grace period.
        for container in arrivals:
            container.enter()

    def set_cpus(self, cpus: str) -> None:
        for container in self.containers:
            container.set_cpus(cpus)

    def forget_agents(self) -> None:
        """As if none had ever run, so that no start has less to do than an earlier one."""
        self.set_cpus(ONLINE)
        for container in self.containers:
            for name in os.listxattr(container.cgroup / "cpuset.cpus"):
                if name.startswith("trusted.cpuwarden."):
                    os.removexattr(container.cgroup / "cpuset.cpus", name)
        for pin in self.sandbox.home.glob("pins/v*/*"):
            pin.unlink()

    @contextmanager
    def guest(self, load: str, *, exclusive: bool = False,
              enter: bool = True) -> Iterator[Container]:
        """One more container, in a pod of its own."""
        pod = Pod(self.sandbox, exclusive)
        container = pod.create("main", load)
        yield container.enter() if enter else container
        pod.remove()

    @contextmanager
    def stranger(self, name: str, load: str) -> Iterator[Container]:
        """A container outside the pod tree, of which the agent knows nothing."""
        container = Container(self.sandbox, self.sandbox.cpuset_root / name, load).enter()
        yield container
        container.remove()
