"""Nothing that an ordinary user can name or lock steers the agent, or keeps it down."""
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
from agent import NO_SWEEP, STRICT, Agent
from machine import CPUWARDEN, make_cgroup, wait_for
from pod_tree import write_kubelet_checkpoint

pytestmark = [pytest.mark.once, pytest.mark.slow]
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


def lock_all(*directories):
    """With both kinds of lock that an agent takes."""
    return f"""
import fcntl, struct
for path in {list(map(str, directories))}:
    fd = os.open(path, os.O_RDONLY)
    fcntl.flock(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
    fcntl.fcntl(fd, fcntl.F_OFD_SETLK, struct.pack("hhqqi4x", fcntl.F_RDLCK, 0, 0, 0, 0))"""


def places_of(agent):
    """Each flag that one agent at a time may use, and a readable directory that it locks."""
    places = {("--cgroup-root", f"/{agent.root.name}"): make_cgroup(agent.tree),
              ("--pin-dir", str(agent.pins)): agent.pins,
              ("--state-dir", str(agent.state), "--socket", f"{agent.home}/other"): agent.state}
    for directory in places.values():
        directory.mkdir(exist_ok=True)
        directory.chmod(0o755)
    return places


def assert_kept_out(flags, wrapper=()):
    rival = Agent()
    try:
        process = rival.launch(*FLAGS, *flags, wrapper=wrapper)
        wait_for("its verdict", lambda: process.poll() or "ready:" in rival.log, 120)
        assert process.poll() == 1 and "another agent" in rival.log, (flags, rival.log)
        rival.process = None
    finally:
        rival.destroy()


@pytest.fixture
def open_bpffs():
    """As it is when it is mounted with no mode."""
    top = Path("/sys/fs/bpf")
    before = top.stat().st_mode
    top.chmod(0o1777)
    yield
    top.chmod(before)


@pytest.mark.core
@pytest.mark.usefixtures("open_bpffs")
def test_users_locks_keep_no_agent_down_and_let_no_second_one_in(own_agent, setuid_kubelet):
    places = places_of(own_agent)
    script = f"os.seteuid({NOBODY}){lock_all(*places.values())}\nos.seteuid(0); os.setuid(0)"
    with running(*AS_NOBODY, *python(script, setuid_kubelet)):
        own_agent.start(*FLAGS)
        assert_kept_out(next(iter(places)))
        assert_kept_out(next(iter(places)), ("setpriv", "--bounding-set", "-sys_ptrace"))
    # Nobody holds a flock now.
    for flags in places:
        assert_kept_out(flags)


def test_roots_flock_keeps_an_agent_out(own_agent):
    """That is all that an agent of release 0.1.0 holds."""
    for flags, directory in places_of(own_agent).items():
        script = f"import fcntl; fcntl.flock(os.open('{directory}', 0), fcntl.LOCK_EX)"
        with running(*python(script)):
            assert_kept_out(flags)


@pytest.mark.usefixtures("open_bpffs")
def test_names_that_a_user_took_first_are_taken_back(own_agent):
    agent, public = own_agent, own_agent.home / "public"
    public.mkdir()
    public.chmod(0o1777)
    agent.socket = ("--socket", str(public / "control.sock"))
    script = f"""
import socket
os.makedirs("{agent.pins}/v1/tasks/in-the-way")
listener = socket.create_server("{agent.socket[1]}", family=socket.AF_UNIX)"""
    with running(*AS_NOBODY, *python(script)):
        assert "no agent at" in agent.cli("status").stderr
        agent.start(*FLAGS, *agent.socket)
        assert agent.status()["mode"] == "enforcing" and agent.pins.stat().st_uid == 0
    [aside] = agent.pins.parent.glob(f"{agent.pins.name}-*")
    shutil.rmtree(aside)


def test_agent_works_while_a_user_has_its_port_and_then_takes_it(own_agent):
    script = "import socket; listener = socket.create_server(('127.0.0.1', 9750))"
    with running(*AS_NOBODY, *python(script)):
        agent = own_agent.start(*FLAGS, "--metrics-address", "127.0.0.1:9750")
        assert "Address already in use; will keep trying" in agent.log
        assert agent.run("--cpus", "2").first_cpus == {2, 3}
    agent.wait_for_log("serving metrics at 127.0.0.1:9750 now")
    assert agent.get("/readyz")[0] == 200
