"""Peers that stop answering or reading. Each is a stand-in, inside the guest."""
import fcntl
import http.client
import os
import resource
import shutil
import signal
import socket
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import invariants
import pytest
import soak
from agent import NO_SWEEP, STRICT, Agent
from intruders import frozen
from invariants import Footprint
from machine import allowed, read, remove_cgroup, wait_for
from pod_tree import Pod

pytestmark = [pytest.mark.once, pytest.mark.memory]

ACCOUNT = Path("/run/secrets/kubernetes.io/serviceaccount")
BUS = Path("/run/dbus/system_bus_socket")
MOST_SCRAPERS, MOST_CONTROL_CLIENTS = 64, 256


@contextmanager
def silent_server(family, address):
    """The kernel accepts for it, and nothing ever answers."""
    with socket.socket(family) as server:
        server.bind(address)
        server.listen(1024)
        server.settimeout(120)
        yield server


@pytest.fixture(scope="module")
def api_server():
    ACCOUNT.mkdir(parents=True)
    (ACCOUNT / "token").write_text("unused")
    shutil.copy(Path(__file__).with_name("unused-ca.crt"), ACCOUNT / "ca.crt")
    with silent_server(socket.AF_INET, ("127.0.0.1", 0)) as server:
        yield server
    shutil.rmtree(ACCOUNT)


@pytest.fixture(scope="module")
def node(api_server):
    """Its API server hangs throughout. Its log passes through a `cat`, which can be stopped."""
    agent = Agent()
    relay = f'exec 2> >(echo $BASHPID >{agent.home}/reader; exec cat >&2); exec "$@"'
    agent.start(*STRICT, *NO_SWEEP, "--allocator", "agent", "--node-name", "guest", wrapper=[
        "bash", "-c", relay, "bash", "env", "KUBERNETES_SERVICE_HOST=127.0.0.1",
        f"KUBERNETES_SERVICE_PORT={api_server.getsockname()[1]}"])
    resource.setrlimit(resource.RLIMIT_NOFILE, (8192, 8192))
    yield agent, agent.run("--cpus", "2")
    agent.destroy()


@pytest.fixture
def agent(node):
    node[0].forget_the_past()
    yield node[0]
    print(node[0].log[-8000:])


@pytest.fixture
def g(node):
    return node[1]


def check_still_serves(agent, g):
    invariants.check_repairs_go_on(g.cgroup)
    assert agent.run("--cpus", "2").first_cpus == {4, 5}
    agent.workloads.pop().kill()
    assert agent.get("/healthz")[0] == 200
    invariants.check(agent)


def connect(stack, family, address, request):
    client = stack.enter_context(socket.socket(family))
    client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1)
    client.connect(address)
    client.sendall(request)
    return client


def test_hung_api_server(agent, g, api_server):
    with ExitStack() as stack:
        stack.enter_context(api_server.accept()[0])
        check_still_serves(agent, g)
        before = Footprint.of(agent)
        # Each would be an Event. The soak outlasts the agent's patience, and sees it try again.
        for _ in range(soak.count(20, 1000)):
            invariants.check_repairs_go_on(g.cgroup)
        for _ in range(soak.count(0, 4)):
            stack.enter_context(api_server.accept()[0])
        assert agent.gauge("api_server_connected") == 0
        before.check_flat(agent, descriptors=3)


def unsent_to(client):
    """The bytes that wait in the agent's end of the connection, or None if that end has gone."""
    port = f":{client.getsockname()[1]:04X}"
    rows = map(str.split, Path("/proc/net/tcp").read_text().splitlines())
    return next((int(row[4].split(":")[0], 16) for row in rows if row[2].endswith(port)), None)


def test_stalled_scrapers(agent, g):
    address, request = ("127.0.0.1", agent.port), b"GET /metrics HTTP/1.1\r\nHost: guest\r\n\r\n"
    before = Footprint.of(agent)
    with ExitStack() as stack:
        for number in range(soak.count(150, 2000)):
            connect(stack, socket.AF_INET, address, request if number % 10 == 0 else request[:9])
        assert agent.get("/healthz")[0] == 200
        assert Footprint.of(agent).descriptors <= before.descriptors + MOST_SCRAPERS + 8

        # One that asks on and on, and reads nothing.
        greedy = connect(stack, socket.AF_INET, address, b"")
        greedy.settimeout(1)
        with suppress(TimeoutError, ConnectionError):
            for _ in range(16):
                greedy.sendall(request * 25000)
        before.check_resident(agent, 2048)
        check_still_serves(agent, g)
    before.check_flat(agent, kib=2048, descriptors=3)


