"""The image for both architectures, as an arm64 node would unpack it."""
import json
import subprocess
import tarfile

from machine import BUILD


def test_its_programs_run(tmp_path):
    with tarfile.open(BUILD / "cpuwarden-multiarch.tar") as archive:
        def blob(descriptor):
            member = archive.getmember("blobs/" + descriptor["digest"].replace(":", "/"))
            assert member.size == descriptor["size"]
            return archive.extractfile(member)

        [index] = json.load(archive.extractfile("index.json"))["manifests"]
        manifests = {each["platform"]["architecture"]: json.load(blob(each))
                     for each in json.load(blob(index))["manifests"]}
        assert list(manifests) == ["amd64", "arm64"]
        assert json.load(blob(manifests["arm64"]["config"]))["architecture"] == "arm64"
        with tarfile.open(fileobj=blob(*manifests["arm64"]["layers"])) as layer:
            layer.extractall(tmp_path)
    for program in ("/usr/bin/cpuwarden", "/usr/sbin/bpftool", "/usr/bin/sleep"):
        assert subprocess.run(["chroot", tmp_path, program, "--version"]).returncode == 0
