"""Units that are pinned where systemd runs them."""
import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from host import (DATA, REDIS, UNITS, WORKLOADS, attempt, environment, events, footprint, journal,
                  main_pid, metrics, pin, pins, run, show, start_agent, status, systemctl,
                  uninstall)
from machine import CGROUPS, allowed, cgroup_of, cpus, read, threads, wait_for

REDIS_CGROUP = CGROUPS / "system.slice" / REDIS


def redis_cpus():
    pid = main_pid(REDIS)
    assert cgroup_of(pid) == REDIS_CGROUP and run("redis-cli", "ping") == "PONG"
    [each] = {allowed(tid) for tid in threads(pid)}
    return each


def sandbox_of(pid):
    wanted = ("Uid", "NoNewPrivs", "Seccomp", "CapBnd")
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return ([line for line in lines if line.split(":")[0] in wanted],
            os.readlink(f"/proc/{pid}/ns/mnt") != os.readlink("/proc/1/ns/mnt"))


def test_redis_is_pinned_in_its_own_unit_and_unpin_leaves_the_host_as_it_was():
    systemctl("start", REDIS)
    before, sandbox = footprint(), sandbox_of(main_pid(REDIS))
    assert sandbox[1] and show(REDIS, "User") == "redis"
    start_agent()

    assert run("cpuwarden", "pin", "unit/redis-server", "--cpus", "2") == (
        f"unit/{REDIS} has CPUs 2-3")
    assert redis_cpus() == "2-3"
    systemctl("restart", REDIS)
    assert redis_cpus() == "2-3" and sandbox_of(main_pid(REDIS)) == sandbox
    systemctl("daemon-reload")
    assert redis_cpus() == "2-3" and not any(status()["violations"].values())

    def is_wrong_write_counted():
        (REDIS_CGROUP / "cpuset.cpus").write_text("0-7")
        wait_for("the repair", lambda: redis_cpus() == "2-3")
        return events("drift")

    # Each write is repaired, but in a unit's first second it is taken for systemd's own.
    wait_for("the end of its start", is_wrong_write_counted)
    assert redis_cpus() == "2-3" and events("drift")[0]["container"]["name"] == REDIS
    assert any(f'pod="unit",container="{REDIS}"' in name and "stolen" in name for name in metrics())
    assert REDIS in run("cpuwarden", "top", "--count", "1", env={**os.environ, "COLUMNS": "160"})

    systemctl("stop", REDIS)
    assert status()["exclusive"] == "2-3"
    assert [f"unit/{REDIS}", "command", "stopped", "2-3"] in [
        line.split() for line in run("cpuwarden", "status").splitlines()]
    refused = attempt("cpuwarden", "run", "--cpuset", "3-4", "--", "true")
    assert refused.returncode == 125 and f"3 by unit/{REDIS}, which is stopped" in refused.stderr

    systemctl("start", REDIS)
    run("cpuwarden", "unpin", "unit/redis-server")
    assert redis_cpus() == "0-7" and status()["exclusive"] == ""
    assert os.listdir(DATA) == ["history"]
    assert footprint() == before


