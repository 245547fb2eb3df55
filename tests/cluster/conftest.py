"""Fixtures for the tests that run under `tools/cluster`."""

import os
from collections.abc import Iterator
from pathlib import Path

import pytest

from containerd import Containerd
from crio import CriO
from kubelet_node import BUSYBOX_ARCHIVE, HAS_REBOOTED, KubeletNode
from runtime import CRIO_PROGRAMS
from warden import SETTLED, STEPS, Warden

AGENT_ARCHIVE = Path(__file__).parents[2] / "build/cpuwarden-image.tar"


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "step(name): the step of warden.py that the test needs")
    config.addinivalue_line("markers", "short: also run by make test-cluster-short")
    config.addinivalue_line("markers", "once: the same under every runtime, so run under the first")


def step_of(test: pytest.Item) -> str:
    marker = test.get_closest_marker("step")
    if not marker or marker.args[0] not in STEPS:
        raise pytest.UsageError(f"{test.nodeid} needs pytest.mark.step with one of {list(STEPS)}")
    return str(marker.args[0])


def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    """The node only goes forward, so the steps decide the order, whatever was asked for."""
    items.sort(key=lambda test: list(STEPS).index(step_of(test)))
    if HAS_REBOOTED:
        items[:] = [test for test in items if step_of(test) == "reboot"]


def pytest_runtest_logreport(report: pytest.TestReport) -> None:
    """The summary may be half an hour away."""
    if report.failed:
        print("", *(line for line in report.longreprtext.splitlines() if line[:1] in ("E", ">")),
              sep="\n", flush=True)


@pytest.fixture(scope="session")
def shared_node() -> Iterator[KubeletNode]:
    """One node for all tests, as starting it is slow. Pods made on it stay until deleted."""
    version = os.environ.get("CPUWARDEN_CONTAINERD")
    if not version or not BUSYBOX_ARCHIVE.exists():
        pytest.exit("these tests take over the machine; run them under tools/cluster", 2)
    node = KubeletNode(CriO(CRIO_PROGRAMS) if CRIO_PROGRAMS else Containerd(version))
    try:
        node.start()
        yield node
    finally:
        node.stop()


@pytest.fixture(scope="session")
def agent_image(shared_node: KubeletNode) -> None:
    """Put the image that deploy/ names on the node."""
    assert AGENT_ARCHIVE.exists(), f"{AGENT_ARCHIVE} is missing; run make image"
    if not HAS_REBOOTED:
        shared_node.runtime.import_image(AGENT_ARCHIVE)


@pytest.fixture
def node(shared_node: KubeletNode) -> Iterator[KubeletNode]:
    """The node, with the pods that the test creates deleted after it."""
    earlier = list(shared_node.pods)
    yield shared_node
    shared_node.delete(*(pod for pod in shared_node.pods if pod not in earlier))


@pytest.fixture(scope="session")
def shared_warden(shared_node: KubeletNode, agent_image: None) -> Warden:
    warden = Warden(shared_node)
    if HAS_REBOOTED:
        warden.resume()
    else:
        warden.begin()
    return warden


@pytest.fixture
def warden(request: pytest.FixtureRequest, shared_warden: Warden,
           node: KubeletNode) -> Iterator[Warden]:
    """The agent at the step that the test is marked with."""
    shared_warden.go_to(step_of(request.node))
    yield shared_warden
    print(shared_warden.log())


@pytest.fixture
def agent(node: KubeletNode, warden: Warden) -> Warden:
    """Allocating through NRI, with the three pods in place, whatever the last test did."""
    if not node.runtime.nri:
        node.restart_runtime()
    shared = "1,4-7" if warden.step == "dra" else SETTLED[1]
    warden.wait_for_cpus(SETTLED[0], shared, shared)
    warden.wait_for_metric("api_server_connected", 1)
    warden.wait_for_metric("nri_connected", 1)
    return warden
