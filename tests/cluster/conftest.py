"""Fixtures for the tests that run under `tools/vm --cluster`."""

from collections.abc import Iterator

import pytest

from kubelet_node import IMAGE_ARCHIVE, KubeletNode


@pytest.fixture(scope="session")
def shared_node() -> Iterator[KubeletNode]:
    """One node for all tests, as starting it is slow. Pods made on it stay until deleted."""
    if not IMAGE_ARCHIVE.exists():
        pytest.exit("these tests take over the machine; run them under tools/vm --cluster", 2)
    node = KubeletNode()
    try:
        node.start()
        yield node
    finally:
        node.stop()


@pytest.fixture
def node(shared_node: KubeletNode) -> Iterator[KubeletNode]:
    """The node, with the pods that the test creates deleted after it."""
    earlier = list(shared_node.pods)
    yield shared_node
    shared_node.delete(*(pod for pod in shared_node.pods if pod not in earlier))
