"""A checkpoint that cannot be trusted, or cannot be written."""
import json
import shutil
import subprocess
from contextlib import closing
from pathlib import Path

import invariants
import pytest
from agent import RESERVED, Agent
from machine import allowed, wait_for

pytestmark = [pytest.mark.once, pytest.mark.slow]

RELEASED = Path(__file__).parents[1] / "unit/daemon/checkpoint-1.json"


@pytest.fixture(scope="module")
def node():
    """G holds 4-5, and would be given 2-3 by an agent that placed it anew."""
    agent = Agent()
    agent.state.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=32k", "none", agent.state], check=True)
    agent.start(*RESERVED)
    first, g = agent.run("--cpus", "2"), agent.run("--cpus", "2", "--name", "g")
    agent.run()
    first.kill()
    wait_for("the first to end", lambda: agent.status()["exclusive"] == "4-5")
    yield agent, g, (agent.state / "checkpoint.json").read_text()
    agent.stop()
    subprocess.run(["umount", agent.state], check=True)
    agent.destroy()


@pytest.fixture
def stopped(node):
    agent, g, good = node
    agent.stop()
    shutil.rmtree(agent.state / "history", ignore_errors=True)
    for file in agent.state.iterdir():
        file.unlink()
    (agent.state / "checkpoint.json").write_text(good)
    yield agent, g, agent.state / "checkpoint.json"
    print(agent.log)


def fill(directory):
    with pytest.raises(OSError, match="No space left"), open(directory / "filler", "ab", 0) as file:
        while True:
            file.write(bytes(4096))


@pytest.mark.parametrize("spoil, said", [
    pytest.param(lambda good: None, "keeps CPUs 4-5", id="missing"),
    pytest.param(lambda good: "", "is damaged", id="empty", marks=pytest.mark.soak),
    pytest.param(lambda good: good[:len(good) // 2], "is damaged", id="cut short"),
    pytest.param(lambda good: good.replace("4-5", "6-7"), "checksum does not match", id="corrupt"),
    pytest.param(lambda good: RELEASED.read_text(), "cannot keep CPUs 1023",
                 id="format 1, from a larger machine"),
])
def test_ledger_is_rebuilt_from_what_runs(stopped, spoil, said):
    agent, g, checkpoint = stopped
    bad = spoil(checkpoint.read_text())
    checkpoint.unlink()
    if bad is not None:
        checkpoint.write_text(bad)
    with closing(invariants.Stillness()) as stillness:
        stillness.watch(g.cgroup)
        agent.start(*RESERVED)
        invariants.check(agent)
        stillness.check()
    assert said in agent.log and "host/g/g keeps CPUs 4-5, where it was found" in agent.log
    kept = agent.state / "checkpoint.json.rejected"
    assert (kept.read_text() if kept.exists() else None) == bad
    assert (kept.name in agent.log) == kept.exists()


def test_newer_format_is_refused_and_left_untouched(stopped):
    agent, g, checkpoint = stopped
    newer = json.dumps(json.loads(checkpoint.read_text()) | {"version": 2})
    checkpoint.write_text(newer)
    done = agent.cli("agent", *RESERVED)
    assert done.returncode == 1 and "a newer release wrote it" in done.stderr
    assert {file: file.read_text() for file in agent.state.iterdir()} == {checkpoint: newer}
    assert allowed(g.pid) == "4-5"


def test_full_file_system(stopped):
    agent, g, checkpoint = stopped
    checkpoint.write_text("{")
    fill(agent.state)
    agent.start(*RESERVED)
    assert "No space left on device; will keep trying" in agent.log
    assert (agent.state / "checkpoint.json.rejected").read_text() == "{"
    newcomer = agent.run("--cpus", "2")
    assert (allowed(g.pid), newcomer.first_cpus) == ("4-5", {2, 3})
    invariants.check(agent, saved=False)
    assert agent.gauge("checkpoint_errors_total") > 0

    (agent.state / "filler").unlink()
    newcomer.kill()
    invariants.check(agent)

    # What was saved before the disk filled up must not take a later change back.
    fill(agent.state)
    assert agent.cli("resize", "g", "--cpus", "4").returncode == 0
    grown = allowed(g.pid)
    agent.restart()
    assert allowed(g.pid) == grown
    (agent.state / "filler").unlink()
    assert agent.cli("resize", "g", "--cpus", "2").returncode == 0
    invariants.check(agent)


def test_owner_keeps_a_cpu_that_the_next_agent_reserves(stopped):
    agent, g, _ = stopped
    agent.start("--reserved-cpus", "0,4")
    invariants.check(agent)
    assert (allowed(g.pid), allowed(agent.process.pid)) == ("4-5", "0")
    assert [agent.status()[key] for key in ("reserved", "reserved_waiting")] == ["0", "4"]
    assert "late_placement" not in agent.log


def test_assignment_that_cannot_stand_is_set_aside(stopped):
    agent, _, checkpoint = stopped
    good = checkpoint.read_text()
    agent.start("--cpu-manager-policy", "none")
    assert "cannot keep CPUs 4-5" in agent.log
    assert (agent.state / "checkpoint.json.rejected").read_text() == good
