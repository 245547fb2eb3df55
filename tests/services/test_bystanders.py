"""Units that have chosen CPUs of their own, beside a pin and as one."""
import time
from pathlib import Path

import pytest
from host import (REDIS, UNITS, WORKLOADS, attempt, conditions, footprint, main_pid, metrics, pin,
                  pins, run, start_agent, status, systemctl, uninstall)
from machine import CGROUPS, allowed, read, wait_for
from residents import Service


@pytest.fixture
def resident():
    made = []
    yield lambda *arguments, **options: made.append(Service(*arguments, **options)) or made[-1]
    for each in made:
        each.remove()


def test_a_stopped_units_cpus_are_avoided_and_each_command_says_the_same(resident):
    (defaults := Path("/etc/default/poller")).write_text('# Its CPU\nCPUS="3"\n')
    poller = resident("poller", f"Environment=CPUS=7\nEnvironmentFile={defaults}",
                      launcher="taskset -c ${CPUS}")
    systemctl("stop", poller.name)
    systemctl("start", REDIS)
    start_agent()
    before, harmful = footprint(), ("cpuwarden", "pin", "unit/redis-server", "--cpuset", "2-3")
    WORKLOADS.mkdir(parents=True)
    (WORKLOADS / "db.yaml").write_text("{target: unit/redis-server, cpuset: 2-3}")
    for command in (harmful, (*harmful, "--dry-run"), ("cpuwarden", "check"),
                    ("cpuwarden", "run", "--cpuset", "3", "--", "true")):
        done = attempt(*command)
        assert "poller.service runs taskset for CPUs 3, and would fail" in done.stdout + done.stderr
    (WORKLOADS / "db.yaml").unlink()
    assert pin("unit/redis-server", "--cpus", "2", "--dry-run") == "4-5"
    assert footprint() == before and not pins()

    pinned = attempt("cpuwarden", "pin", "unit/redis-server", "--cpus", "2")
    assert "CPUs 4-5 are the threads of one core" in pinned.stderr
    poller.restart()
    assert (allowed(main_pid(REDIS)), allowed(poller.pid), allowed(1)) == ("4-5", "3", "0-3,6-7")
    assert pin(poller.target, "--cpus", "1") == "3"

    run("cpuwarden", "unpin", poller.target)
    pin("unit/redis-server", "--cpuset", "3-5", "--force")
    assert "poller.service runs taskset for CPUs 3, and loses CPU 3, so it will fail to start" in (
        run("cpuwarden", "status").partition("Policy")[0])


@pytest.mark.slow
def test_a_refused_declaration_stays_refused_through_a_restart(resident):
    poller = resident("poller", launcher="taskset -c 3")
    systemctl("stop", poller.name)
    systemctl("start", REDIS)
    WORKLOADS.mkdir(parents=True)
    (WORKLOADS / "db.yaml").write_text("{target: unit/redis-server, cpuset: 3}")
    for _ in range(2):
        start_agent()
        wait_for("the reason", lambda: "poller" in (pins()[f"unit/{REDIS}"]["problem"] or ""))
        assert status()["exclusive"] == ""


@pytest.mark.slow
def test_a_member_does_not_take_all_that_its_slice_allows(resident):
    systemctl("set-property", "--runtime", "cage.slice", "AllowedCPUs=6-7")
    first, second = resident("first", "Slice=cage.slice"), resident("second", "Slice=cage.slice")
    start_agent()
    refused = attempt("cpuwarden", "pin", first.target, "--cpus", "2")
    assert "second.service is in cgroup /cage.slice, which allows only CPUs 6-7" in refused.stderr
    systemctl("stop", second.name)
    assert pin(first.target, "--cpus", "2") == "6-7"
    systemctl("revert", "cage.slice")


@pytest.fixture
def bound(resident):
    """A unit whose CPUAffinity= names a CPU that a pin has since taken."""
    unit = resident("bound", "CPUAffinity=1 4")
    systemctl("start", REDIS)
    start_agent()
    pin("unit/redis-server", "--cpuset", "4")
    return unit


@pytest.mark.slow
def test_the_shield_breaks_no_start_of_a_unit_that_has_lost_a_cpu(bound):
    """Its cgroup is narrowed just as it sets its affinity."""
    for _ in range(200):
        assert not attempt("systemctl", "restart", bound.name).returncode, run(
            "journalctl", "-n", "10", "-u", bound.name)


