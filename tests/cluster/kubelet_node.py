"""A Kubernetes node that joins the control plane of `tools/cluster`, and the pods on it.

It takes over the machine, so it runs only in that tool's guest.
"""

import json
import os
import re
import time
import urllib.parse
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from control_plane import ApiServer, kubectl
from kubelet import CHECKPOINT, DEFAULTS, NODE_NAME, Kubelet
from pods import CGROUP_ROOT, Pod, RunningContainer, hierarchy
from runtime import Runtime

T = TypeVar("T")

BUSYBOX_ARCHIVE = Path("/usr/local/share/busybox.tar")
POD_LOGS = Path("/var/log/pods")
HAS_REBOOTED = os.environ.get("GUEST_BOOT", "1") != "1"

# Sized for eight emulated CPUs on two busy real ones.
DEADLINE_SECONDS = 300.0


def _unreserved_cpus(reserved: str) -> int:
    ranges = [part.split("-") for part in reserved.split(",") if part]
    return os.sysconf("SC_NPROCESSORS_ONLN") - sum(
        int(ends[-1]) - int(ends[0]) + 1 for ends in ranges)


class KubeletNode:
    def __init__(self, runtime: Runtime) -> None:
        self.cgroup_driver = "systemd" if hierarchy("cpuset") == CGROUP_ROOT else "cgroupfs"
        self.api = ApiServer()
        self.runtime = runtime
        self.kubelet = Kubelet(self.api.node_kubeconfig(), self.api.authority)
        self.pods: list[Pod] = []

    def start(self) -> None:
        self.restart_runtime()
        if not HAS_REBOOTED:
            self.runtime.import_image(BUSYBOX_ARCHIVE)
        self.restart_kubelet()

    def stop(self) -> None:
        self.kubelet.stop()
        self.runtime.stop()

    def restart_kubelet(self, *, remove_checkpoint: bool = False, **settings: object) -> None:
        """Run kubelet with these KubeletConfiguration keys on top of the defaults.

        Kubelet refuses a checkpoint of another CPU manager policy: remove it to switch.
        """
        self.kubelet.stop()
        offered_before = self._allocatable_cpus()
        if remove_checkpoint:
            CHECKPOINT.unlink(missing_ok=True)
        self.kubelet.configure({"cgroupDriver": self.cgroup_driver,
                                "containerRuntimeEndpoint": f"unix://{self.runtime.socket}",
                                **settings})
        self.kubelet.start()
        self.wait_for("kubelet", self.kubelet.is_ready)
        to_offer = _unreserved_cpus(str((DEFAULTS | settings)["reservedSystemCPUs"]))
        self.wait_for(f"the node to offer {to_offer} CPUs",
                      lambda: self._allocatable_cpus() == str(to_offer))
        if offered_before not in (None, str(to_offer)):
            self._wait_for_kubelets_cache()
        self.wait_for("the node to take pods", self._is_schedulable)

    def restart_runtime(self, *, nri: bool = True, successor: Runtime | None = None) -> None:
        """Containers keep running."""
        self.runtime.stop()
        self.runtime = successor or self.runtime
        self.runtime.nri, self.runtime.systemd = nri, self.cgroup_driver == "systemd"
        self.runtime.start()
        self.wait_for(self.runtime.name, self.runtime.is_ready)

    def reboot_after_the_tests(self) -> None:
        """The pods stay, and are not shut down first."""
        self.pods = []
        Path("/run/reboot-required").touch()

    def create(self, *pods: Pod) -> None:
        """Create pods, and their namespaces if need be, without waiting for them."""
        for pod in pods:
            namespace = f"/api/v1/namespaces/{pod.namespace}"
            self.api.create("/api/v1/namespaces", {"metadata": {"name": pod.namespace}})
            self.wait_for(f"the service account of {pod.namespace}",
                          lambda: bool(self.api.get(f"{namespace}/serviceaccounts/default")))
            created = self.api.create(f"{namespace}/pods", pod.manifest())
            assert created, f"pod {pod.name} exists already"
            pod.uid = created["metadata"]["uid"]
            self.pods.append(pod)

    def wait_running(self, *pods: Pod) -> None:
        """Wait until kubelet says that all app containers of these pods run."""
        for pod in pods:
            try:
                self.wait_for(f"pod {pod.name} to run", lambda: self._is_running(pod))
            except AssertionError as error:
                error.add_note(f"--- status of {pod.name}\n{self.status(pod)}")
                raise

    def run(self, *pods: Pod) -> None:
        self.create(*pods)
        self.wait_running(*pods)

    def resize(self, pod: Pod, cpu: str) -> None:
        amounts = {"requests": {"cpu": cpu}, "limits": {"cpu": cpu}}
        patch = {"spec": {"containers": [{"name": "main", "resources": amounts}]}}
        kubectl("patch", "pod", pod.name, "--subresource=resize", "-p", json.dumps(patch))

    def delete(self, *pods: Pod) -> None:
        """Delete pods and wait until both their objects and their cgroups are gone."""
        for pod in pods:
            self.api.delete(pod.path)
        self.pods = [pod for pod in self.pods if pod not in pods]
        for pod in pods:
            self.wait_for(f"pod {pod.name} to go",
                          lambda: not self.status(pod) and not self.pod_cgroup(pod))

    def find_pods(self, namespace: str, selector: str = "") -> list[Pod]:
        """Handles for pods that others made, such as a DaemonSet's, unless they are going."""
        query = urllib.parse.urlencode({"labelSelector": selector})
        items = self.api.get(f"/api/v1/namespaces/{namespace}/pods?{query}")["items"]
        return [Pod(meta["name"], (), namespace=namespace, uid=meta["uid"])
                for meta in (item["metadata"] for item in items) if "deletionTimestamp" not in meta]

    def status(self, pod: Pod) -> dict[str, Any]:
        """The pod's PodStatus; empty once the pod is gone."""
        found = self.api.get(pod.path)
        return dict(found["status"]) if found and found["metadata"]["uid"] == pod.uid else {}

    def events(self, pod: Pod) -> list[dict[str, Any]]:
        query = urllib.parse.urlencode({"fieldSelector": f"involvedObject.uid={pod.uid}"})
        return list(self.api.get(f"/api/v1/namespaces/{pod.namespace}/events?{query}")["items"])

    def log(self, pod: Pod, name: str = "main", stream: str = "stdout") -> str:
        """What the container's latest instance has written so far."""
        files = POD_LOGS.glob(f"{pod.namespace}_{pod.name}_{pod.uid}/{name}/*.log")
        latest = max(files, key=lambda file: int(file.stem), default=None)
        # A record is "TIME STREAM F|P TEXT", where P marks a line that goes on.
        records = latest.read_text(errors="replace").split("\n")[:-1] if latest else []
        return "".join(text + ("\n" if tag == "F" else "")
                       for _, origin, tag, text in (record.split(" ", 3) for record in records)
                       if origin == stream)

    def seen_by(self, pod: Pod) -> dict[str, str]:
        """What a witness found: each process's CPUs by its ID, and its own as "self"."""
        self.wait_for("its output", lambda: "end" in self.log(pod))
        return dict(re.findall(r"/proc/(\w+)/status:\S+\s+(\S+)", self.log(pod)))

    def taints(self) -> list[str]:
        return [each["key"] for each in self._node_object()["spec"].get("taints", [])]

    def container(self, pod: Pod, name: str = "main") -> RunningContainer:
        """Wait for a live instance of a container, init containers included."""
        return self.wait_for(f"container {name} of {pod.name}", lambda: self._find(pod, name))

    def pause_container(self, pod: Pod) -> RunningContainer:
        return self.wait_for(f"the sandbox of {pod.name}", lambda: self._find(pod, None))

    def pause_cpus(self, *pods: Pod) -> set[str]:
        return {each.allowed_cpus() for each in map(self.pause_container, pods) if each.pid}

    def pod_cgroup(self, pod: Pod, controller: str = "cpuset") -> Path | None:
        assert pod.uid, f"pod {pod.name} was never created"
        # The systemd driver writes the UID's dashes as underscores.
        name = f"*pod{pod.uid.replace('-', '?')}*"
        root = hierarchy(controller)
        found = [*root.glob(f"kubepods*/{name}"), *root.glob(f"kubepods*/*/{name}")]
        return found[0] if found else None

    def wait_for(self, what: str, probe: Callable[[], T | None],
                 seconds: float = DEADLINE_SECONDS) -> T:
        """Return the probe's first true result, or fail with the daemons' logs."""
        daemons = (self.kubelet, self.runtime)
        deadline = time.monotonic() + seconds
        while not (result := probe()):
            crashed = [daemon.name for daemon in daemons if daemon.crashed()]
            if crashed or time.monotonic() > deadline:
                cause = f"{crashed[0]} exited" if crashed else f"{seconds:g} s passed"
                logs = "\n".join(daemon.log_tail() for daemon in daemons)
                raise AssertionError(f"{cause} while waiting for {what}\n{logs}")
            # Polling faster would take the host's cores from what is awaited.
            time.sleep(0.5)
        return result

    def _node_object(self) -> Any:
        return self.api.get(f"/api/v1/nodes/{NODE_NAME}")

    def _allocatable_cpus(self) -> str | None:
        found = self._node_object()
        return str(found["status"]["allocatable"]["cpu"]) if found else None

    def _wait_for_kubelets_cache(self) -> None:
        """Kubelet admits pods by its cached copy of the node, which lags behind the scheduler's.

        It puts this label back when the copy lacks it, which shows that the copy has caught up.
        """
        label = "kubernetes.io/arch"
        kubectl("label", "node", NODE_NAME, f"{label}-")
        self.wait_for("kubelet to see its own update of the node",
                      lambda: label in self._node_object()["metadata"]["labels"])

    def _is_schedulable(self) -> bool:
        # A node is born with the taint not-ready.
        found = self._node_object()
        return bool(found) and not found["spec"].get("taints")

    def _is_running(self, pod: Pod) -> bool:
        status = self.status(pod)
        assert status.get("phase") != "Failed", f"pod {pod.name} failed"
        states = [each["state"] for each in status.get("containerStatuses", [])]
        return bool(states) and all("running" in state for state in states)

    def _find(self, pod: Pod, name: str | None) -> RunningContainer | None:
        pod_cgroup = self.pod_cgroup(pod)
        if not pod_cgroup:
            return None
        for each in self.runtime.instances(pod.uid):
            if each.name == name:
                path = pod_cgroup.relative_to(hierarchy("cpuset")) / each.cgroup_name
                return RunningContainer(each.id, each.pid, path, each.bundle, self.runtime.oci_root)
        return None
