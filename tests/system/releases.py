"""The programs of earlier releases, which `make released` builds from the git history."""
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pytest
from agent import Agent
from machine import BUILD, wait_for
from pod_tree import Pod

from tests.released.record import COMMIT


def program(commit: str = COMMIT) -> Path:
    """Skips the test if there is none, as in a tarball or a shallow clone."""
    path = BUILD / "commits" / commit / "cpuwarden"
    if not path.exists():
        pytest.skip(f"'make released' has not built commit {commit[:7]}")
    return path


@contextmanager
def the_release(agent: Agent, *flags: str, commit: str = COMMIT) -> Iterator[None]:
    """Its clients too, since the control protocol is private to a release."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("agent.CPUWARDEN", str(program(commit)))
        agent.start(*flags)
        assert agent.process and program(commit).samefile(f"/proc/{agent.process.pid}/exe")
        yield
        agent.stop()


def claim(agent: Agent, pod: Pod, *, node: int, count: int) -> None:
    """Has the next agent find a prepared claim of the container "db", as after a reboot."""
    agent.state.mkdir(mode=0o700)
    (agent.state / "claims.json").write_text(json.dumps({"version": 1, "shares": [{
        "claim_uid": "7c1e", "pod_uid": pod.uid, "namespace": pod.namespace, "pod": pod.name,
        "container": "db", "kind": "app", "guaranteed": False, "node": node, "count": count,
        "prepared": True}]}))


def wait_for_record_of_claims(agent: Agent) -> None:
    """Has the agent write its own in place of the one that `claim` planted."""
    record = agent.state / "claims.json"
    record.unlink()
    wait_for("the record of the claims", record.exists)
