"""What the tests need of the node's container runtime, whichever it is."""

import json
import os
import socket
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from daemon import Daemon, write_file

OCI_RUNTIME = os.environ.get("CPUWARDEN_RUNTIME", "runc")
# It is set if the node has CRI-O in place of containerd.
CRIO_PROGRAMS = os.environ.get("CPUWARDEN_CRIO")
NRI_SOCKET = Path("/run/nri/nri.sock")


@dataclass(frozen=True)
class Instance:
    name: str | None  # A sandbox has none.
    id: str
    pid: int | None  # CRI-O gives most sandboxes a cgroup and no process.
    cgroup_name: str
    bundle: Path


def accepts_connections(path: Path) -> bool:
    with socket.socket(socket.AF_UNIX) as client:
        return client.connect_ex(str(path)) == 0


def read_spec(bundle: Path) -> Any:
    return json.loads((bundle / "config.json").read_text())


class Runtime(Daemon, ABC):
    socket: Path
    # Where it has runc or crun keep their state.
    oci_root: Path
    nri = True
    systemd = True

    def start(self) -> None:
        self.configure()
        # Pods use the host's network, but kubelet wants to hear that CNI is configured.
        network = {"cniVersion": "1.0.0", "name": "lo", "plugins": [{"type": "loopback"}]}
        write_file(Path("/etc/cni/net.d/lo.conflist"), json.dumps(network))
        NRI_SOCKET.unlink(missing_ok=True)
        super().start()

    def is_ready(self) -> bool:
        return accepts_connections(self.socket) and (not self.nri or NRI_SOCKET.exists())

    @abstractmethod
    def configure(self) -> None: ...

    @abstractmethod
    def import_image(self, archive: Path) -> None: ...

    @abstractmethod
    def instances(self, pod_uid: str) -> Iterator[Instance]:
        """Those of a pod's containers and sandboxes that have not ended."""
