"""Containers of Docker and Podman, by name and by label."""
import json
import subprocess
from pathlib import Path

import pytest
from engines import IMAGE, with_engines
from host import (REDIS, attempt, conditions, events, metrics, pin, pins, run, show, start_agent,
                  status, systemctl, uninstall)
from host_settings import partitions
from machine import CGROUPS, allowed, cgroup_of, quota, wait_for

HOOK = Path("/usr/share/containers/oci/hooks.d/cpuwarden.json")


def held_by_systemd(pid):
    """None under the driver cgroupfs."""
    scope = next((part for part in cgroup_of(pid).parts if part.endswith(".scope")), None)
    return scope and show(scope, "AllowedCPUs")


def reload_systemd(pid, cpus):
    wait_for("systemd to hold the CPUs", lambda: held_by_systemd(pid) in (cpus, None), 120)
    systemctl("daemon-reload")


def wait_for_cpus(pid, wanted):
    wait_for(f"CPUs {wanted}", lambda: allowed(pid) == wanted, 120)


@with_engines(("docker", "systemd"), pytest.param(("docker", "cgroupfs"), marks=pytest.mark.slow),
              ("podman", "systemd"), pytest.param(("podman", "cgroupfs"), marks=pytest.mark.slow))
def test_a_container_keeps_its_cpus_through_restarts_and_re_creation(engine):
    named, labelled = f"{engine.name}/db", f"{engine.name}/feed"
    pid = engine.start("db", "--cpus=1.5")
    home = cgroup_of(pid)
    start_agent()
    assert pin(named, "--cpuset", "4-5") == "4-5"
    assert (allowed(pid), cgroup_of(pid), quota(home)) == ("4-5", home, 150000)

    wait_for_cpus(engine.start("feed", "--label", "cpuwarden.cpus=2"), "2-3")
    assert pins()[labelled]["origin"] == "label"
    assert metrics()["placement_delay_seconds_count"] == 1
    engine("restart", "feed")
    wait_for_cpus(engine.pid("feed"), "2-3")

    engine("rm", "-f", "db", "feed")
    wait_for("the label's pin to end", lambda: labelled not in pins(), 120)
    assert status()["exclusive"] == "4-5" and not pins()[named]["running"]
    pid = engine.start("db")
    wait_for_cpus(pid, "4-5")
    assert metrics()["placement_delay_seconds_count"] == 3
    reload_systemd(pid, "4-5")
    assert not any(status()["violations"].values())

    run("cpuwarden", "unpin", named)
    assert allowed(pid) == "0-7" and not held_by_systemd(pid)


@pytest.mark.slow
@with_engines(("docker", "systemd"))
def test_labelled_containers_get_the_same_cpus_in_any_order_and_under_the_shield(engine):
    label = ("--label", "cpuwarden.cpus=2")
    start_agent()
    bystander = engine.start("bystander", "--label", "cpuwarden.cpus=1.5")
    wait_for_cpus(engine.start("first", *label), "2-3")
    wait_for_cpus(engine.start("second", *label), "4-5")
    assert allowed(bystander) == "0-1,6-7"
    [refusal] = events("refusal")
    assert "the label cpuwarden.cpus cannot be '1.5'" in refusal["message"]

    engine("stop", "first")
    engine("rm", "-f", "second")
    wait_for("one pin to end", lambda: list(pins()) == ["docker/first"], 120)
    assert status()["exclusive"] == "2-3" and not pins()["docker/first"]["running"]
    engine("rm", "first")
    wait_for("both to end", lambda: not pins(), 120)
    second = engine.start("second", *label)
    wait_for_cpus(second, "4-5")

    systemctl("stop", "cpuwarden")
    third = engine.start("third", "--label", "cpuwarden.cpuset=7")
    systemctl("start", "cpuwarden")
    wait_for_cpus(third, "7")
    assert "pinned by its label" in attempt("cpuwarden", "unpin", "docker/third").stderr
    start_agent("--container-labels=false")
    wait_for("the labels' pins to end", lambda: not pins(), 120)
    uninstall()
    assert [allowed(pid) for pid in (bystander, second, third)] == ["0-7"] * 3
    assert not held_by_systemd(second)


