"""A checkpoint that cannot be trusted, or cannot be written."""
import json

import pytest
from agent import RESERVED
from machine import allowed, wait_for


@pytest.mark.once
def test_bad_checkpoints(own_agent):
    agent = own_agent.start(*RESERVED)
    first = agent.run("--cpus", "2")
    g = agent.run("--cpus", "2", "--name", "g")
    first.kill()
    wait_for("the first to end", lambda: agent.status()["exclusive"] == "4-5")
    agent.stop()
    checkpoint = agent.state / "checkpoint.json"
    good = checkpoint.read_text()

    newer = json.dumps(json.loads(good) | {"version": 2})
    checkpoint.write_text(newer)
    done = agent.cli("agent", *RESERVED)
    assert done.returncode == 1 and "a newer release wrote it" in done.stderr
    assert checkpoint.read_text() == newer

    damaged = good.replace("4-5", "6-7")
    checkpoint.write_text(damaged)
    agent.start()
    assert "is damaged" in agent.log
    assert allowed(g.pid) == agent.container("g")["cpus"] == "4-5"
    assert (agent.state / "checkpoint.json.rejected").read_text() == damaged
