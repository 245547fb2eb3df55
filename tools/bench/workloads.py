"""Workloads of `cpuwarden run`."""
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from agent import Agent
from node import remove_tree
from sandbox import BenchError, Sandbox, make_cgroup

# One by one, each would wait for an RCU grace period to join its cgroups.
STARTS_AT_ONCE = 10


@contextmanager
def fresh_run_tree(sandbox: Sandbox) -> Iterator[None]:
    """Each agent makes the tree of `run` anew, below a root that is as a host's would be."""
    def remove_run_tree() -> None:
        for root in (sandbox.cpuset_root, sandbox.cpu_root):
            remove_tree(root / "cpuwarden")

    remove_run_tree()
    if not sandbox.is_v2:
        # Or the tree would inherit it, and spare the agent its writes.
        (make_cgroup(sandbox.cpuset_root) / "cgroup.clone_children").write_text("0")
    yield
    remove_run_tree()


def run_workload(agent: Agent, *command: object) -> subprocess.Popen[bytes]:
    """The command must end with its input, so that it cannot outlive us."""
    return subprocess.Popen([agent.build.binary, "run", "--socket", agent.socket, "--",
                             *map(str, command)],
                            bufsize=0, stdin=subprocess.PIPE, stdout=subprocess.PIPE)


def start_workloads(agent: Agent, count: int) -> list[subprocess.Popen[bytes]]:
    """Each is a `cat`, whose echo shows that it runs."""
    workloads = [run_workload(agent, "cat") for _ in range(count)]
    for workload in workloads:
        assert workload.stdin and workload.stdout
        with workload.stdout, suppress(BrokenPipeError):
            workload.stdin.write(b"\n")
            if workload.stdout.read(1):
                continue
        raise BenchError(f"a workload ended with status {workload.wait()}")
    return workloads