@pytest.mark.slow
def test_scraper_is_dropped_for_its_own_delay_but_not_for_the_agents(agent):
    patient = http.client.HTTPConnection("127.0.0.1", agent.port, timeout=30)
    with ExitStack() as stack:
        stack.callback(patient.close)
        patient.request("GET", "/healthz")
        patient.getresponse().read()
        deaf = connect(stack, socket.AF_INET, ("127.0.0.1", agent.port),
                       b"GET /metrics HTTP/1.1\r\nHost: guest\r\n\r\n" * 200)
        wait_for("a full window", lambda: unsent_to(deaf))
        with frozen(agent):
            patient.request("GET", "/healthz")
            wait_for("the end of the one that reads nothing", lambda: unsent_to(deaf) is None)
        assert patient.getresponse().status == 200


def test_stalled_control_clients(agent, g):
    def stall(stack, count):
        for number in range(count):
            connect(stack, socket.AF_UNIX, agent.socket[1], [b"", b'{"command":'][number % 2])

    before = Footprint.of(agent)
    with ExitStack() as stack:
        stall(stack, 200)
        check_still_serves(agent, g)
        stall(stack, soak.count(200, 2000))
        wait_for("the agent to have its fill", lambda: Footprint.of(agent).descriptors
                 >= before.descriptors + MOST_CONTROL_CLIENTS - 3)
        invariants.check_repairs_go_on(g.cgroup)
        assert agent.get("/healthz")[0] == 200
        assert Footprint.of(agent).descriptors <= before.descriptors + MOST_CONTROL_CLIENTS + 3
    invariants.check(agent)
    before.check_flat(agent, kib=8 * MOST_CONTROL_CLIENTS, descriptors=3)


def test_stalled_log_reader(agent, g):
    reader = int((agent.home / "reader").read_text())
    before = Footprint.of(agent)
    os.kill(reader, signal.SIGSTOP)
    try:
        # Or its last read could empty the pipe again.
        wait_for("the reader to stop", lambda: ") T " in read(Path(f"/proc/{reader}/stat")))
        with open(f"/proc/{reader}/fd/0", "wb", buffering=0) as pipe:
            fcntl.fcntl(pipe, fcntl.F_SETFL, os.O_NONBLOCK)
            while pipe.write(b" " * 4095 + b"\n"):
                pass
        for _ in range(soak.count(10, 1000)):
            invariants.check_repairs_go_on(g.cgroup)
        check_still_serves(agent, g)
        assert agent.counter('events_dropped_total{source="log"}') > 0
    finally:
        os.kill(reader, signal.SIGCONT)
    wait_for("the log to go on", lambda: invariants.check_repairs_go_on(g.cgroup)
             or "drift:" in agent.log)
    before.check_flat(agent, descriptors=3)


def test_hung_dbus(agent, g):
    BUS.parent.mkdir(exist_ok=True)
    with ExitStack() as stack:
        bus = stack.enter_context(silent_server(socket.AF_UNIX, str(BUS)))
        stack.callback(BUS.unlink)
        stack.callback(remove_cgroup, agent.root.with_suffix(".slice"))
        main = Pod(agent, "db", systemd=True).start("main", 2000)
        stack.callback(main.kill)
        wait_for("the pod to be placed", lambda: allowed(main.pid) == "4-5")
        agent.wait_for_log(r"cannot tell systemd our cpusets over D-Bus \(Connection timed out\)")
        before = Footprint.of(agent)
        for _ in range(soak.count(2, 10)):
            stack.enter_context(bus.accept()[0])
            invariants.check_repairs_go_on(main.cgroup)
        assert agent.gauge("systemd_connected") == 0
        invariants.check(agent)
        before.check_flat(agent, descriptors=3)