@pytest.mark.slow
@with_engines(("docker", "systemd"))
def test_the_agent_does_not_start_a_docker_that_was_stopped(engine):
    start_agent("--log-level debug")
    wait_for_cpus(engine.start("feed", "--label", "cpuwarden.cpus=2"), "2-3")
    # Docker waits for this one to end, with its pid file in place and its socket unserved.
    engine.start("stubborn", "--stop-timeout=10", "--stop-signal=CONT")
    systemctl("stop", "--no-block", "docker.service")
    wait_for("the shutdown", lambda: show("docker", "ActiveState") != "active")
    assert "Docker is stopped" in attempt("cpuwarden", "pin", "docker/other", "--cpus", "1").stderr
    wait_for("its end", lambda: show("docker", "ActiveState") != "deactivating")
    wait_for("a time to ask", lambda: "Docker is stopped" in run(
        "journalctl", "-o", "cat", "-u", "cpuwarden"), 120)
    # Other runtimes, such as nerdctl, also name a cgroup by a bare id.
    (stranger := CGROUPS / ("e" * 64)).mkdir()
    refused = attempt("cpuwarden", "pin", "docker/feed", "--cpus", "1")
    stranger.rmdir()
    assert "Docker is stopped" in refused.stderr
    assert (show("docker.socket", "ActiveState"), show("docker", "ActiveState")) == (
        "active", "inactive")
    assert pins()["docker/feed"]["cpus"] == "2-3"


@pytest.mark.slow
@with_engines(("docker", "systemd"), ("podman", "systemd"))
def test_an_images_label_takes_nothing_and_a_rename_moves_nothing(engine, image):
    engine("import", "--change", "LABEL cpuwarden.cpus=4", image, "localhost/greedy")
    start_agent("--shield none")
    engine("run", "-d", "--network=none", "--stop-signal=KILL", "--name", "greedy",
           "localhost/greedy", "/busybox", "sleep", "3600")
    pid = engine.start("feed", "--label", "cpuwarden.cpuset=6-7")
    wait_for_cpus(pid, "6-7")
    assert "an image cannot ask" in wait_for("the refusal", lambda: events("refusal"))[0]["message"]

    engine("rename", "feed", "old")
    engine.start("other")
    wait_for("the new name", lambda: list(pins()) == [f"{engine.name}/old"], 120)
    assert (allowed(pid), allowed(engine.pid("greedy")), events("change")) == ("6-7", "0-7", [])


@pytest.mark.slow
def test_a_rootless_container_is_refused_with_the_reason(image):
    run("useradd", "-m", "tenant")
    systemctl("start", "podman.socket", "user@1000")
    as_tenant = ["setpriv", "--reuid=tenant", "--regid=tenant", "--init-groups", "--reset-env",
                 "env", "--chdir=/", "XDG_RUNTIME_DIR=/run/user/1000", "podman"]
    with image.open() as archive:
        subprocess.run([*as_tenant, "import", "-", IMAGE], stdin=archive, check=True)
    run(*as_tenant, "run", "-d", "--network=none", "--name=db", IMAGE, "/busybox", "sleep", "3600")
    pid = int(run(*as_tenant, "inspect", "-f", "{{.State.Pid}}", "db"))
    start_agent()
    try:
        for target in ("podman/db", f"cgroup/{cgroup_of(pid).relative_to('/sys/fs/cgroup')}"):
            refused = attempt("cpuwarden", "pin", target, "--cpus", "2")
            assert refused.returncode == 1 and "rootless" in refused.stderr
        assert not pins() and allowed(pid) == "0-7"
    finally:
        systemctl("stop", "user@1000")


@with_engines(("podman", "systemd"))
def test_podman_starts_a_container_on_its_cpus_and_also_without_the_agent(engine):
    start_agent()
    engine.start("feed", "--label", "cpuwarden.cpuset=6-7")
    assert wait_for("its first words", lambda: engine.first_cpus("feed")) == ["6-7"]
    assert conditions("podman/feed") == {"Placed": True, "Alone": True, "FromStart": True}
    systemctl("stop", "cpuwarden")
    engine.start("other")
    assert HOOK.exists()
    uninstall()
    assert not HOOK.exists()


@pytest.mark.slow
@with_engines(("podman", "systemd"))
def test_a_label_on_a_pod_that_has_no_cgroup_is_refused_with_the_cure(engine):
    start_agent()
    engine("pod", "create", "--infra=false", "--name=shop", "--label=cpuwarden.cpuset=4-5")
    engine.start("first", "--pod", "shop", "--network=none")
    [refusal] = wait_for("the refusal", lambda: events("refusal"))
    assert "put the label on each of its containers" in str(refusal) and not pins()


