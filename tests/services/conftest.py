import shutil
import socket
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest
from engines import Engine
from host import INSTALLATION, UNITS, WORKLOADS, attempt, journal, run, systemctl, uninstall


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "second_boot: run last, on Linux 6.1 with isolated CPUs")
    config.addinivalue_line("markers", "slow: run only with FULL=1 or ONLY=")
    config.addinivalue_line("markers", "latest: run on --kernel latest, with FULL=1 or ONLY=")
    config.addinivalue_line("markers", "lived_in: run by make test-lived-in")
    config.addinivalue_line("markers", "no_engines: run by it too, on Linux 6.1 with only systemd")
    if socket.gethostname() != "guest":
        raise pytest.UsageError("these tests change the machine; run them with make test-services")


@pytest.fixture(scope="session", autouse=True)
def installed() -> None:
    run("cp", "-r", f"{INSTALLATION}/.", "/")
    # A test restarts it more often than its unit allows.
    (UNITS / "redis-server.service.d").mkdir()
    (UNITS / "redis-server.service.d/test.conf").write_text("[Unit]\nStartLimitIntervalSec=0\n")
    systemctl("daemon-reload")


@pytest.fixture(autouse=True)
def tidy() -> Iterator[None]:
    yield
    print(journal("cpuwarden"))
    shutil.rmtree(WORKLOADS, ignore_errors=True)
    uninstall()


@pytest.fixture
def service() -> Iterator[Callable[..., str]]:
    """Starts a transient service with those properties, and gives its name."""
    names = []

    def start(name: str, *properties: str, command: tuple[str, ...] = ("sleep", "1h")) -> str:
        names.append(f"{name}.service")
        run("systemd-run", "--collect", "--service-type=exec", f"--unit={name}",
            *(f"--property={each}" for each in properties), *command)
        return names[-1]

    yield start
    attempt("systemctl", "stop", *names)


@pytest.fixture(scope="session")
def image(tmp_path_factory: pytest.TempPathFactory) -> Path:
    archive = tmp_path_factory.mktemp("image") / "root.tar"
    run("tar", "-cf", archive, "-C", Path(shutil.which("busybox") or "").parent, "busybox")
    return archive


@pytest.fixture
def engine(request: pytest.FixtureRequest, image: Path) -> Iterator[Engine]:
    name, driver = request.param
    engine = Engine(name, driver, image)
    yield engine
    engine.remove_all()
