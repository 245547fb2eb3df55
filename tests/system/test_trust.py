"""Nothing that an ordinary user can name or lock steers the agent, or keeps it down."""
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
from agent import NO_SWEEP, STRICT
from machine import CPUWARDEN, read, wait_for
from pod_tree import write_kubelet_checkpoint

pytestmark = pytest.mark.once
FLAGS = (*STRICT, *NO_SWEEP)
NOBODY = 65534
AS_NOBODY = ("setpriv", "--reuid", str(NOBODY), "--regid", str(NOBODY), "--clear-groups")


@contextmanager
def running(*command):
    """The command prints a line once it is ready."""
    with subprocess.Popen(command, stdout=subprocess.PIPE, cwd="/") as process:
        try:
            assert process.stdout.readline(), f"{command} did not start"
            yield process
        finally:
            process.kill()


def python(script, program=sys.executable):
    return program, "-ISc", f"import os, signal\n{script}\nprint(flush=True); signal.pause()"


@pytest.fixture
def setuid_kubelet(own_agent):
    """A link named kubelet to a setuid-root Python, which stands in for su or sudo."""
    place = own_agent.home / "bin"
    place.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "suid,exec,mode=755", "none", place], check=True)
    Path(shutil.copy(sys.executable, place / "python")).chmod(0o4755)
    (place / "kubelet").symlink_to("python")
    yield place / "kubelet"
    subprocess.run(["umount", place], check=True)


def test_only_a_process_that_root_started_is_taken_for_kubelet(setuid_kubelet):
    rows = {
        "root's": ((), "", True),
        "setuid": (AS_NOBODY, "assert os.getresuid()[:2] == (65534, 0)", False),
        "setuid(0)": (AS_NOBODY, "os.setuid(0)", False),
        "root no more": ((), "os.setresuid(65534, 0, 0)", False),
        "user namespace": (("unshare", "--map-root-user"), "assert os.getuid() == 0", False),
        "container": (("unshare", "--pid", "--kill-child"), "", False),
    }
    for name, (wrapper, script, is_kubelet) in rows.items():
        with running(*wrapper, *python(script, setuid_kubelet)):
            report = subprocess.run([CPUWARDEN, "check"], capture_output=True, text=True).stdout
        assert ("there is none" not in report) == is_kubelet, name


def test_file_in_a_users_home_is_not_taken_for_kubelets(own_agent):
    def is_taken():
        return "reserved '6-7'" in own_agent.cli("check").stdout

    home = Path("/home/kubernetes")
    home.mkdir(parents=True)
    try:
        write_kubelet_checkpoint(own_agent, "none")
        (home / "kubelet-config.yaml").write_text("reservedSystemCPUs: 6-7\n")
        assert is_taken()
        shutil.chown(home, NOBODY)
        assert not is_taken()
    finally:
        shutil.rmtree(home)
