"""In a guest that has what `audit` has told an untuned one to boot with, for CPUs 4-7."""
import json
import os
import signal
import subprocess

import pytest
from agent import NO_SWEEP, STRICT, Agent
from intruders import Hog
from stalls import count_during, freeze, loss, planted, setting


@pytest.fixture
def agent():
    os.sched_setaffinity(0, {0, 1})
    agent = Agent(*STRICT, *NO_SWEEP, "--exclusive-cpus", "isolated", "--shield", "host,irq")
    yield agent.start()
    agent.destroy()


def audit(agent):
    return json.loads(agent.cli("audit", "--cpuset", "4-7", "-o", "json").stdout)


def test_it_is_fit(agent):
    subprocess.run(["sysctl", "-p-"], input=os.environ["SYSCTL"], text=True, check=True)
    agent.run("--cpus", "4")
    report = audit(agent)
    assert [each for each in report["checks"] if each["result"] == "warning"] == []
    assert report["fit"] and report["kernel_command_line"] == report["sysctl"] == ""


def test_a_quota_keeps_the_tick(agent):
    def spin():
        Hog(g.pid).wait_until_it_has_run(2)

    g = agent.run("--cpus", "1", "--name", "metered", mode="spin")
    with setting(agent.root / "cpu.max", "200000"):
        with planted(agent, "metered", g.pid) as answer:
            spin()
        tick = audit(agent)["checks"][0]
    assert tick["result"] == "warning" and f"the CPU quota of {agent.root}," in tick["cure"]
    assert loss(answer, "tick")["sources"][0]["reason"] == "quota"
    assert loss(answer, "tick")["sources"][0]["count"] > 200
    assert f"the CPU quota of {agent.root}," in loss(answer, "tick")["cure"]
    freeze(g.pid)
    os.kill(g.pid, signal.SIGCONT)
    assert count_during(spin, agent, "metered", "tick") < 100