@pytest.mark.slow
def test_the_shield_waits_for_the_first_process_of_such_a_unit(bound):
    """The write could still be under way when that process sets its affinity."""
    systemctl("stop", bound.name)
    made = time.monotonic()
    (cgroup := CGROUPS / "system.slice" / bound.name).mkdir()
    try:
        wait_for("the shield", lambda: read(cgroup / "cpuset.cpus"))
        assert time.monotonic() - made >= 2
    finally:
        cgroup.rmdir()


def test_each_condition_follows_the_kernel(resident):
    def said():
        shown = {name.split('type="')[1][:-2]: bool(value) for name, value in metrics().items()
                 if name.startswith("container_condition") and "MemoryLocal" not in name}
        assert shown == {name: is_so for name, is_so in conditions(db.target).items()
                         if is_so is not None}
        return shown

    db = resident("db", "Slice=cage.slice\nCPUAffinity=1")
    start_agent("--shield none")
    pin(db.target, "--cpuset", "4-5")
    assert said() == {"Placed": True, "Alone": False, "FromStart": False}
    db.restart()
    start_agent()
    assert said() == {"Placed": True, "Alone": True, "FromStart": True}
    assert run("cpuwarden", "status").startswith("Policy")

    systemctl("set-property", "--runtime", "cage.slice", "AllowedCPUs=0-4")
    assert said()["Placed"] is False
    assert run("cpuwarden", "status").startswith(
        f"Problems    {db.target} is not placed: cgroup /cage.slice above it allows only CPUs 0-4")
    systemctl("set-property", "--runtime", "cage.slice", "AllowedCPUs=0-7")
    wait_for("its CPUs", lambda: conditions(db.target)["Placed"])
    systemctl("set-property", "--runtime", db.name, "CPUQuota=50%")
    assert "quota" in pins()[db.target]["problem"]
    assert "quota" in attempt("cpuwarden", "pin", db.target, "--cpuset", "4-5").stderr

    # It has started under the pin, and so has never had the affinity that it is to get back.
    run("cpuwarden", "unpin", db.target)
    assert allowed(db.pid) == "1"
    systemctl("revert", "cage.slice", db.name)


@pytest.mark.slow
def test_a_unit_that_leaves_for_a_login_session_is_refused(resident):
    systemctl("start", "systemd-logind")
    desk = resident("desk", "Type=simple\nUser=nobody\nPAMName=login")
    start_agent()
    refused = attempt("cpuwarden", "pin", desk.target, "--cpus", "2")
    assert refused.returncode == 1 and "cpuwarden pin unit/user-65534.slice" in refused.stderr


@pytest.mark.slow
def test_an_instance_is_wide_again_after_unpin_and_its_sibling_too(resident):
    first, second = resident("worker@a"), resident("worker@b")
    start_agent()
    pin(first.target, "--cpuset", "2-3")
    assert (allowed(first.pid), allowed(second.pid)) == ("2-3", "0-1,4-7")
    assert not any(status()["violations"].values())
    run("cpuwarden", "unpin", first.target)
    assert (allowed(first.pid), allowed(second.pid)) == ("0-7", "0-7")
    assert not list(UNITS.glob("worker@*.d"))


@pytest.mark.latest
def test_the_host_shield_holds_through_anothers_reload(resident):
    plain = resident("plain")
    systemctl("start", REDIS)
    start_agent("--cpu-manager-reconcile-period 1h")
    pin("unit/redis-server", "--cpuset", "2-3")
    systemctl("daemon-reload")
    wait_for("the shield", lambda: (allowed(1), allowed(plain.pid)) == ("0-1,4-7",) * 2)


# On that kernel, systemd undoes isolcpus= by itself where a container engine is installed.
@pytest.mark.no_engines
def test_nothing_gains_an_isolated_cpu_through_a_pin(resident):
    old, db = resident("old"), resident("db")
    assert allowed(old.pid) == "0-5"
    start_agent()
    pin(db.target, "--cpuset", "5-6")
    new = resident("new")
    wait_for("the new one", lambda: allowed(new.pid) == "0-4")
    assert (allowed(1), allowed(old.pid), allowed(db.pid)) == ("0-4", "0-4", "5-6")
    run("cpuwarden", "unpin", db.target)
    assert {allowed(pid) for pid in (1, old.pid, new.pid, db.pid)} == {"0-5"}
    uninstall()
    assert allowed(resident("last").pid) == "0-5"
