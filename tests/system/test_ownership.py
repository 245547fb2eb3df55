"""A CPU has one owner, and is freed when that is gone and not before."""
import os
import signal
import subprocess
from pathlib import Path

import pytest
from agent import NO_SWEEP, STRICT
from machine import (CPUWARDEN, V2, WORKLOAD, allowed, cgroup_of, make_cgroup, mount, move,
                     wait_for)
from pod_tree import Pod

pytestmark = pytest.mark.slow

FLAGS = (*STRICT, *NO_SWEEP, "--allocator", "agent")


@pytest.fixture
def agent(agent_with):
    return agent_with(*FLAGS)


def start_daemon(agent, forks):
    """Returns the pid of the one process that is left."""
    with subprocess.Popen([CPUWARDEN, "run", *agent.socket, "--cpus", "2", "--name", "d", "--",
                           WORKLOAD, "relay", str(forks)], stdout=subprocess.PIPE) as first:
        return int(first.stdout.readline())


def end_daemon(agent, pid):
    os.kill(pid, signal.SIGKILL)
    wait_for("its CPUs", lambda: not agent.container("d"))


@pytest.mark.parametrize("forks", [1, 300])
def test_daemon_keeps_its_cpus(agent, forks):
    daemon = start_daemon(agent, forks)
    try:
        assert (agent.run("--cpus", "2").first_cpus, allowed(daemon)) == ({4, 5}, "2-3")
    finally:
        end_daemon(agent, daemon)


def test_daemon_that_moves_between_child_cgroups_keeps_its_cpus(agent):
    for _ in range(5):
        g = agent.run("--cpus", "2", "--name", "d")
        children = [g.cgroup / name for name in "abcdefgh"]
        for child in children:
            # On v2 a cgroup with tasks cannot hand controllers down.
            (Path.mkdir if V2 else make_cgroup)(child)
        with subprocess.Popen(["sleep", "inf"]) as daemon:
            try:
                move(daemon.pid, children[0])
                g.process.kill()
                # Against the order of a walk, at least half of the time.
                for child in (children + children[::-1]) * 3:
                    move(daemon.pid, child)
                g.kill()
                assert agent.status()["exclusive"] == allowed(daemon.pid) == "2-3"
            finally:
                end_daemon(agent, daemon.pid)


def test_daemon_that_left_while_no_agent_ran_keeps_its_cpus(own_agent):
    agent = own_agent.start(*FLAGS)
    daemon = start_daemon(agent, 1)
    try:
        home = cgroup_of(daemon)
        agent.stop(signal.SIGKILL)
        move(daemon, mount())
        agent.start()
        agent.wait_for_repair("escape")
        assert (cgroup_of(daemon), allowed(daemon)) == (home, "2-3")
    finally:
        end_daemon(agent, daemon)


def test_last_process_that_leaves_for_good_frees_its_cpus(agent_with):
    agent = agent_with(*FLAGS, "--on-escape", "report")
    g = agent.run("--cpus", "2")
    move(g.pid, mount())
    wait_for("its CPUs", lambda: not agent.status()["exclusive"])
    assert (allowed(g.pid), agent.violations()) == ("0-7", {"escape": 1})


def test_empty_container_holds_no_cpus(own_agent):
    agent = own_agent.start(*FLAGS)
    Pod(agent, "created").create("main", 2000)
    Pod(agent, "web", "burstable").start("web")
    wait_for("the other", lambda: agent.container("web"))
    for _ in ("first", "restarted"):
        assert (agent.status()["exclusive"], agent.container("main")) == ("", None)
        agent.restart()
