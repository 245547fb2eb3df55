"""A Kubernetes node with no control plane: containerd, kubelet and static pods.

It takes over the machine, so it runs only in the guest of `tools/vm --cluster`.
"""

import json
import subprocess
import time
import urllib.request
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from daemon import Daemon
from pods import CGROUP_ROOT, Pod, RunningContainer, hierarchy

T = TypeVar("T")

IMAGE_ARCHIVE = Path("/usr/local/share/busybox.tar")
KUBELET_DIR = Path("/var/lib/kubelet")
KUBELET_CONFIG = KUBELET_DIR / "config.yaml"
CHECKPOINT = KUBELET_DIR / "cpu_manager_state"
MANIFESTS = Path("/etc/kubernetes/manifests")
CONTAINERD_SOCKET = Path("/run/containerd/containerd.sock")
BUNDLES = Path("/run/containerd/io.containerd.runtime.v2.task/k8s.io")
READ_ONLY_PORT = 10255

# Sized for eight emulated CPUs on two busy real ones.
DEADLINE_SECONDS = 300.0


def write_file(path: Path, text: str) -> None:
    """Replace a file at once. Kubelet skips dot files, so it never reads half a manifest."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}")
    draft.write_text(text)
    draft.rename(path)


class KubeletNode:
    def __init__(self) -> None:
        self.cgroup_driver = "systemd" if hierarchy("cpuset") == CGROUP_ROOT else "cgroupfs"
        self.containerd = Daemon("containerd")
        self.kubelet = Daemon(
            "kubelet", f"--config={KUBELET_CONFIG}", "--housekeeping-interval=5m")
        self.pods: list[Pod] = []

    def start(self) -> None:
        self._configure_containerd()
        self.containerd.start()
        self.wait_for("containerd", CONTAINERD_SOCKET.exists)
        subprocess.run(["ctr", "--namespace=k8s.io", "images", "import", IMAGE_ARCHIVE],
                       check=True, stdout=subprocess.DEVNULL, timeout=DEADLINE_SECONDS)
        self.restart_kubelet()

    def stop(self) -> None:
        self.kubelet.stop()
        self.containerd.stop()

    def restart_kubelet(self, *, remove_checkpoint: bool = False, **settings: object) -> None:
        """Run kubelet with these KubeletConfiguration keys on top of the defaults.

        Kubelet refuses a checkpoint of another CPU manager policy: remove it to switch.
        """
        self.kubelet.stop()
        if remove_checkpoint:
            CHECKPOINT.unlink(missing_ok=True)
        MANIFESTS.mkdir(parents=True, exist_ok=True)
        write_file(KUBELET_CONFIG, json.dumps(self._kubelet_defaults() | settings, indent=2))
        self.kubelet.start()
        self.wait_for("kubelet", self._kubelet_is_ready)

    def create(self, *pods: Pod) -> None:
        """Hand pods to kubelet without waiting for them."""
        for pod in pods:
            write_file(MANIFESTS / f"{pod.name}.json", json.dumps(pod.manifest()))
            self.pods.append(pod)

    def wait_running(self, *pods: Pod) -> None:
        """Wait until kubelet says that all app containers of these pods run."""
        for pod in pods:
            self.wait_for(f"pod {pod.name} to run", lambda: self._is_running(pod))

    def run(self, *pods: Pod) -> None:
        self.create(*pods)
        self.wait_running(*pods)

    def delete(self, *pods: Pod) -> None:
        """Delete pods and wait until their cgroups are gone."""
        for pod in pods:
            (MANIFESTS / f"{pod.name}.json").unlink()
            self.pods.remove(pod)
        for pod in pods:
            self.wait_for(f"pod {pod.name} to go", lambda: not self.pod_cgroup(pod))

    def container(self, pod: Pod, name: str = "main") -> RunningContainer:
        """Wait for a live instance of a container, init containers included."""
        return self.wait_for(f"container {name} of {pod.name}", lambda: self._find(pod, name))

    def pause_container(self, pod: Pod) -> RunningContainer:
        return self.wait_for(f"the sandbox of {pod.name}", lambda: self._find(pod, None))

    def pod_cgroup(self, pod: Pod, controller: str = "cpuset") -> Path | None:
        # The systemd driver writes the UID's dashes as underscores.
        name = f"*pod{pod.uid.replace('-', '?')}*"
        root = hierarchy(controller)
        found = [*root.glob(f"kubepods*/{name}"), *root.glob(f"kubepods*/*/{name}")]
        return found[0] if found else None

    def status(self, pod: Pod) -> dict[str, Any]:
        """The pod's PodStatus; empty until kubelet has seen the pod."""
        for item in self._get("pods")["items"] or []:
            if item["metadata"]["uid"] == pod.uid:
                return dict(item["status"])
        return {}

    def wait_for(self, what: str, probe: Callable[[], T | None],
                 seconds: float = DEADLINE_SECONDS) -> T:
        """Return the probe's first true result, or fail with the daemons' logs."""
        daemons = (self.kubelet, self.containerd)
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

    def _configure_containerd(self) -> None:
        template = Path(__file__).with_name("containerd.toml").read_text()
        systemd = json.dumps(self.cgroup_driver == "systemd")
        write_file(Path("/etc/containerd/config.toml"), template.replace("@SYSTEMD@", systemd))
        # Pods use the host's network, but kubelet wants to hear that CNI is configured.
        network = {"cniVersion": "1.0.0", "name": "lo", "plugins": [{"type": "loopback"}]}
        write_file(Path("/etc/cni/net.d/lo.conflist"), json.dumps(network))

    def _kubelet_defaults(self) -> dict[str, object]:
        return {
            "apiVersion": "kubelet.config.k8s.io/v1beta1",
            "kind": "KubeletConfiguration",
            "cpuManagerPolicy": "none",
            "reservedSystemCPUs": "0-1",
            "cgroupDriver": self.cgroup_driver,
            "containerRuntimeEndpoint": f"unix://{CONTAINERD_SOCKET}",
            "staticPodPath": str(MANIFESTS),
            # With no API server to ask, pod status comes from the read-only port.
            "address": "127.0.0.1",
            "readOnlyPort": READ_ONLY_PORT,
            "enableServer": False,
            "authentication": {"webhook": {"enabled": False}},
            "authorization": {"mode": "AlwaysAllow"},
            # Work that the tests do not need is expensive under emulation.
            "localStorageCapacityIsolation": False,
            "makeIPTablesUtilChains": False,
        }

    def _get(self, endpoint: str) -> Any:
        url = f"http://127.0.0.1:{READ_ONLY_PORT}/{endpoint}"
        with urllib.request.urlopen(url, timeout=DEADLINE_SECONDS) as response:
            return json.load(response)

    def _kubelet_is_ready(self) -> bool:
        try:
            self._get("pods")
        except OSError:
            return False
        # The port opens before the container manager has made the pod tree and the checkpoint.
        return CHECKPOINT.exists()

    def _is_running(self, pod: Pod) -> bool:
        status = self.status(pod)
        assert status.get("phase") != "Failed", f"pod {pod.name} failed: {status}"
        states = [each["state"] for each in status.get("containerStatuses", [])]
        return bool(states) and all("running" in state for state in states)

    def _find(self, pod: Pod, name: str | None) -> RunningContainer | None:
        """Look through the runtime's bundles, in which a sandbox has no container name."""
        pod_cgroup = self.pod_cgroup(pod)
        for bundle in BUNDLES.glob("[!.]*") if pod_cgroup else ():
            try:
                notes = json.loads((bundle / "config.json").read_text())["annotations"]
                pid = int((bundle / "init.pid").read_text())
            except (OSError, ValueError):
                continue  # It is being made or removed.
            if (notes["io.kubernetes.cri.sandbox-uid"] == pod.uid
                    and notes.get("io.kubernetes.cri.container-name") == name
                    and Path(f"/proc/{pid}").exists()):
                assert pod_cgroup
                systemd = self.cgroup_driver == "systemd"
                leaf = f"cri-containerd-{bundle.name}.scope" if systemd else bundle.name
                path = pod_cgroup.relative_to(hierarchy("cpuset")) / leaf
                return RunningContainer(bundle.name, pid, path)
        return None
