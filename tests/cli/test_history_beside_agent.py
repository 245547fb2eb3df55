"""What `why` and `events` take from an agent that runs, and what only from the disk."""
import json
import subprocess
import time

import pytest

from planning import BINARY
from stand_in import StandIn
from test_history import OWNER, run

NOW = int(time.time())


def event(message, age=5):
    return {"time": time.strftime("%Y-%m-%dT%H:%M:%S.000000Z", time.gmtime(NOW - age)),
            "kind": "drift", "message": message, "container": OWNER}


def record(lost, age=5):
    return {**OWNER, "until": (NOW - age) * 10**6, "length": 10**6, "cpus": "2",
            "lost": {"host": lost * 1000}}


def store(directory, stream, *records):
    (directory / "history/v1").mkdir(parents=True, exist_ok=True)
    (directory / f"history/v1/{stream}-00000001.jsonl").write_text(
        "".join(json.dumps(each) + "\n" for each in records))


class Keeper(StandIn):
    """Has one event in memory. It ends a stream with an error, once it has given `live`."""

    def __init__(self, home):
        super().__init__(home / "socket")
        self.history = {"data_dir": str(home / "own"), "warnings": ["the agent's disk is full"]}
        self.recent, self.live = [event("in memory")], [event("live")]

    def answer(self, request):
        if request["command"] == "history":
            return self.history
        if request["command"] == "status":
            return {}
        if not request["wait"]:
            return {"events": self.recent}
        return {"events": [self.live.pop()]} if self.live else {"error": "that was all"}

    def cli(self, *arguments):
        return run(*arguments, "-o", "json", "--socket", self.path)


@pytest.fixture
def agent(tmp_path):
    for name, lost in (("own", 1), ("copy", 2)):
        store(tmp_path / name, "events", event(name))
        store(tmp_path / name, "losses", record(lost))
    (tmp_path / "link").symlink_to("own")
    keeper = Keeper(tmp_path)
    keeper.start()
    yield keeper
    keeper.stop()


def messages(text):
    return [json.loads(line)["message"] for line in text.splitlines()]


@pytest.mark.parametrize("directory, flags, shown, status, said", [
    ("own", [], ["own", "in memory"], 0, "disk is full"),
    ("link/", [], ["own", "in memory"], 0, "disk is full"),
    ("link", ["--follow"], ["own", "in memory", "live"], 1, "that was all"),
    ("copy", [], ["copy"], 0, None),
    ("copy", ["--follow"], ["copy"], 1, "the agent keeps another history"),
    ("copy/history", [], [], 1, "found no history in"),
])
def test_an_agents_events_go_only_with_its_own_history(agent, tmp_path, directory, flags, shown,
                                                       status, said):
    done = agent.cli("events", "--data-dir", f"{tmp_path}/{directory}", *flags)
    assert (messages(done.stdout), done.returncode) == (shown, status)
    assert said in done.stderr if said else not done.stderr


def test_an_agent_in_a_container_is_known_by_its_own_path(agent, tmp_path):
    agent.history = {"root": str(tmp_path), "data_dir": "/own"}
    assert "in memory" in messages(agent.cli("events", "--data-dir", tmp_path / "own").stdout)


def test_a_copy_is_not_continued_by_an_agent_that_comes_later(agent, tmp_path):
    agent.stop()
    with subprocess.Popen([BINARY, "events", "--follow", "-o", "json", "--socket", agent.path,
                           "--data-dir", tmp_path / "copy"], text=True,
                          stdout=subprocess.PIPE, stderr=subprocess.PIPE) as stream:
        next(line for line in stream.stderr if "waiting for the next one" in line)
        agent.start()
        assert messages(stream.stdout.read()) == ["copy"]
        assert "keeps another history" in stream.stderr.read()


@pytest.mark.parametrize("age, seconds", [(4, 0.005), (5, 0.001)], ids=["open", "written since"])
def test_why_counts_an_open_period_once(agent, age, seconds):
    agent.history["open"] = [record(4, age)]
    answer = json.loads(agent.cli("why", "db-0").stdout)
    assert (answer["seconds"]["host"], len(answer["owners"])) == (seconds, 1)


def test_why_answers_though_the_agents_disk_is_stuck(agent):
    agent.history["is_writing"] = True
    done = agent.cli("why", "db-0")
    assert json.loads(done.stdout)["seconds"]["host"] == 0.001 and done.stderr.count("disk") == 1


def test_why_on_a_copy_has_nothing_of_the_agents(agent, tmp_path):
    agent.history["open"] = [record(4, age=4)]
    done = agent.cli("why", "db-0", "--data-dir", tmp_path / "copy")
    assert (json.loads(done.stdout)["seconds"]["host"], done.stderr) == (0.002, "")
