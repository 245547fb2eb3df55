import socket

import pytest


def pytest_configure() -> None:
    if socket.gethostname() != "guest":
        raise pytest.UsageError("these tests change the machine; run them with make test-package")