def test_a_unit_keeps_its_limits_and_starts_on_its_cpus_whatever_the_agent_does():
    unit, file = "probe.service", UNITS / "probe.service"
    file.write_text(
        "[Unit]\nStartLimitIntervalSec=0\n[Service]\nType=exec\nUser=nobody\nMemoryMax=64M\n"
        "CPUQuota=150%\nDevicePolicy=strict\nDeviceAllow=/dev/null\nIPAddressDeny=any\n"
        "CPUAffinity=0-1\nExecReload=true\n"
        "ExecStart=sh -c 'grep Cpus_allowed_list /proc/self/status; head -c1 /dev/zero; "
        "busybox nslookup a 127.0.0.1; echo begun; "
        "exec sleep 1h'\n")

    def first_words():
        systemctl("restart", unit)
        systemctl("reload", unit)
        return wait_for("its journal", lambda: "begun" in (text := journal(unit)) and text)

    try:
        start_agent()
        pinned = attempt("cpuwarden", "pin", "unit/probe", "--cpuset", "4-5")
        assert "CPUAffinity=0-1 of its own" in pinned.stderr and "not running" in pinned.stdout

        words, cgroup = first_words(), CGROUPS / "system.slice" / unit
        assert "Cpus_allowed_list:\t4-5" in words
        assert "/dev/zero' for reading: Operation not permitted" in words
        assert "write to '127.0.0.1': Operation not permitted" in words
        assert environment(main_pid(unit))["CPUWARDEN_CPUS"] == "4-5"
        wait_for("the agent to see it", lambda: status()["containers"])
        assert read(cgroup / "memory.max") == str(64 << 20)
        assert read(cgroup / "cpu.max") == "150000 100000"

        run("cpuwarden", "pause")
        assert "Cpus_allowed_list:\t4-5" in first_words()
        run("cpuwarden", "resume")
        systemctl("stop", "cpuwarden")
        assert "Cpus_allowed_list:\t4-5" in first_words()

        uninstall()
        assert show(unit, "CPUAffinity") == "0-1" and not DATA.exists()
        assert allowed(main_pid(unit)) == "0-1"
        assert "Cpus_allowed_list:\t0-1" in first_words()
    finally:
        systemctl("stop", unit)
        file.unlink()


def test_the_shield_narrows_a_units_siblings_and_tells_whom_it_overrides(service):
    systemctl("start", REDIS)
    other = main_pid(service("other"))
    picky = main_pid(service("picky", "AllowedCPUs=2-3"))
    service("bound", "CPUAffinity=3")
    before = footprint()
    start_agent("--cpu-manager-reconcile-period 1h")

    pinned = attempt("cpuwarden", "pin", "unit/redis-server", "--cpuset", "2-3", "--force")
    assert "picky.service has AllowedCPUs=2-3" in pinned.stderr
    assert "bound.service has CPUAffinity=3" in pinned.stderr
    assert {each["container"]["name"] for each in events("eviction")} == {
        "picky.service", "bound.service"}
    assert redis_cpus() == "2-3" and read(REDIS_CGROUP.parent / "cpuset.cpus.effective") == "0-7"
    assert [allowed(pid) for pid in (1, other, picky)] == ["0-1,4-7"] * 3

    late = main_pid(service("late", "AllowedCPUs=1-2"))
    wait_for("a new unit to be narrowed", lambda: allowed(late) == "1")
    wait_for("word of it", lambda: len(events("eviction")) == 3)
    systemctl("stop", "late")
    systemctl("restart", REDIS)
    assert redis_cpus() == "2-3" and not any(status()["violations"].values())

    # With the last pin gone from it, the slice is narrowed as a whole.
    service("owner", command=("cpuwarden", "run", "--cpuset", "6-7", "--", "sleep", "1h"))
    wait_for("its CPUs", lambda: status()["exclusive"] == "2-3,6-7")
    run("cpuwarden", "unpin", "unit/redis-server")
    assert (redis_cpus(), allowed(other), allowed(picky)) == ("0-5", "0-5", "2-3")
    systemctl("stop", "owner")

    pin("unit/redis-server", "--cpus", "2")
    uninstall()
    assert footprint() == before


@pytest.mark.slow
def test_what_cannot_be_pinned_is_refused_and_nothing_changes(service):
    service("caged", "Slice=cage.slice")
    systemctl("set-property", "--runtime", "cage.slice", "AllowedCPUs=0-1")
    start_agent()
    before = footprint()
    for target, cause in [("unit/nothing", "systemd has no unit nothing.service"),
                          ("unit/cpuwarden", "holds systemd or this agent"),
                          ("unit/caged", "cgroup /cage.slice above it allows only CPUs '0-1'")]:
        refused = attempt("cpuwarden", "pin", target, "--cpus", "2")
        assert refused.returncode == 1 and cause in refused.stderr
    assert footprint() == before and not pins() and status()["exclusive"] == ""
    systemctl("revert", "cage.slice")


