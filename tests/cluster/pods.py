"""Pods as the tests ask for them, and their containers as the kernel shows them."""

import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from runtime import OCI_RUNTIME

IMAGE = "localhost/busybox:test"
CGROUP_ROOT = Path("/sys/fs/cgroup")

SLEEP = ("sleep", "2147483647")
SPIN = ("sh", "-c", "while :; do :; done")
# Its first act is to print every process's affinity, its own first.
FIRST_ACT = ("sh", "-c", "grep -sH Cpus_allowed_list /proc/self/status /proc/[0-9]*/status; "
                         "echo end; exec sleep 9999")

# CRI-O starts a pause process only for a pod with this.
WITH_PAUSE = {"shareProcessNamespace": True}

Resources = Mapping[str, object]


def guaranteed(cpu: str) -> Resources:
    return {"limits": {"cpu": cpu, "memory": "128Mi"}}


def burstable(cpu: str) -> Resources:
    return {"requests": {"cpu": cpu}}


@dataclass(frozen=True)
class Container:
    name: str = "main"
    resources: Resources = field(default_factory=dict)
    command: Sequence[str] = SLEEP
    # Further keys, such as a sidecar's restartPolicy.
    extra: Mapping[str, object] = field(default_factory=dict)

    def manifest(self) -> dict[str, object]:
        return {
            "name": self.name,
            "image": IMAGE,
            "imagePullPolicy": "Never",
            "command": self.command,
            "resources": self.resources,
            **self.extra,
        }


@dataclass(eq=False)
class Pod:
    name: str
    containers: Sequence[Container] = (Container(),)
    init_containers: Sequence[Container] = ()
    namespace: str = "default"
    labels: Mapping[str, str] = field(default_factory=dict)
    annotations: Mapping[str, str] = field(default_factory=dict)
    # Further keys of the PodSpec.
    extra: Mapping[str, object] = field(default_factory=dict)
    # The API server's, once the pod is created. It tells it from an earlier pod of its name.
    uid: str = ""

    @property
    def path(self) -> str:
        return f"/api/v1/namespaces/{self.namespace}/pods/{self.name}"

    def manifest(self) -> dict[str, object]:
        return {
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": {"name": self.name, "namespace": self.namespace, "labels": self.labels,
                         "annotations": self.annotations},
            "spec": {
                "hostNetwork": True,
                # With no volume to wait for, a pod starts and ends sooner.
                "automountServiceAccountToken": False,
                # Zero would drop the object before kubelet has stopped the pod.
                "terminationGracePeriodSeconds": 1,
                "initContainers": [each.manifest() for each in self.init_containers],
                "containers": [each.manifest() for each in self.containers],
                **self.extra,
            },
        }


def exclusive(name: str, cpu: str = "2", **options: Any) -> Pod:
    return Pod(name, [Container(resources=guaranteed(cpu))], **options)


def witness(name: str, resources: Resources, **extra: object) -> Pod:
    return Pod(name, [Container(resources=resources, command=FIRST_ACT)],
               extra={"hostPID": True, **extra})


def hierarchy(controller: str) -> Path:
    """Where the cgroup hierarchy with this controller is mounted."""
    v1 = CGROUP_ROOT / controller
    return v1 if v1.is_dir() else CGROUP_ROOT


@dataclass(frozen=True)
class RunningContainer:
    id: str
    pid: int | None
    # Relative to a hierarchy, and noted at the start: it stays right if the process escapes.
    cgroup_path: Path
    bundle: Path
    oci_root: Path

    def cgroup(self, controller: str = "cpuset") -> Path:
        """The container's directory for this controller. Its parent is the pod's."""
        return hierarchy(controller) / self.cgroup_path

    def exec(self, *command: str) -> str:
        return subprocess.check_output(
            [OCI_RUNTIME, "--root", self.oci_root, "exec", self.id, *command], text=True)

    def innermost_cgroup(self) -> Path:
        """Where its tasks are: crun keeps them in a subgroup."""
        subgroup = self.cgroup() / "container"
        return subgroup if subgroup.is_dir() else self.cgroup()

    def write_cpus(self, cpus: str) -> None:
        """To each of its cpusets, as its runtime would."""
        for cgroup in dict.fromkeys([self.cgroup(), self.innermost_cgroup()]):
            (cgroup / "cpuset.cpus").write_text(cpus)

    def allowed_cpus(self) -> str:
        """The CPU list of the container's first process, such as "0-1,4-7"."""
        status = Path(f"/proc/{self.pid}/status").read_text()
        return status.split("Cpus_allowed_list:")[1].split()[0]
