"""CPUs that another manager holds: a partition on v2, an exclusive cpuset on v1."""
import json

import pytest
from agent import NO_SWEEP, STRICT
from machine import V2, allowed, make_cgroup, mount, read, remove_cgroup, wait_for

pytestmark = pytest.mark.slow


@pytest.fixture
def hold(no_shared_agent):
    holder = mount() / "other"

    def take(cpu_list):
        if not cpu_list:
            if V2 and holder.exists():
                (holder / "cpuset.cpus.partition").write_text("member")
            remove_cgroup(holder)
            return
        (make_cgroup(holder) / "cpuset.cpus").write_text(cpu_list)
        name, value = ("cpuset.cpus.partition", "isolated") if V2 else ("cpuset.cpu_exclusive", "1")
        (holder / name).write_text(value)
        assert read(holder / name) == value

    yield take
    take("")


def test_held_cpus_are_named_left_out_and_used_once_free(own_agent, hold):
    hold("2-3")
    agent = own_agent
    checked = agent.cli("check", *STRICT)
    assert checked.returncode == 0 and "CPUs 2-3 are held by cgroup /other" in checked.stdout

    agent.start(*STRICT, *NO_SWEEP)
    g, s = agent.run("--cpus", "2"), agent.run()
    assert (g.first_cpus, s.first_cpus) == ({4, 5}, {6, 7})
    assert agent.status()["withheld"] == [{"cpus": "2-3", "cgroup": "/other"}]
    assert "2-3, by /other" in agent.cli("status").stdout
    assert agent.gauge('withheld_cpus{cgroup="/other"}') == 2
    refused = agent.cli("run", "--cpus", "4", "--", "true")
    assert refused.returncode == 125 and "held by cgroup /other" in refused.stderr

    hold("")
    wait_for("the CPUs to be shared", lambda: allowed(s.pid) == "2-3,6-7")
    assert (allowed(g.pid), agent.status()["withheld"], agent.violations()) == ("4-5", [], {})


@pytest.mark.skipif(not V2, reason="on v1 nobody can take CPUs that our cpusets have")
def test_cpu_that_is_taken_from_an_owner_is_replaced(own_agent, hold):
    agent = own_agent.start(*STRICT, *NO_SWEEP)
    g, s = agent.run("--cpus", "2", mode="tick"), agent.run(mode="tick")
    hold("3,7")
    wait_for("another CPU", lambda: (allowed(g.pid), allowed(s.pid)) == ("2,6", "4-5"))
    hold("")
    wait_for("the CPUs to be shared", lambda: allowed(s.pid) == "3-5,7")
    assert (allowed(g.pid), agent.violations()) == ("2,6", {})


def test_check_fails_if_every_reserved_cpu_is_held(own_agent, hold):
    hold("2-3")
    checked = own_agent.cli("check", "--reserved-cpus", "2-3", "-o", "json")
    assert checked.returncode == 1
    assert "/other, and so is every reserved CPU" in json.dumps(json.loads(checked.stdout))
