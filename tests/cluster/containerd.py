"""The node's container runtime, in either of the guest's two versions."""

import json
import os
import socket
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from daemon import GO_SETTINGS, Daemon, write_file

VERSIONS = ("1.7", "2")
RUNTIME = os.environ.get("CPUWARDEN_RUNTIME", "runc")
SOCKET = Path("/run/containerd/containerd.sock")
NRI_SOCKET = Path("/run/nri/nri.sock")
BUNDLES = Path("/run/containerd/io.containerd.runtime.v2.task/k8s.io")


def accepts_connections(path: Path) -> bool:
    with socket.socket(socket.AF_UNIX) as client:
        return client.connect_ex(str(path)) == 0


class Containerd(Daemon):
    def __init__(self, version: str, *, nri: bool, systemd: bool) -> None:
        assert version in VERSIONS, f"the guest has containerd {VERSIONS}, not {version!r}"
        self.version = version
        self.nri = nri
        self._systemd = systemd
        self._programs = Path(f"/usr/local/lib/containerd-{version}")
        # It finds its shim on PATH.
        super().__init__(str(self._programs / "containerd"),
                         PATH=f"{self._programs}:{os.environ['PATH']}")

    def start(self) -> None:
        config = Path(__file__).with_name("containerd.toml").read_text()
        config = config.replace("@SYSTEMD@", json.dumps(self._systemd))
        config = config.replace("@RUNTIME@", json.dumps(RUNTIME))
        config = config.replace("@NO_NRI@", json.dumps(not self.nri))
        write_file(Path("/etc/containerd/config.toml"), config)
        # Pods use the host's network, but kubelet wants to hear that CNI is configured.
        network = {"cniVersion": "1.0.0", "name": "lo", "plugins": [{"type": "loopback"}]}
        write_file(Path("/etc/cni/net.d/lo.conflist"), json.dumps(network))
        NRI_SOCKET.unlink(missing_ok=True)
        super().start()

    def is_ready(self) -> bool:
        return accepts_connections(SOCKET) and (not self.nri or NRI_SOCKET.exists())

    def import_image(self, archive: Path) -> None:
        # Without --local, version 2 streams the archive through its transfer service.
        subprocess.run(
            [self._programs / "ctr", "--namespace=k8s.io", "images", "import", "--local", archive],
            check=True, stdout=subprocess.DEVNULL, env=os.environ | GO_SETTINGS, timeout=300)

    def shims(self) -> Iterator[int]:
        for process in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                if (process / "exe").readlink().name == "containerd-shim-runc-v2":
                    yield int(process.name)

    def live_containers(self, pod_uid: str) -> Iterator[tuple[str | None, str, int]]:
        """The name, ID and process of each. A sandbox has no name."""
        for bundle in BUNDLES.glob("[!.]*"):
            try:
                notes = json.loads((bundle / "config.json").read_text())["annotations"]
                pid = int((bundle / "init.pid").read_text())
            except (OSError, ValueError):
                continue  # It is being made or removed.
            if notes["io.kubernetes.cri.sandbox-uid"] == pod_uid and Path(f"/proc/{pid}").exists():
                yield notes.get("io.kubernetes.cri.container-name"), bundle.name, pid
