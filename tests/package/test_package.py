"""A machine with systemd, and what tools/build-clone made. The clone itself is gone."""
import json
import os
import re
import signal
import subprocess
from pathlib import Path

import pytest
from machine import BUILD, allowed, cgroup_of, read, threads, wait_for

DEB = BUILD / "package/cpuwarden.deb"
INSTALLED = BUILD / "package/installed.tar"
UNIT = "cpuwarden.service"
UNDO = "cpuwarden-uninstall.service"
DEFAULTS = Path("/etc/default/cpuwarden")
STATE = Path("/run/cpuwarden")
PINS = Path("/sys/fs/bpf/cpuwarden")
ALL_CPUS = "0-7"
OFF_2_AND_3 = ("0-1,4-7", "f3", "f3")


def output(*command, check=True):
    return subprocess.run(command, check=check, stdout=subprocess.PIPE, text=True, cwd="/",
                          timeout=300).stdout.strip()


def unit(name):
    return output("systemctl", "show", "--value", "--property", name, UNIT)


def journal():
    output("journalctl", "--sync")
    return output("journalctl", "--output=cat", "--unit", UNIT, "--unit", UNDO)


def status():
    return json.loads(output("cpuwarden", "status", "-o", "json"))


def placement():
    return {each["name"]: each["cpus"] for each in status()["containers"]}


def host_cpus():
    """Where PID 1, new interrupts and unbound workqueues may run."""
    return (allowed(1), read(Path("/proc/irq/default_smp_affinity")),
            read(Path("/sys/devices/virtual/workqueue/cpumask")))


@pytest.fixture
def start_db():
    """Starts an exclusive container as another user, and gives its pid."""
    started = []

    def start():
        started.append(subprocess.Popen(
            ["cpuwarden", "run", "--name", "db", "--cpus", "2", "--user", "nobody", "--",
             "sh", "-c", "echo placed; exec sleep infinity"], stdout=subprocess.PIPE, cwd="/"))
        assert started[-1].stdout.readline() == b"placed\n"
        return started[-1].pid

    yield start
    for process in started:
        process.kill()
        process.wait()


@pytest.fixture(autouse=True)
def clean_machine():
    yield
    print(journal())
    output("systemctl", "unmask", UNDO)
    output("systemctl", "start", UNDO, check=False)
    output("dpkg", "--purge", "cpuwarden")
    for file in Path("/usr/local").rglob("*cpuwarden*"):
        if file.is_file():
            file.unlink()


def assert_repairs_drift(pid):
    cpus = allowed(pid)
    assert placement() == {"db": cpus} and cpus == status()["exclusive"]
    (cgroup_of(pid) / "cpuset.cpus").write_text(ALL_CPUS)
    wait_for("the repair", lambda: allowed(pid) == cpus)
    # Only the write watch knows the writer, so it works inside the unit's sandbox.
    pattern = rf"drift: host/db/db: cpuset was '{ALL_CPUS}', not {cpus} .*pid {os.getpid()}\b"
    wait_for("its report", lambda: re.search(pattern, journal()))


def assert_returns_escapee(pid):
    home = cgroup_of(pid)
    (cgroup_of(os.getpid()) / "cgroup.procs").write_text(str(pid))
    wait_for("the return", lambda: cgroup_of(pid) == home)


def assert_watchdog_restarts():
    frozen = unit("MainPID")
    os.kill(int(frozen), signal.SIGSTOP)
    wait_for("the watchdog", lambda: not Path("/proc", frozen).exists(), 180)
    wait_for("a new agent", lambda: unit("SubState") == "running", 300)
    assert "Watchdog timeout" in journal() and unit("NRestarts") == "1"


def test_installing_starts_nothing():
    output("dpkg", "--install", DEB)
    output("systemctl", "preset", UNIT)
    assert (unit("ActiveState"), unit("UnitFileState")) == ("inactive", "disabled")
    assert not STATE.exists() and not PINS.exists()

    version, depends = output("dpkg-query", "-Wf", "${Version};${Depends}", "cpuwarden").split(";")
    assert output("cpuwarden", "--version") == f"cpuwarden {version}"
    assert {"libc6", "libbpf1", "libhwloc15", "libnghttp2-14"} < {
        each.split()[0] for each in depends.split(",")}

    output("dpkg", "--install", DEB)
    assert unit("ActiveState") == "inactive"

    DEFAULTS.write_text("CPUWARDEN_FLAGS=--nonsense\n")
    output("systemctl", "start", UNIT, check=False)
    assert (unit("ActiveState"), unit("ExecMainStatus")) == ("failed", "2")
    assert "these checks take the default flags" in output("cpuwarden", "check")
    DEFAULTS.write_text("\ufeffCPUWARDEN_FLAGS=--nonsense\n", encoding="utf-8")
    assert "begins with a byte order mark" in output("cpuwarden", "check")

    output("dpkg", "--purge", "cpuwarden")
    assert (unit("LoadState"), unit("ActiveState")) == ("not-found", "inactive")
    assert not DEFAULTS.exists()


