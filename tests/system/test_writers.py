"""A drift names the process that caused it, or nobody, whoever else writes cgroup files."""
import subprocess

import pytest
from agent import NO_SWEEP, STRICT
from intruders import frozen, wait_for_event
from machine import V2

pytestmark = pytest.mark.slow

needs_v2 = pytest.mark.skipif(not V2, reason="on v1 no ancestor can change a container's CPUs")


@pytest.fixture
def agent(agent_with):
    return agent_with(*STRICT, *NO_SWEEP)


def write(file, text):
    """From a process of its own, whose pid it returns."""
    writer = subprocess.Popen(["sh", "-c", 'echo "$1" >"$0"', file, text])
    assert writer.wait() == 0
    return writer.pid


def blamed(agent, name):
    return wait_for_event(agent, "drift", name)["writer"]["pid"]


@needs_v2
def test_making_cgroups_nearby_is_no_cause_of_drift(agent):
    """So many write above it that the agent looks before it has read who wrote the cpuset."""
    g = agent.run("--cpus", "2", "--name", "nearby")
    with frozen(agent):
        subprocess.run(["sh", "-ec", 'for i in $(seq 100); do (echo +cpuset >"$0"); done',
                        agent.root / "cgroup.subtree_control"], check=True)
        culprit = write(g.cgroup / "cpuset.cpus", "0-7")
    assert blamed(agent, "nearby") == culprit


@needs_v2
@pytest.mark.parametrize("file, text",
                         [("cpuset.cpus", "2"), ("cgroup.subtree_control", "-cpuset")])
def test_a_cause_above_is_not_put_on_those_who_wrote_beside_it(agent, file, text):
    g = agent.run("--cpus", "2", "--name", file)
    with frozen(agent):
        write(g.cgroup / "cpuset.cpus", "2-3")
        culprit = write(g.cgroup.parent / file, text)
        write(agent.root / "cgroup.subtree_control", "+cpuset")
    assert blamed(agent, file) == culprit


@pytest.mark.parametrize("texts", [("2-3", "0-7"), ("0-7", "0-6")], ids=["harmless", "both"])
def test_of_two_who_wrote_the_same_file_neither_is_named(agent, texts):
    g = agent.run("--cpus", "2", "--name", f"two-{texts[0]}")
    with frozen(agent):
        for text in texts:
            write(g.cgroup / "cpuset.cpus", text)
    assert blamed(agent, f"two-{texts[0]}") is None
