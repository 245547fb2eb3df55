"""CPUs that go offline and come back."""
import pytest
from agent import NO_SWEEP, STRICT
from intruders import frozen, wait_for_event
from invariants import effective
from machine import V2, allowed, read, wait_for

pytestmark = pytest.mark.slow


def test_only_free_online_cpus_are_given_out(own_agent, plug):
    plug([3], False)
    agent = own_agent.start(*STRICT, *NO_SWEEP)
    plug([6], False)
    given = [agent.run("--cpus", size).first_cpus for size in ("2", "1", "1")]
    assert sorted(cpu for each in given for cpu in each) == [2, 4, 5, 7]
    assert agent.cli("run", "--cpus", "1", "--", "true").returncode == 125

    plug([3, 6], True)
    assert agent.run("--cpus", "2").first_cpus == {3, 6}


def test_lost_cpu_is_replaced_or_reported_with_the_agent_up_and_down(own_agent, plug):
    agent = own_agent.start(*STRICT, *NO_SWEEP)
    g, h = agent.run("--cpus", "2", "--name", "g"), agent.run("--cpus", "2", "--name", "h")
    s = agent.run()

    def wait_until(*expected):
        wait_for(f"g, h and s on {expected}",
                 lambda: tuple(allowed(each.pid) for each in (g, h, s)) == expected)

    plug([3], False)
    wait_until("2,6", "4-5", "7")
    plug([3], True)
    wait_until("2,6", "4-5", "3,7")

    agent.stop()
    plug([6], False)
    agent.start()
    wait_until("2,7", "4-5", "3")
    plug([3, 7], False)
    assert "has only CPUs 2;" in wait_for_event(agent, "short", "g")["message"]
    assert agent.container("g")["missing_cpus"] == 1
    assert agent.gauge('container_missing_cpus{namespace="host",pod="g",container="g"}') == 1

    agent.stop()
    plug([3, 6, 7], True)
    agent.start()
    wait_until("2-3", "4-5", "6-7")
    assert agent.container("g")["missing_cpus"] == 0
    assert not (agent.state / "checkpoint.json.rejected").exists()


def test_cpu_that_goes_offline_is_no_drift(own_agent, plug):
    agent = own_agent.start(*STRICT, *NO_SWEEP)
    g = agent.run("--cpus", "2")
    with frozen(agent):
        plug([3], False)
        # The write watch makes the enforcer look, before the main thread has replaced the CPU.
        (g.cgroup / "cpuset.cpus").write_text(read(g.cgroup / "cpuset.cpus"))
    wait_for("another CPU", lambda: allowed(g.pid) == "2,4")
    assert (agent.violations(), agent.counter("write_errors_total")) == ({}, 0)


@pytest.mark.skipif(not V2, reason="a v1 cpuset cannot hold an offline CPU")
def test_uninstall_gives_back_a_cpu_that_is_offline(own_agent, plug):
    agent = own_agent.start(*STRICT)
    g = agent.run("--cpus", "2")
    agent.stop()
    plug([7], False)
    assert agent.cli("uninstall").returncode == 0
    plug([7], True)
    wait_for("it to have every CPU", lambda: effective(g.cgroup) == set(range(8)))
