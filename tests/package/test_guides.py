"""The guides for a host, followed from the installation of the package to its removal."""
import subprocess
from pathlib import Path

from guides import commands
from machine import BUILD, allowed

# The guest has neither sudo nor apt.
STAND_INS = """
sudo() { "$@"; }
apt() { dpkg "--$1" "${@:2}"; }
"""


def follow(steps, directory):
    for command in steps:
        done = subprocess.run(["bash", "-e", "-o", "pipefail", "-c", STAND_INS + command.text],
                              cwd=directory, stdin=subprocess.DEVNULL, capture_output=True,
                              text=True, timeout=300)
        print(f"$ {command.text}\n{done.stdout}{done.stderr}")
        assert done.returncode == 0, f"$ {command.text}\n{done.stdout}{done.stderr}"
        command.check(done.stdout)


def redis_cpus():
    return allowed(int(subprocess.check_output(
        ["systemctl", "show", "--value", "--property=MainPID", "redis-server"])))


def test_a_reader_of_the_guides_pins_a_service_and_gets_the_machine_back(tmp_path):
    (tmp_path / "build").mkdir()
    (tmp_path / "build/cpuwarden_1_all.deb").symlink_to(BUILD / "package/cpuwarden.deb")
    host = commands("host.md")
    undoing = next(index for index, each in enumerate(host) if " unpin " in each.text)
    subprocess.run(["systemctl", "start", "redis-server"], check=True)
    try:
        # The other two guides go on from the pinned service.
        follow([*host[:undoing], *commands("isolation.md"), *commands("diagnosis.md")], tmp_path)
        assert redis_cpus() == "2-3"
        follow(host[undoing:], tmp_path)
        assert redis_cpus() == allowed(1) == "0-7"
        assert not Path("/usr/bin/cpuwarden").exists()
    finally:
        subprocess.run(["dpkg", "--purge", "cpuwarden"])
        subprocess.run(["rm", "-rf", "/etc/cpuwarden"])
        subprocess.run(["systemctl", "stop", "redis-server"])
        # Other tests look for warnings in the journal.
        subprocess.run(["journalctl", "--rotate", "--vacuum-size=1"])