@pytest.mark.slow
def test_a_reload_that_systemd_refuses_is_told_in_its_words(service):
    """It wants 16 MiB free in /run."""
    service("worker")
    start_agent()
    room = shutil.disk_usage("/run")
    run("mount", "-o", f"remount,size={room.used + (8 << 20)}", "/run")
    try:
        done = attempt("cpuwarden", "pin", "unit/worker", "--cpus", "1")
    finally:
        run("mount", "-o", f"remount,size={room.total}", "/run")
    assert done.returncode == 0 and "not enough space available on /run" in done.stderr


@pytest.mark.slow
def test_declared_units_follow_their_file_and_a_bad_one_changes_nothing(service):
    systemctl("start", REDIS)
    other, file = main_pid(service("other")), WORKLOADS / "db.yaml"
    WORKLOADS.mkdir(parents=True)
    file.write_text("- target: unit/redis-server\n  cpuset: 2-3\n- target: unit/later\n  cpus: 1\n")
    start_agent("--shield none")
    assert redis_cpus() == "2-3" and "no unit later" in pins()["unit/later.service"]["problem"]
    later = main_pid(service("later"))
    assert cpus(allowed(later)) == cpus(pins()["unit/later.service"]["cpus"])

    file.write_text("- target: unit/other\n  cpuset: 2-3\n- target: unit/redis-server\n  cpu: 2\n")
    assert attempt("systemctl", "reload", "cpuwarden").returncode != 0
    assert f"{file}:4: unknown key 'cpu'" in journal("cpuwarden")
    assert (redis_cpus(), allowed(other)) == ("2-3", "0-7")

    file.write_text(file.read_text().replace("cpu: 2", "cpuset: 6-7"))
    systemctl("reload", "cpuwarden")
    assert (redis_cpus(), allowed(other), allowed(later)) == ("6-7", "2-3", "0-7")

    file.unlink()
    os.kill(main_pid("cpuwarden"), signal.SIGHUP)
    wait_for("the pins to go", lambda: not pins())
    assert (redis_cpus(), allowed(other)) == ("0-7", "0-7")


def test_systemd_is_told_again_after_set_property_and_all_is_put_back_without_the_record():
    systemctl("start", REDIS)
    before = footprint()
    start_agent()
    pin("unit/redis-server", "--cpuset", "2-3")
    systemctl("set-property", "--runtime", REDIS, "AllowedCPUs=0-1")
    wait_for("systemd to hold our CPUs", lambda: show(REDIS, "AllowedCPUs") == "2-3", 120)
    systemctl("stop", "cpuwarden")
    systemctl("restart", REDIS)
    assert redis_cpus() == "2-3"

    shutil.rmtree(f"/run/systemd/system.control/{REDIS}.d")
    shutil.rmtree(DATA)
    shutil.rmtree("/run/cpuwarden")
    uninstall()
    assert footprint() == before


def test_a_name_that_stands_for_many_units_confines_none(service):
    member = main_pid(service("app-one"))
    WORKLOADS.mkdir(parents=True)
    (WORKLOADS / "app.yaml").write_text("{target: unit/app-, cpus: 1}")
    start_agent("--shield none")
    assert "ends in a dash" in pins()["unit/app-.service"]["problem"]
    assert allowed(member) == "0-7" and not (UNITS / "app-.service.d").exists()


@pytest.mark.slow
def test_a_bus_that_hangs_refuses_a_pin_whole_and_holds_up_nothing_else():
    systemctl("start", REDIS)
    start_agent()
    pin("unit/redis-server", "--cpuset", "2-3")
    before, bus, agent = footprint(), main_pid("dbus"), main_pid("cpuwarden")
    os.kill(bus, signal.SIGSTOP)
    try:
        commands = [subprocess.Popen(["cpuwarden", *words], stderr=subprocess.PIPE, text=True)
                    for words in (["pin", "unit/redis-server", "--cpuset", "4-5"],
                                  ["unpin", "unit/redis-server"])]
        assert run("cpuwarden", "run", "--cpuset", "7", "--", "nproc") == "1"
        assert [each.poll() for each in commands] == [None, None]
        assert [(each.wait(), "timed out" in each.stderr.read()) for each in commands] == [
            (1, True), (1, True)]
    finally:
        os.kill(bus, signal.SIGCONT)
    assert (footprint(), main_pid("cpuwarden")) == (before, agent)


