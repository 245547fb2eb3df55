"""Taking over from an agent whose maps have another layout."""
import subprocess

import pytest
from agent import NO_SWEEP, STRICT
from machine import BUILD, allowed, cgroup_of, make_cgroup, move, wait_for


@pytest.mark.once
def test_other_layout_leaves_no_gap_and_no_pins(own_agent):
    agent = own_agent
    other = BUILD / "other-layout/cpuwarden"
    agent.start(*STRICT, *NO_SWEEP, wrapper=["sh", "-c", f'exec {other} "$@"'])
    g, s = agent.run("--cpus", "2"), agent.run(threads=2)
    stay = agent.run()
    old = subprocess.check_output(["bpftool", "map", "show", "pinned", agent.pins / "v0/tasks"],
                                  text=True)
    agent.stop()
    assert "value 48B" in old and allowed(g.pid) == "2-3"

    move(s.pid, make_cgroup(agent.root / "outside"))
    (stay.cgroup / "cpuset.cpus").write_text("0-7")
    agent.start()
    agent.wait_for_repair("escape")
    assert cgroup_of(s.pid) == s.cgroup
    assert [allowed(each.pid) for each in (g, s, stay)] == ["2-3", "4-7", "4-7"]
    assert [each.name for each in agent.pins.iterdir()] == ["v1"]
    wait_for("the old map to be freed", lambda: subprocess.run(
        ["bpftool", "map", "show", "id", old.split(":")[0]], capture_output=True).returncode)
