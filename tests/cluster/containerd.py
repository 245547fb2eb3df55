"""containerd, in either of the guest's two versions."""

import json
import os
import subprocess
from collections.abc import Iterator
from pathlib import Path

from daemon import GO_SETTINGS, write_file
from runtime import OCI_RUNTIME, Instance, Runtime, read_spec

BUNDLES = Path("/run/containerd/io.containerd.runtime.v2.task/k8s.io")


class Containerd(Runtime):
    socket = Path("/run/containerd/containerd.sock")
    oci_root = Path("/run/containerd/runc/k8s.io")

    def __init__(self, version: str) -> None:
        self._programs = Path(f"/usr/local/lib/containerd-{version}")
        # It finds its shim on PATH.
        super().__init__(str(self._programs / "containerd"),
                         PATH=f"{self._programs}:{os.environ['PATH']}")

    def configure(self) -> None:
        config = Path(__file__).with_name("containerd.toml").read_text()
        config = config.replace("@SYSTEMD@", json.dumps(self.systemd))
        config = config.replace("@RUNTIME@", json.dumps(OCI_RUNTIME))
        config = config.replace("@NO_NRI@", json.dumps(not self.nri))
        write_file(Path("/etc/containerd/config.toml"), config)

    def import_image(self, archive: Path) -> None:
        # Without --local, version 2 streams the archive through its transfer service.
        subprocess.run(
            [self._programs / "ctr", "--namespace=k8s.io", "images", "import", "--local", archive],
            check=True, stdout=subprocess.DEVNULL, env=os.environ | GO_SETTINGS, timeout=300)

    def instances(self, pod_uid: str) -> Iterator[Instance]:
        for bundle in BUNDLES.glob("[!.]*"):
            try:
                notes = read_spec(bundle)["annotations"]
                pid = int((bundle / "init.pid").read_text())
            except (OSError, ValueError):
                continue  # It is being made or removed.
            if notes["io.kubernetes.cri.sandbox-uid"] == pod_uid and Path(f"/proc/{pid}").exists():
                cgroup = f"cri-containerd-{bundle.name}.scope" if self.systemd else bundle.name
                yield Instance(notes.get("io.kubernetes.cri.container-name"), bundle.name, pid,
                               cgroup, bundle)