@pytest.mark.slow
@with_engines(("podman", "systemd"))
def test_systemd_is_not_called_while_a_runtime_is_at_work(engine):
    start_agent("--cpu-manager-reconcile-period 1s")
    engine("create", "--network=none", "--stop-signal=KILL", "--name=db",
           "--label=cpuwarden.cpuset=6-7", IMAGE, "/busybox", "sleep", "3600")
    engine("init", "db")
    pid, sweeps = engine.pid("db"), metrics()["sweeps_total"]
    wait_for("three sweeps", lambda: metrics()["sweeps_total"] >= sweeps + 3)
    assert (allowed(pid), held_by_systemd(pid)) == ("6-7", "")
    engine("start", "db")
    wait_for("systemd to be told", lambda: held_by_systemd(pid) == "6-7")


@pytest.mark.slow
@with_engines(("docker", "systemd"))
def test_a_container_that_is_renamed_to_a_pinned_name_gets_the_cpus(engine):
    engine.start("db")
    start_agent()
    pin("docker/db", "--cpuset", "6-7")
    pid = engine.start("db-next")
    engine("rm", "-f", "db")
    engine("rename", "db-next", "db")
    wait_for_cpus(pid, "6-7")
    assert conditions("docker/db") == {"Placed": True, "Alone": True, "FromStart": False}


@pytest.mark.slow
@with_engines(("podman", "systemd"))
def test_a_unit_that_keeps_its_container_restarts_beside_a_pin_and_as_one(engine, service):
    def restarted():
        systemctl("restart", unit)
        return wait_for("its container", lambda: json.loads(
            engine("ps", "--format=json") or "[]"), 120)[0]["Pid"]

    unit = service("kept", "Delegate=yes", "KillMode=mixed", "ExecStop=podman rm -f kept", command=(
        "podman", "run", "--replace", "--cgroups=split", "--network=none", "--stop-signal=KILL",
        "--name=kept", IMAGE, "/busybox", "sleep", "3600"))
    systemctl("start", REDIS)
    start_agent()
    pin("unit/redis-server", "--cpuset", "2-3")
    wait_for_cpus(restarted(), "0-1,4-7")
    pin("podman/kept", "--cpuset", "4-5")
    wait_for_cpus(restarted(), "4-5")


@pytest.mark.slow
@with_engines(("docker", "systemd"))
def test_a_unit_that_runs_only_the_client_is_refused_with_the_right_command(engine, service):
    service("wrapper", "KillSignal=SIGKILL", command=(
        "docker", "run", "--network=none", "--name", "db", IMAGE, "/busybox", "sleep", "3600"))
    start_agent()
    refused = attempt("cpuwarden", "pin", "unit/wrapper", "--cpus", "2")
    assert refused.returncode == 1 and "use: cpuwarden pin docker/db" in refused.stderr
    pin("unit/wrapper", "--cpus", "2", "--force")
    assert conditions("unit/wrapper.service")["Placed"] is False


@pytest.mark.slow
@with_engines(("docker", "systemd"))
def test_our_reload_of_systemd_takes_no_device_from_a_container(engine):
    def filters():
        listed = json.loads(run("bpftool", "--json", "cgroup", "show", scope) or "[]")
        return {each["name"]: each["id"] for each in listed if "device" in each["attach_type"]}

    # A hook that grants a GPU replaces systemd's filter with one of its own.
    scope = cgroup_of(engine.start("gpu"))
    systemctl("daemon-reload")
    run("bpftool", "cgroup", "detach", scope, "device", "id", str(filters()["sd_devices"]))
    granted = filters()
    systemctl("start", REDIS)
    start_agent()
    pin("unit/redis-server", "--cpus", "2")
    assert granted and filters() == granted
    run("cpuwarden", "unpin", "unit/redis-server")
    assert filters() == granted


@pytest.mark.latest
@with_engines(("docker", "systemd"))
def test_units_and_containers_are_partitions_through_restarts_and_reloads(engine):
    def kinds():
        return [each["partition"] for each in status()["containers"]]

    systemctl("start", REDIS)
    start_agent("--shield partition")
    pin("unit/redis-server", "--cpus", "2")
    engine.start("feed", "--label", "cpuwarden.cpus=2",
                 "--label", "cpuwarden.cpu-load-balancing=disable")
    wait_for("both partitions", lambda: kinds() == ["root", "isolated"], 120)
    systemctl("restart", REDIS)
    engine("restart", "feed")
    wait_for("both again", lambda: kinds() == ["root", "isolated"], 120)
    reload_systemd(engine.pid("feed"), "4-5")
    assert (allowed(1), allowed(engine.pid("feed"))) == ("0-1,6-7", "4-5")
    assert not any(status()["violations"].values()) and not events("no_partition")
    uninstall()
    assert (partitions(), allowed(1)) == ({}, "0-7")
