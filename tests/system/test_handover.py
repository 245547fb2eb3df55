"""What a new owner sees of its neighbours, at its first instruction."""
import subprocess

from agent import NO_SWEEP, STRICT
from invariants import THREADS_FILE
from machine import CPUWARDEN, WORKLOAD, allowed, cpus

# Built-ins only, so that the look comes as early as it can.
LOOK_AROUND = f"""
for file in "$0"/kubepods/besteffort/*/*/{THREADS_FILE}; do
    while read -r tid; do
        while read -r key value; do
            [ "$key" != Cpus_allowed_list: ] || echo "$value"
        done </proc/$tid/status
    done <"$file"
done
"""


def test_busy_and_starting_neighbours_have_left(agent_with):
    agent = agent_with(*STRICT, *NO_SWEEP)
    s = agent.run(mode="spin", threads=2)
    assert allowed(s.pid) == "2-7"
    starting = [subprocess.Popen([CPUWARDEN, "run", *agent.socket, "--", WORKLOAD, "sleep"],
                                 stdout=subprocess.PIPE) for _ in range(3)]
    try:
        seen = agent.cli("run", "--cpus", "2", "--", "sh", "-c", LOOK_AROUND, agent.tree).stdout
        assert all(each.stdout.readline() for each in starting)
    finally:
        for each in starting:
            each.kill()
            each.wait()
    assert len(seen.split()) >= 2 and cpus(",".join(seen.split())) == cpus("4-7")
    assert not agent.violations()