@pytest.mark.slow
def test_run_warns_in_a_service_and_around_an_engine(service):
    start_agent()
    unit = service("pool", command=("cpuwarden", "run", "--cpus", "2", "--", "sleep", "1h"))
    wait_for("the warning", lambda: "use: cpuwarden pin unit/pool.service --cpus 2" in
             run("journalctl", "-o", "cat", "-t", "cpuwarden"))
    assert show(unit, "ActiveState") == "active"

    outside = {name: value for name, value in os.environ.items() if name != "INVOCATION_ID"}
    wrapped = attempt("cpuwarden", "run", "--cpuset", "6", "--", "docker", "-v", env=outside)
    assert wrapped.returncode == 0 and "cpuwarden pin docker/NAME --cpuset 6" in wrapped.stderr
    assert attempt("cpuwarden", "run", "--", "true", env=outside).stderr == ""


@pytest.mark.second_boot
def test_other_units_keep_their_affinity_on_a_kernel_that_forgets_it(service):
    bound = main_pid(service("bound", "CPUAffinity=1"))
    systemctl("start", REDIS)
    for flags in ("--shield none", ""):
        start_agent(flags)
        pin("unit/redis-server", "--cpus", "2")
        assert allowed(bound) == "1"
        run("cpuwarden", "unpin", "unit/redis-server")
        assert allowed(bound) == "1"


@pytest.mark.slow
def test_a_unit_has_its_mixed_cpus_and_their_variables_from_systemd():
    start_agent("--mixed-cpus 1")
    pin("unit/redis-server", "--cpus", "2", "--cpu-shared", "--irq-load-balancing", "housekeeping")
    systemctl("restart", REDIS)
    assert redis_cpus() == "1-3" and not any(status()["violations"].values())
    assert {"CPUWARDEN_CPUS=2-3", "CPUWARDEN_MIXED_CPUS=1", "CPUWARDEN_HOUSEKEEPING_CPUS=2-3"
            } <= set(show(REDIS, "Environment").split())


def test_a_bus_that_hangs_costs_no_alias_its_pin_and_keeps_no_unit_on_freed_cpus(service):
    systemctl("start", REDIS)
    (UNITS / "cache.service").symlink_to(show(REDIS, "FragmentPath"))
    systemctl("daemon-reload")
    old, file = main_pid(service("old", "Slice=cage.slice")), WORKLOADS / "db.yaml"
    systemctl("set-property", "--runtime", "cage.slice", "AllowedCPUs=4-7")
    WORKLOADS.mkdir(parents=True)
    file.write_text("- {target: unit/cache, cpuset: 2-3}\n- {target: unit/old, cpuset: 6-7}\n")
    start_agent()
    bus = main_pid("dbus")
    os.kill(bus, signal.SIGSTOP)
    try:
        systemctl("restart", "cpuwarden")
        assert (redis_cpus(), status()["exclusive"]) == ("2-3", "2-3,6-7")
        os.kill(bus, signal.SIGCONT)
        file.write_text(f"- {{target: unit/{REDIS}, cpuset: 2-3}}\n"
                        "- {target: unit/old, cpuset: 6-7}\n")
        systemctl("reload", "cpuwarden")

        os.kill(bus, signal.SIGSTOP)
        file.write_text(f"- {{target: unit/{REDIS}, cpuset: 2-3}}\n"
                        "- {target: cgroup/heir, cpuset: 6-7}\n")
        os.kill(main_pid("cpuwarden"), signal.SIGHUP)
        wait_for("the new pin", lambda: "cgroup/heir" in pins())
        assert allowed(old) == "4-5" and "cannot apply" not in journal("cpuwarden")
    finally:
        os.kill(bus, signal.SIGCONT)
        (UNITS / "cache.service").unlink()
        systemctl("revert", "cage.slice")
