"""An agent that is started in a cpuset without the reserved CPUs."""
import pytest
from agent import NO_SWEEP, STRICT
from machine import allowed, make_cgroup, threads, wait_for
from pod_tree import Pod

pytestmark = pytest.mark.slow

FLAGS = (*STRICT, *NO_SWEEP, "--allocator", "agent")


def inside(cgroup):
    return "sh", "-c", 'echo $$ >"$0"; exec "$@"', str(cgroup / "cgroup.procs")


def assert_refuses_to_start(agent, cgroup):
    process = agent.launch(wrapper=inside(cgroup))
    wait_for("its verdict", lambda: process.poll() or "ready:" in agent.log, 120)
    assert process.poll() == 1 and "(2-3) are all exclusive" in agent.log
    agent.process = None


@pytest.fixture
def pinned(own_agent):
    """A cgroup that owns CPUs 2-3, and whose agent has stopped."""
    cgroup = make_cgroup(own_agent.root / "shell")
    own_agent.start(*FLAGS)
    pin = own_agent.cli("pin", f"cgroup/{own_agent.root.name}/shell", "--cpuset", "2-3")
    assert pin.returncode == 0
    own_agent.stop()
    return cgroup


def test_agent_never_runs_on_an_owners_cpus(own_agent, pinned):
    assert_refuses_to_start(own_agent, pinned)
    (own_agent.state / "checkpoint.json").unlink()
    assert_refuses_to_start(own_agent, pinned)

    wider = make_cgroup(own_agent.root / "wider")
    (wider / "cpuset.cpus").write_text("2-5")
    agent = own_agent.start(wrapper=inside(wider))
    assert {allowed(tid) for tid in threads(agent.process.pid)} == {"4-5"}
    assert "has none of the reserved CPUs (0-1)" in agent.log


@pytest.mark.once
def test_agent_in_a_pod_runs_where_its_pod_is_put(own_agent):
    cgroup = Pod(own_agent, "cpuwarden").create("main", 2000)
    (cgroup / "cpuset.cpus").write_text("2-3")
    for _ in ("first", "with a checkpoint"):
        agent = own_agent.start(*FLAGS, wrapper=inside(cgroup))
        assert allowed(agent.process.pid) == agent.status()["exclusive"] == "2-3"
        agent.stop()
