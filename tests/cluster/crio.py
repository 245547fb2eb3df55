"""The CRI-O that `tools/cluster --cri-o` was given, with Debian's conmon."""

import json
import os
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

from daemon import GO_SETTINGS, write_file
from runtime import OCI_RUNTIME, Instance, Runtime, read_spec

CONTAINERS = Path("/run/containers/storage/overlay-containers")


class CriO(Runtime):
    socket = Path("/run/crio/crio.sock")
    oci_root = Path("/run/oci")

    def __init__(self, programs: str) -> None:
        # It finds pinns on PATH.
        super().__init__(f"{programs}/crio", PATH=f"{programs}:{os.environ['PATH']}")

    def configure(self) -> None:
        config = Path(__file__).with_name("crio.toml").read_text()
        config = config.replace("@DRIVER@", json.dumps("systemd" if self.systemd else "cgroupfs"))
        config = config.replace("@RUNTIME@", json.dumps(shutil.which(OCI_RUNTIME)))
        config = config.replace("@ROOT@", json.dumps(str(self.oci_root)))
        config = config.replace("@NRI@", json.dumps(self.nri))
        write_file(Path("/etc/crio/crio.conf"), config)
        # Podman puts an image that names no registry there.
        write_file(Path("/etc/containers/registries.conf"),
                   'unqualified-search-registries = ["localhost"]')

    def import_image(self, archive: Path) -> None:
        """CRI-O only pulls, but it shares its store with Podman."""
        subprocess.run(["podman", "--storage-driver=overlay", "load", "--input", archive],
                       check=True, capture_output=True, env=os.environ | GO_SETTINGS, timeout=300)

    def instances(self, pod_uid: str) -> Iterator[Instance]:
        for bundle in CONTAINERS.glob("*/userdata"):
            try:
                notes = read_spec(bundle)["annotations"]
                is_empty = notes.get("io.kubernetes.cri-o.Spoofed") == "true"
                pid = None if is_empty else int((bundle / "pidfile").read_text())
            except (OSError, ValueError):
                continue  # It is being made or removed.
            if notes["io.kubernetes.pod.uid"] != pod_uid or not Path(f"/proc/{pid or 1}").exists():
                continue
            name, identity = notes["io.kubernetes.container.name"], bundle.parent.name
            suffix = ".scope" if self.systemd and pid else ""
            yield Instance(None if name == "POD" else name, identity, pid,
                           f"crio-{identity}{suffix}", bundle)
