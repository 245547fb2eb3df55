"""cpuwarden on the node, taken through its steps by Helm."""

import json
import os
import subprocess
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from control_plane import helm, kubectl
from kubelet import NODE_ADDRESS
from kubelet_node import KubeletNode
from pods import CGROUP_ROOT, WITH_PAUSE, Container, Pod, burstable, guaranteed

BUILD = Path(__file__).parents[2] / "build"
CHART = "deploy/helm/cpuwarden"
GATE = Path("/opt/nri/plugins/99-cpuwarden-gate")
NAMESPACE = ("--namespace", "cpuwarden")
STATIC_KUBELET = {"cpuManagerPolicy": "static", "cpuManagerReconcilePeriod": "5s",
                  "cpuManagerPolicyOptions": {"strict-cpu-reservation": "true"}}
# The steps in their order, each with the chart's name for it. None can be undone.
STEPS = {"plain": None, "observe": "observe", "follow": "follow-kubelet", "changeover": "allocate",
         "allocate": "allocate", "dra": "dra", "containerd 2": "allocate", "removal": "allocate",
         "removed": None, "reboot": "dra"}


def output(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


@contextmanager
def offline(*cpus: int) -> Iterator[None]:
    switches = [Path(f"/sys/devices/system/cpu/cpu{cpu}/online") for cpu in cpus]
    try:
        for switch in switches:
            switch.write_text("0")
        yield
    finally:
        for switch in switches:
            switch.write_text("1")


def is_ours(event: dict[str, Any]) -> bool:
    """But for stalls. Those are real at any moment, since the host runs eight CPUs on a few."""
    return event.get("reportingComponent") == "cpuwarden" and event["reason"] != "Stalled"


def held_by_systemd(cgroup: Path, name: str = "AllowedCPUs") -> str:
    if not cgroup.suffix:
        return "no unit"
    return output("systemctl", "show", "--value", "--property", name, "--", cgroup.name)


def quota_held_by_systemd(cgroup: Path) -> str:
    """crun 1.21 gives a quota of -1 as 2**64 / 100000 µs, which systemd overflows into 10ms."""
    quota = held_by_systemd(cgroup, "CPUQuotaPerSecUSec")
    return "10ms" if quota == "5y 10month 4d 9h 57min 20.740000s" else quota


def cpu_settings(cgroup: Path) -> tuple[str, ...]:
    """All that the agent may change about a cgroup."""
    files = [cgroup / "cpuset.cpus.effective", cgroup / "cpu.max"]
    attributes = [name for path in (cgroup, cgroup / "cpuset.cpus", cgroup / "cpu.max")
                  for name in os.listxattr(path) if "cpuwarden" in name]
    return (*(file.read_text() for file in files), *attributes,
            held_by_systemd(cgroup), quota_held_by_systemd(cgroup))


class Warden:
    """The node starts with kubelet's static policy and three pods, which stay to the end."""

    def __init__(self, node: KubeletNode) -> None:
        self.node = node
        self.step = "plain"
        self.values: dict[str, object] = {}
        self.kubelet_is_static = True
        self.g = Pod("guaranteed", [Container(resources=guaranteed("2"))])
        self.s = Pod("burstable", [Container(resources=burstable("100m"))], extra=WITH_PAUSE)
        # Two processes: systemd removes a scope that its last one has left.
        self.best_effort = Pod("besteffort", [Container(command=("sh", "-c", "sleep 1d & wait"))])
        self.pods = (self.g, self.s, self.best_effort)

    def begin(self) -> None:
        self.node.restart_kubelet(remove_checkpoint=True, **STATIC_KUBELET)
        self.node.run(*self.pods)
        self.node.wait_for("kubelet to move the shared pods", lambda: self.cpus() == SETTLED)
        self.before_installation = self.snapshot()

    def resume(self) -> None:
        """Where the last boot has left off."""
        self.step, self.kubelet_is_static = "reboot", False
        self.values = self._values_with({})

    def cpus(self) -> tuple[str, ...]:
        return tuple(self.node.container(pod).allowed_cpus() for pod in self.pods)

    def snapshot(self) -> dict[Path, tuple[str, ...]]:
        scopes = [each.innermost_cgroup() for pod in self.pods
                  for each in (self.node.container(pod), self.node.pause_container(pod))]
        cgroups = {cgroup for scope in scopes for cgroup in (scope, *scope.parents)}
        return {cgroup: cpu_settings(cgroup) for cgroup in cgroups
                if CGROUP_ROOT in cgroup.parents}

    def go_to(self, step: str) -> None:
        """Also undoes the flags that an earlier test of the step has set."""
        order = list(STEPS)
        assert order.index(step) >= order.index(self.step), (
            f"this test needs the step '{step}', and the node cannot go back from '{self.step}'")
        self.step = step
        if order.index(step) >= order.index("changeover") and self.kubelet_is_static:
            self.node.restart_kubelet(remove_checkpoint=True)
            self.kubelet_is_static = False
        if STEPS[step] and self.values != self._values_with({}):
            self.install()

    def _values_with(self, more: dict[str, object]) -> dict[str, object]:
        # With only one CPU reserved, both NUMA nodes have some to offer.
        own = {"settings": {"reservedSystemCPUs": "0"}} if STEPS[self.step] == "dra" else {}
        return {"step": STEPS[self.step], **own, **more}

    def begin_rollout(self, chart: str = CHART, **values: object) -> None:
        self.values = {}
        helm("upgrade", "--install", "--create-namespace", *NAMESPACE, "cpuwarden", chart,
             "--values=-", stdin=json.dumps(self._values_with(values)))

    def install(self, **values: object) -> None:
        """Or upgrade, to these values on top of the chart's own and the step's."""
        self.begin_rollout(CHART, **values)
        self.wait_for_rollout()
        self.values = self._values_with(values)

    def send_away(self, **values: object) -> None:
        """Stops the agent as a rollout does, and starts no other."""
        pod = self.pod
        self.begin_rollout(CHART, nodeSelector={"no": "node"}, **values)
        self.node.wait_for("the agent to go", lambda: not self.node.status(pod))

    def token(self) -> str:
        """The agent's own, for the API server."""
        root = Path(f"/proc/{self.node.container(self.pod, 'agent').pid}/root")
        return (root / "var/run/secrets/kubernetes.io/serviceaccount/token").read_text()

    def set_flags(self, *flags: str) -> None:
        self.install(extraArgs=flags)

    def wait_for_rollout(self) -> None:
        kubectl(*NAMESPACE, "rollout", "status", "daemonset", "--timeout=240s")

    @property
    def pod(self) -> Pod:
        [pod] = self.node.find_pods("cpuwarden")
        return pod

    def log(self) -> str:
        return "".join(self.node.log(pod, name, stream) for pod in self.node.find_pods("cpuwarden")
                       for name in ("agent", "uninstall") for stream in ("stdout", "stderr"))

    def cli(self, *arguments: str) -> subprocess.CompletedProcess[str]:
        return subprocess.run([BUILD / "cpuwarden", *arguments], capture_output=True, text=True)

    def exec(self, *arguments: str) -> str:
        """The output of a command in the agent's own container, as from `kubectl exec`."""
        return self.node.container(self.pod, "agent").exec("cpuwarden", *arguments)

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

    def wait_for_log(self, text: str, offset: int) -> None:
        self.node.wait_for(f"'{text}' in the log", lambda: text in self.log()[offset:], 90)

    def wait_for_cpus(self, *cpus: str) -> None:
        self.node.wait_for(f"CPUs {cpus}", lambda: self.cpus() == cpus, 90)

    def reasons(self, pod: Pod) -> dict[str, str]:
        """The type of each of our Events, by its reason."""
        return {each["reason"]: each["type"] for each in self.node.events(pod) if is_ours(each)}

    def warnings(self) -> set[tuple[str, str]]:
        """The name and the message of each of our Warnings, on pods and on the node."""
        return {(each["involvedObject"]["name"], each["message"])
                for each in self.node.api.get("/api/v1/events?fieldSelector=type=Warning")["items"]
                if is_ours(each)}

    def conditions(self, pod: Pod) -> dict[str, tuple[bool | None, str]]:
        """Of its container "main", which runs or waits."""
        status = self.status()
        return {condition["type"]: (condition["status"], condition["message"])
                for each in status["waiting"] + status["containers"]
                if (each["pod_uid"], each["name"]) == (pod.uid, "main")
                for condition in each["conditions"]}

    def put_gate_in_force(self) -> None:
        if not self.metric("gate_in_force"):
            self.node.wait_for("the gate's program", GATE.exists)
            self.node.restart_runtime()
            self.wait_for_metric("gate_in_force", 1)

    def wait_for_event(self, pod: Pod, text: str) -> None:
        """Until `kubectl describe` shows it."""
        self.node.wait_for(f"an Event with '{text}'", lambda: any(
            text in f"{each['reason']} {each['message']}" for each in self.node.events(pod)), 120)
        assert text in kubectl("describe", "pod", "--namespace", pod.namespace, pod.name)


# Of the Guaranteed, the Burstable and the BestEffort pod.
SETTLED = ("2-3", "4-7", "4-7")
