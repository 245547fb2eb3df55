"""`run` on CPUs that the operator names."""
import os

import pytest
from agent import RESERVED

pytestmark = [pytest.mark.once, pytest.mark.slow]


def test_run_gets_exactly_the_named_cpus_or_is_told_who_has_them(own_agent):
    agent = own_agent.start(*RESERVED, "--exclusive-cpus", "3-7")
    assert agent.run("--cpuset", "3,6", "--name", "db").first_cpus == {3, 6}
    agent.restart()
    for flags, cause in [(("--cpuset", "5-6"), "CPUs 6 are taken: 6 by host/db/db"),
                         (("--cpuset", "2"), "outside --exclusive-cpus"),
                         (("--cpuset", "4", "--cpus", "2"), "give only one"),
                         (("--cpuset", "4", "--qos", "burstable"), "only a Guaranteed")]:
        refused = agent.cli("run", *flags, "--", "true")
        assert refused.returncode == 125 and cause in refused.stderr
    assert "exactly the CPUs" in agent.cli("resize", "db", "--cpus", "3").stderr
    assert agent.run("--cpus", "3").first_cpus == {4, 5, 7}


def test_only_an_owner_is_told_its_cpus(agent_with):
    agent, stale = agent_with(*RESERVED), {**os.environ, "CPUWARDEN_CPUS": "0"}
    told = [agent.cli("run", "--cpus", amount, "--", "printenv", "CPUWARDEN_CPUS", env=stale).stdout
            for amount in ("2", "500m")]
    assert told == ["2-3\n", ""]


def test_run_prefers_its_devices_node_with_no_topology_policy_or_says_why_not(agent_with):
    agent = agent_with(*RESERVED)
    assert agent.run("--cpus", "2", "--device", "eth1").first_cpus == {4, 5}
    for flags, why in [(("--cpuset", "2"), "but were asked for by number"),
                       (("--cpus", "500m"), "has no CPUs of its own")]:
        done = agent.cli("run", *flags, "--device", "eth1", "--", "true")
        assert done.returncode == 0 and why in done.stderr
