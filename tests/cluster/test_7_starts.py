"""The agent breaks no start. These run runc as containerd does, without kubelet's seconds."""
import json
import os
import secrets
import shutil
import subprocess
from contextlib import contextmanager

import pytest
from containerd import BUNDLES
from daemon import GO_SETTINGS, write_file
from pods import exclusive
from runtime import CRIO_PROGRAMS, OCI_RUNTIME, read_spec
from warden import BUILD, held_by_systemd, output

pytestmark = [pytest.mark.step("allocate"), pytest.mark.once, pytest.mark.skipif(
    CRIO_PROGRAMS is not None or OCI_RUNTIME != "runc", reason="it needs containerd and runc")]


@pytest.fixture
def owner(node, agent):
    node.run(pod := exclusive("restarted"))
    return node.container(pod)


@contextmanager
def another_instance(owner, *wrapper):
    """Gives runc's process, and the cgroup that it makes."""
    name, spec = secrets.token_hex(32), read_spec(owner.bundle)
    spec["root"]["path"] = str(owner.bundle / "rootfs")
    spec["process"]["args"] = ["true"]
    spec["linux"]["cgroupsPath"] = spec["linux"]["cgroupsPath"].replace(owner.id, name)
    write_file(BUNDLES / name / "config.json", json.dumps(spec))
    with subprocess.Popen([*wrapper, "runc", "--systemd-cgroup", "run", "--bundle", BUNDLES / name,
                           name], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          stderr=subprocess.PIPE, text=True, env=os.environ | GO_SETTINGS) as runc:
        yield runc, owner.cgroup().with_name(f"cri-containerd-{name}.scope")
    shutil.rmtree(BUNDLES / name)


def failure_of(runc):
    errors = runc.communicate(timeout=60)[1]
    return f"{runc.returncode}: {errors}" if runc.returncode else ""


def start_with_a_pause(owner, meanwhile):
    """runc has listed systemd's device filter, and has not yet replaced it."""
    with another_instance(owner, BUILD / "tests/system/hold_attach") as (runc, cgroup):
        assert runc.stdout.readline() == "held\n"
        meanwhile(cgroup)
        return failure_of(runc)


def test_call_to_systemd_would_break_a_start_and_the_agent_makes_none(node, agent, owner):
    def call_systemd(cgroup):
        output("systemctl", "set-property", "--runtime", cgroup.name, "AllowedCPUs=4-5")

    def provoke_the_agent(cgroup):
        file, later = cgroup / "cpuset.cpus", node.container(agent.g).cgroup()
        file.write_text("4-6")
        node.wait_for("the repair", lambda: file.read_text() == "4-5\n", 60)
        # The agent tells systemd of units in the order of their repairs.
        output("systemctl", "set-property", "--runtime", later.name, "AllowedCPUs=2-4")
        node.wait_for("a later call", lambda: held_by_systemd(later) == "2-3", 60)

    error = start_with_a_pause(owner, call_systemd)
    assert "BPF_PROG_ATTACH (BPF_CGROUP_DEVICE" in error and "no such file or directory" in error
    assert start_with_a_pause(owner, provoke_the_agent) == ""


def test_300_starts_of_a_pinned_container_all_succeed(owner):
    def start():
        with another_instance(owner) as (runc, _):
            return failure_of(runc)

    assert {start() for _ in range(300)} == {""}
