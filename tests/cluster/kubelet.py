"""The node's kubelet and its configuration."""

import json
import os
import urllib.request
from collections.abc import Mapping
from pathlib import Path

from daemon import Daemon, write_file

NODE_NAME = "guest"
NODE_ADDRESS = "10.0.2.15"
KUBELET_DIR = Path("/var/lib/kubelet")
KUBELET_CONFIG = KUBELET_DIR / "config.yaml"
CHECKPOINT = KUBELET_DIR / "cpu_manager_state"
KUBECONFIG = Path("/etc/kubernetes/kubelet.conf")
AUTHORITY = Path("/etc/kubernetes/ca.crt")
HEALTH_URL = "http://127.0.0.1:10248/healthz"

DEFAULTS: dict[str, object] = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1",
    "kind": "KubeletConfiguration",
    "cpuManagerPolicy": "none",
    "reservedSystemCPUs": "0-1",
    "featureGates": {"DRAConsumableCapacity": True},
    # Only the API server has a certificate from this authority.
    "port": int(os.environ.get("CPUWARDEN_KUBELET_PORT", "10250")),
    "authentication": {"x509": {"clientCAFile": str(AUTHORITY)}, "webhook": {"enabled": False}},
    "authorization": {"mode": "AlwaysAllow"},
    # Work that the tests do not need is expensive under emulation.
    "localStorageCapacityIsolation": False,
    "makeIPTablesUtilChains": False,
}


class Kubelet(Daemon):
    def __init__(self, kubeconfig: Mapping[str, object], authority: str) -> None:
        write_file(AUTHORITY, authority)
        write_file(KUBECONFIG, json.dumps(kubeconfig))
        super().__init__("kubelet", f"--config={KUBELET_CONFIG}", f"--kubeconfig={KUBECONFIG}",
                         f"--node-ip={NODE_ADDRESS}", "--housekeeping-interval=5m")

    def configure(self, settings: Mapping[str, object]) -> None:
        write_file(KUBELET_CONFIG, json.dumps({**DEFAULTS, **settings}, indent=2))

    def is_ready(self) -> bool:
        try:
            urllib.request.urlopen(HEALTH_URL, timeout=60).close()
        except OSError:
            return False
        # The port opens before the container manager has made the pod tree and the checkpoint.
        return CHECKPOINT.exists()