def test_life_of_the_package(start_db):
    output("dpkg", "--install", DEB)
    DEFAULTS.write_text('CPUWARDEN_FLAGS="--reserved-cpus 0-1 --shield host,irq"\n')
    output("systemctl", "enable", "--now", UNIT)
    # No waiting: systemctl returns when the agent says that it is ready.
    assert status()["reserved"] == "0-1"
    agent = int(unit("MainPID"))
    wait_for("the real-time thread",
             lambda: os.SCHED_FIFO in {os.sched_getscheduler(tid) for tid in threads(agent)})
    assert list(PINS.glob("v*/cpus"))

    db = start_db()
    assert allowed(db) == "2-3"
    wait_for("the shields", lambda: host_cpus() == OFF_2_AND_3)
    assert_repairs_drift(db)
    assert_returns_escapee(db)

    assert_watchdog_restarts()
    assert (allowed(db), placement()) == ("2-3", {"db": "2-3"})

    before_upgrade = unit("MainPID")
    output("dpkg", "--install", DEB)
    assert unit("MainPID") not in (before_upgrade, "0")
    assert (allowed(db), placement()) == ("2-3", {"db": "2-3"})
    wait_for("the shields after systemd's reload", lambda: host_cpus() == OFF_2_AND_3)
    assert "cpuwarden: warning" not in journal()

    output("dpkg", "--remove", "cpuwarden")
    assert (unit("LoadState"), unit("ActiveState")) == ("not-found", "inactive")
    assert (allowed(db), host_cpus()) == (ALL_CPUS, (ALL_CPUS, "ff", "ff"))
    assert not STATE.exists() and not PINS.exists() and DEFAULTS.exists()
    assert not list(Path("/etc/systemd/system").rglob("cpuwarden*"))


def test_removal_with_the_undo_masked_leaves_containers_pinned(start_db):
    output("dpkg", "--install", DEB)
    output("systemctl", "start", UNIT)
    db = start_db()
    cpus = allowed(db)
    output("systemctl", "mask", UNDO)
    output("dpkg", "--remove", "cpuwarden")
    assert unit("ActiveState") == "inactive"
    assert allowed(db) == cpus != ALL_CPUS
    assert json.loads(read(STATE / "checkpoint.json"))["state"]["assignments"][0]["cpus"] == cpus

    # The other way out: the agent was stopped long before the removal.
    output("systemctl", "unmask", UNDO)
    output("dpkg", "--install", DEB)
    output("dpkg", "--remove", "cpuwarden")
    assert allowed(db) == ALL_CPUS and not STATE.exists()


@pytest.mark.parametrize("log_format", ["text", "json"])
def test_levels_reach_the_journal_as_priorities(log_format):
    name = f"logging-{log_format}.service"

    def logged(priority):
        output("journalctl", "--sync")
        return output("journalctl", "--output=cat", f"--priority={priority}..{priority}",
                      f"_SYSTEMD_UNIT={name}").splitlines()

    output("dpkg", "--install", DEB)
    # The real-time thread then warns, and the main thread relays the line.
    output("systemd-run", "--unit", name, "--property=Type=notify",
           "--property=RestrictRealtime=yes", "cpuwarden", "agent", "--log-format", log_format)
    try:
        wait_for("the warning", lambda: "real-time priority" in "".join(logged("warning")))
        wait_for("the greeting", lambda: logged("info"))
    finally:
        output("systemctl", "stop", name)
    assert "warning" not in "".join(logged("info"))
    for line in logged("warning") + logged("info"):
        assert line.startswith("{" if log_format == "json" else "cpuwarden: ")


def test_make_install(start_db):
    output("tar", "--extract", "--no-overwrite-dir", "--file", INSTALLED, "--directory", "/")
    output("systemctl", "daemon-reload")
    output("systemctl", "start", UNIT)
    assert os.readlink(f"/proc/{unit('MainPID')}/exe") == "/usr/local/bin/cpuwarden"
    db = start_db()
    assert_repairs_drift(db)

    output("systemctl", "start", UNDO)
    assert (unit("ActiveState"), allowed(db)) == ("inactive", ALL_CPUS)
    assert not STATE.exists() and not PINS.exists()
