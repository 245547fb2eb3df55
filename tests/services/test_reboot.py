"""A second boot, which has the first one's data directory and a kernel that isolates CPUs."""
import json
import os
import shutil

import pytest
from host import (DATA, DISK, REDIS, UNITS, attempt, main_pid, pin, pins, run, start_agent, status,
                  systemctl)
from machine import CGROUPS, allowed, move, wait_for

DROP_IN = UNITS / f"{REDIS}.d/zz-cpuwarden.conf"
LEGACY = CGROUPS / "legacy"
POD = ("{kind: Pod, metadata: {name: a}, spec: {containers: "
       "[{name: a, resources: {limits: {cpu: 1, memory: 1Gi}}}]}}")


def test_reboot_is_prepared_with_pins_that_a_fresh_start_would_place_otherwise(service):
    service("early"), service("worker")
    LEGACY.mkdir()
    start_agent()
    assert [pin(target, "--cpus", count) for target, count in [
        ("unit/early", "2"), ("unit/redis-server", "2"), ("unit/worker", "1"),
        ("cgroup/legacy", "1")]] == ["2-3", "4-5", "6", "7"]
    run("cpuwarden", "unpin", "unit/early")
    assert len(json.loads((DATA / "pins.json").read_text())["pins"]) == 3
    run("cpuwarden", "why", "unit/worker")  # has the agent write what it has counted
    shutil.copytree(DATA, DISK / "data")
    shutil.copy(DROP_IN, DISK)
    LEGACY.rmdir()


@pytest.mark.second_boot
def test_reboot_gives_each_pin_the_same_cpus_whatever_starts_first(service):
    shutil.copytree(DISK / "data", DATA)
    shutil.copy(DISK / DROP_IN.name, DROP_IN)
    systemctl("daemon-reload")
    systemctl("start", REDIS)
    assert allowed(main_pid(REDIS)) == "4-5"
    worker = main_pid(service("worker"))
    before = json.loads(run("cpuwarden", "why", "unit/worker", "--since", "1d", "-o", "json"))
    assert {each["name"]: each["cpus"] for each in before["owners"]}[before["containers"][0]] == "6"

    start_agent()
    assert allowed(worker) == "6"
    assert {target: each["cpus"] for target, each in pins().items()} == {
        f"unit/{REDIS}": "4-5", "unit/worker.service": "6", "cgroup/legacy": "7"}
    assert "only 2 are free" in attempt("cpuwarden", "run", "--cpus", "3", "--", "true").stderr
    LEGACY.mkdir()
    move(pid := main_pid(service("newcomer")), LEGACY)
    wait_for("the cgroup to be placed", lambda: allowed(pid) == "7")


@pytest.mark.second_boot
def test_isolated_cpus_are_the_only_ones_given_out_and_nothing_shares_them():
    def verdict(*flags):
        checks = json.loads(run("cpuwarden", "check", "-o", "json", *flags))["checks"]
        return next(each for each in checks if each["name"] == "isolcpus")

    def cpus_of_run(*flags):
        return run("cpuwarden", "run", *flags, "--", "grep", "Cpus_allowed_list",
                   "/proc/self/status").split()[1]

    advice = verdict()
    assert advice["result"] == "warning" and "--exclusive-cpus isolated" in advice["message"]
    assert verdict("--exclusive-cpus", "isolated")["result"] == "ok"

    start_agent("--exclusive-cpus isolated")
    assert [status()[pool] for pool in ("shared", "isolated", "exclusive")] == ["0-5", "6-7", ""]
    assert "2 isolated (-)" in run("cpuwarden", "top", "--count", "1",
                                   env={**os.environ, "COLUMNS": "160"})
    planned = run("cpuwarden", "plan", "--exclusive-cpus", "isolated", "-", input=POD)
    assert ["-", "isolated", "7"] in [line.split() for line in planned.splitlines()]
    assert cpus_of_run("--cpus", "500m") == "0-5"
    systemctl("start", REDIS)
    assert pin("unit/redis-server", "--cpus", "2") == allowed(main_pid(REDIS)) == "6-7"
    assert "only 0 are free" in attempt("cpuwarden", "run", "--cpus", "1", "--", "true").stderr
