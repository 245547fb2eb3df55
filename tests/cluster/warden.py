"""cpuwarden on the node, taken through its steps with the shipped manifests."""

import json
import os
import subprocess
import urllib.request
from pathlib import Path
from typing import Any

from control_plane import kubectl
from kubelet import NODE_ADDRESS
from kubelet_node import KubeletNode
from pods import CGROUP_ROOT, Container, Pod, burstable, guaranteed

BUILD = Path(__file__).parents[2] / "build"
NAMESPACE = ("--namespace", "cpuwarden")
STATIC_KUBELET = {"cpuManagerPolicy": "static", "cpuManagerReconcilePeriod": "5s",
                  "cpuManagerPolicyOptions": {"strict-cpu-reservation": "true"}}
OVERLAYS = {"observe": "base", "follow": "follow-kubelet", "allocate": "allocate",
            "removed": "remove"}


def output(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


def held_by_systemd(cgroup: Path, name: str = "AllowedCPUs") -> str:
    return output("systemctl", "show", "--value", "--property", name, "--", cgroup.name)


def cpu_settings(cgroup: Path) -> tuple[str, ...]:
    """All that the agent may change about a cgroup."""
    files = [cgroup / "cpuset.cpus.effective", cgroup / "cpu.max"]
    return (*(file.read_text() for file in files), *os.listxattr(cgroup),
            *os.listxattr(cgroup / "cpuset.cpus"), *os.listxattr(cgroup / "cpu.max"),
            held_by_systemd(cgroup), held_by_systemd(cgroup, "CPUQuotaPerSecUSec"))


class Warden:
    """The node starts with kubelet's static policy and three pods, which stay to the end."""

    def __init__(self, node: KubeletNode) -> None:
        self.node = node
        self.step = "plain"
        self.kubelet_is_static = True
        node.restart_kubelet(remove_checkpoint=True, **STATIC_KUBELET)
        self.g = Pod("guaranteed", [Container(resources=guaranteed("2"))])
        self.s = Pod("burstable", [Container(resources=burstable("100m"))])
        # Two processes: systemd removes a scope that its last one has left.
        self.best_effort = Pod("besteffort", [Container(command=("sh", "-c", "sleep 1d & wait"))])
        self.pods = (self.g, self.s, self.best_effort)
        node.run(*self.pods)
        node.wait_for("kubelet to move the shared pods", lambda: self.cpus() == SETTLED)
        self.before_installation = self.snapshot()

    def cpus(self) -> tuple[str, ...]:
        return tuple(self.node.container(pod).allowed_cpus() for pod in self.pods)

    def snapshot(self) -> dict[Path, tuple[str, ...]]:
        scopes = [each.cgroup() for pod in self.pods
                  for each in (self.node.container(pod), self.node.pause_container(pod))]
        cgroups = {cgroup for scope in scopes for cgroup in (scope, *scope.parents)}
        return {cgroup: cpu_settings(cgroup) for cgroup in cgroups
                if CGROUP_ROOT in cgroup.parents}

    def go_to(self, step: str) -> "Warden":
        if step == "allocate" and self.kubelet_is_static:
            self.node.restart_kubelet(remove_checkpoint=True)
            self.kubelet_is_static = False
        if step != self.step:
            kubectl("apply", "-k", f"deploy/{OVERLAYS[step]}")
            self.step = step
            self.wait_for_rollout()
        return self

    def set_flags(self, *flags: str) -> None:
        patch = [{"op": "replace", "path": "/spec/template/spec/containers/0/args", "value": flags}]
        kubectl("patch", *NAMESPACE, "daemonset/cpuwarden", "--type=json", "-p", json.dumps(patch))
        self.step = "custom"
        self.wait_for_rollout()

    def wait_for_rollout(self) -> None:
        kubectl("rollout", *NAMESPACE, "status", "daemonset/cpuwarden", "--timeout=240s")

    @property
    def pod(self) -> Pod:
        [pod] = self.node.find_pods("cpuwarden")
        return pod

    def log(self) -> str:
        return "".join(self.node.log(pod, name) for pod in self.node.find_pods("cpuwarden")
                       for name in ("agent", "uninstall"))

    def cli(self, *arguments: str) -> subprocess.CompletedProcess[str]:
        return subprocess.run([BUILD / "cpuwarden", *arguments], capture_output=True, text=True)

    def status(self) -> Any:
        return json.loads(self.cli("status", "-o", "json").stdout)

    def violations(self) -> int:
        return sum(self.status()["violations"].values())

    def metric(self, name: str) -> float:
        with urllib.request.urlopen(f"http://{NODE_ADDRESS}:9743/metrics", timeout=60) as page:
            samples = [line.rpartition(" ") for line in page.read().decode().splitlines()]
        return next(float(value) for key, _, value in samples if key == f"cpuwarden_{name}")

    def wait_for_metric(self, name: str, value: float) -> None:
        self.node.wait_for(f"{name} to be {value}", lambda: self.metric(name) == value, 90)

    def wait_for_cpus(self, *cpus: str) -> None:
        self.node.wait_for(f"CPUs {cpus}", lambda: self.cpus() == cpus, 90)

    def wait_for_event(self, pod: Pod, text: str) -> None:
        """Until `kubectl describe` shows it."""
        self.node.wait_for(f"an Event with '{text}'", lambda: any(
            text in f"{each['reason']} {each['message']}" for each in self.node.events(pod)), 120)
        assert text in kubectl("describe", "pod", "--namespace", pod.namespace, pod.name)


# Of the Guaranteed, the Burstable and the BestEffort pod.
SETTLED = ("2-3", "4-7", "4-7")
