import os
import subprocess
from pathlib import Path
from typing import Iterator

import pytest

from prometheus import DEADLINE, ROOT, Prometheus, wait_for


@pytest.fixture(scope="session")
def programs() -> Path:
    """The directory that holds prometheus and promtool."""
    return Path(subprocess.check_output([ROOT / "tools/guest/image", "prometheus"],
                                        text=True).strip())


@pytest.fixture(scope="session")
def agent_address() -> Iterator[str]:
    binary = os.environ.get("CPUWARDEN", ROOT / "build/cpuwarden")
    with subprocess.Popen([ROOT / "tests/monitoring/scene", binary], text=True,
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as scene:
        assert scene.stdin and scene.stdout
        address = scene.stdout.readline().strip()
        assert address, "the agent did not start"
        yield address
        scene.stdin.close()
        assert scene.wait(DEADLINE) == 0


@pytest.fixture(scope="session")
def prometheus(programs: Path, agent_address: str,
               tmp_path_factory: pytest.TempPathFactory) -> Iterator[Prometheus]:
    server = Prometheus(programs / "prometheus", tmp_path_factory.mktemp("prometheus"),
                        agent_address)
    try:
        server.wait_until_ready()
        wait_for("a repair between two scrapes",
                 lambda: server.query("increase(cpuwarden_repairs_total[1m]) > 0"))
        yield server
    finally:
        server.stop()
