"""The gate's files and its program, with a stand-in for the runtime that launches it."""
import json
import re
import secrets
import socket
import subprocess

import pytest
from agent import FAST_SWEEP, STRICT
from machine import mount, wait_for
from nri import Runtime
from pod_tree import Pod

pytestmark = pytest.mark.once
NAME = "99-cpuwarden-gate"


@pytest.fixture
def runtime(own_agent):
    runtime = Runtime(own_agent.home / "nri.sock")
    yield runtime
    runtime.close()


def flags(agent, folder):
    return (*STRICT, *FAST_SWEEP, "--allocator", "agent", "--gate-dir", str(folder),
            "--nri-socket", str(agent.home / "nri.sock"))


def test_gate_is_kept_holds_an_owner_and_is_lifted(own_agent, runtime, tmp_path):
    agent, program = own_agent, tmp_path / "plugins" / NAME
    agent.start(*flags(agent, program.parent))
    assert "has not reached" in agent.status()["gate"]["problem"] and not program.parent.exists()
    runtime.accept()
    wait_for("the program", lambda: "only as it starts" in agent.status()["gate"]["problem"])
    program.unlink()
    wait_for("it to be put back", lambda: program.exists() and program.stat().st_mode & 0o100)
    assert sorted(each.name for each in program.parent.iterdir()) == [NAME, f"{NAME}.json"]

    launcher = Runtime(tmp_path / "launched.sock")
    with socket.socket(socket.AF_UNIX) as end:
        end.connect(str(tmp_path / "launched.sock"))
        gate = subprocess.Popen([program], env={"NRI_PLUGIN_SOCKET": str(end.fileno())},
                                pass_fds=[end.fileno()])
    launcher.accept(synchronize=False)
    runtime.restart()
    runtime.ask("Synchronize", pod := Pod(agent, "g"), "")
    wait_for("it to be in force", lambda: agent.gauge("gate_in_force") == 1)

    def is_held(**details):
        cgroup = f"/{pod.cgroup.relative_to(mount())}/{secrets.token_hex(32)}"
        return b"waits for its" in launcher.ask("CreateContainer", pod, cgroup, **details)

    agent.stop()
    assert is_held(milli=2000) and not is_held(milli=2000, cpus="2-3") and not is_held(milli=500)
    agent.start(*flags(agent, program.parent), "--gate=false")
    runtime.restart()
    assert not is_held(milli=2000) and not list(program.parent.iterdir())

    agent.stop()
    agent.start(*flags(agent, program.parent))
    runtime.restart()
    runtime.ask("Synchronize", pod, "")
    wait_for("it to be in force again", lambda: agent.gauge("gate_in_force") == 1)
    launcher.close()
    assert gate.wait(30) == 0
    agent.wait_for_log("the gate is not in force: its process has ended; restart the runtime")
    assert "has ended" in agent.status()["gate"]["problem"]


def test_uninstall_finds_the_gate_without_being_told_where(own_agent, runtime, tmp_path):
    own_agent.start(*flags(own_agent, tmp_path))
    runtime.accept()
    wait_for("the program", (tmp_path / NAME).exists)
    own_agent.stop()
    assert own_agent.cli("uninstall").returncode == 0 and not list(tmp_path.iterdir())


@pytest.mark.parametrize("option, cause", [("ro", "Read-only"), ("noexec", "mounted noexec")])
def test_status_says_where_it_cannot_be_installed(own_agent, runtime, tmp_path, option, cause):
    subprocess.run(["mount", "-t", "tmpfs", "-o", option, "plugins", tmp_path], check=True)
    try:
        own_agent.start(*flags(own_agent, tmp_path))
        runtime.accept()
        own_agent.wait_for_log("cannot install the gate")
        assert re.search(f"The gate is not in force: .*{cause}", own_agent.cli("status").stdout)
        assert (own_agent.gauge("gate_enabled"), own_agent.gauge("gate_in_force")) == (1, 0)
        assert not (tmp_path / NAME).exists()
    finally:
        subprocess.run(["umount", "--lazy", tmp_path], check=True)


def test_uninstall_that_a_claim_refuses_lifts_the_gate_and_no_more(own_agent, runtime, tmp_path):
    agent = own_agent.start(*flags(own_agent, tmp_path))
    runtime.accept()
    wait_for("the program", (tmp_path / NAME).exists)
    agent.stop()
    pod = Pod(agent, "db")
    (agent.state / "claims.json").write_text(json.dumps({"version": 1, "shares": [{
        "claim_uid": "7c1e", "pod_uid": pod.uid, "namespace": "shop", "pod": "db",
        "container": "main", "kind": "app", "guaranteed": True, "node": 0, "count": 2,
        "prepared": True}]}))
    refused = agent.cli("uninstall")
    assert refused.returncode == 1 and "pod shop/db has a claim" in refused.stderr
    assert agent.pins.exists() and not list(tmp_path.iterdir())
    pod.cgroup.rmdir()
    assert agent.cli("uninstall").returncode == 0 and not agent.pins.exists()
