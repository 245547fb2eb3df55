"""Cgroups and bundles laid out as kubelet and a runtime do, in an order that a test chooses."""
import json
import os
import secrets
import uuid
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from agent import Agent, Workload, start_workload
from machine import QUOTA_FILE, V2, WORKLOAD, make_cgroup, move, remove_cgroup, twin


def make_subgroup(workload: Workload, between: Callable[[], object] = lambda: None) -> Path:
    """In crun's order: on v2 the controllers come last."""
    subgroup = workload.cgroup / "container"
    if V2:
        subgroup.mkdir()
    for directory in {make_cgroup(subgroup), twin(subgroup, "cpu")}:
        move(workload.pid, directory)
    between()
    if V2:
        (workload.cgroup / "cgroup.subtree_control").write_text("+cpuset +cpu")
    return subgroup


class Pod:
    def __init__(self, agent: Agent, name: str, qos: str = "", systemd: bool = False, *,
                 namespace: str = "default", annotations: dict[str, str] | None = None,
                 crio: bool = False, shim: str = "runc-v2") -> None:
        self.shim = shim
        self.agent, self.name, self.systemd = agent, name, systemd
        self.namespace, self.annotations, self.crio = namespace, annotations or {}, crio
        self.uid = str(uuid.uuid4())
        parts = ["kubepods", *([qos] if qos else []), f"pod{self.uid}"]
        if systemd:
            parts = [agent.root.name, *(part.replace("-", "_") for part in parts)]
            slices = ["-".join(parts[:n + 1]) + ".slice" for n in range(len(parts))]
            self.cgroup = make_cgroup(agent.root.parent.joinpath(*slices))
        else:
            self.cgroup = make_cgroup(agent.root.joinpath(*parts))

    def create(self, name: str, milli: int = 0, *, privileged: bool = False, bundle: bool = True,
               device: str = "", spec_cpus: str = "", mems: str = "") -> Path:
        """A container that has no task yet."""
        identifier = secrets.token_hex(32)
        if bundle:
            self._write_bundle(identifier, name, milli, privileged, device,
                               {"cpus": spec_cpus, "mems": mems})
        return make_cgroup(
            self.cgroup / (f"cri-containerd-{identifier}.scope" if self.systemd else identifier))

    def start(self, name: str, milli: int = 0, *, cpuset: str = "",
              command: Sequence[str] = ("sleep",), **options: Any) -> Workload:
        cgroup = self.create(name, milli, **options)
        if cpuset:
            (cgroup / "cpuset.cpus").write_text(cpuset)
        workload = start_workload(WORKLOAD, *command)
        workload.cgroup = cgroup
        self.agent.workloads.append(workload)
        for directory in {cgroup, twin(cgroup, "cpu")}:
            move(workload.pid, directory)
        if milli:
            (twin(cgroup, "cpu") / QUOTA_FILE).write_text(str(milli * 100))
        return workload

    def start_under_crun(self, name: str, milli: int = 0, *, cpuset: str = "",
                         between: Callable[[], object] = lambda: None) -> Workload:
        """The task begins in the container's cgroup, and ends up in its subgroup."""
        workload = self.start(name, milli)
        between()
        subgroup = make_subgroup(workload, between)
        if cpuset:
            (subgroup / "cpuset.cpus").write_text(cpuset)
        if milli:
            (twin(subgroup, "cpu") / QUOTA_FILE).write_text(str(milli * 100))
        return workload

    def _annotate(self, name: str) -> dict[str, str]:
        """The pod's annotations and the runtime's own, in the order that the runtime adds them."""
        kind = "sandbox" if name == "POD" else "container"
        if not self.crio:
            notes = {"container-type": kind, "sandbox-name": self.name,
                     "sandbox-namespace": self.namespace,
                     **({} if name == "POD" else {"container-name": name})}
            return self.annotations | {f"io.kubernetes.cri.{key}": notes[key] for key in notes}
        own = {"io.kubernetes.cri-o.ContainerType": kind}
        labels = {"io.kubernetes.container.name": name, "io.kubernetes.pod.name": self.name,
                  "io.kubernetes.pod.namespace": self.namespace}
        return (own | self.annotations if name == "POD" else self.annotations | own) | labels

    def _write_bundle(self, identifier: str, name: str, milli: int, privileged: bool,
                      device: str, cpuset: dict[str, str]) -> None:
        number = os.stat(device).st_rdev if device else 0
        node = {"path": device, "type": "c", "major": os.major(number), "minor": os.minor(number)}
        directory = self.agent.home / (f"overlay-containers/{identifier}/userdata" if self.crio
                                       else f"io.containerd.runtime.v2.task/k8s.io/{identifier}")
        directory.mkdir(parents=True)
        if not self.crio:
            (directory / "shim-binary-path").write_text(f"/usr/bin/containerd-shim-{self.shim}")
        (directory / "config.json").write_text(json.dumps({
            "annotations": self._annotate(name),
            "process": {"capabilities": {"bounding": ["CAP_SYS_ADMIN"] * privileged}},
            "linux": {"resources": {"cpu": {"shares": max(2, milli * 1024 // 1000), **cpuset}},
                      "devices": [node] * bool(device)},
        }))

    def delete(self) -> None:
        remove_cgroup(self.cgroup)


def write_kubelet_checkpoint(agent: Agent, policy: str, shared: str = "",
                             entries: dict[str, dict[str, str]] | None = None) -> None:
    """Kubelet does not verify a checksum of 0."""
    draft = agent.home / "draft"
    draft.write_text(json.dumps({"policyName": policy, "defaultCpuSet": shared,
                                 **({"entries": entries} if entries else {}), "checksum": 0}))
    draft.rename(agent.home / "cpu_manager_state")
