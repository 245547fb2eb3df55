"""Which workload a name means to `why`."""
import json
import time

import pytest

from test_history import run

# Each has lost twice as much as the one before, so a sum tells whose time is in it.
OWNERS = [("host", "cgroup", "host/docker/db"), ("host", "docker", "db.service"),
          ("host", "docker", "db"), ("host", "podman", "db"), ("host", "unit", "redis.service"),
          ("host", "unit", "nginx.service"), ("host", "shop", "db"), ("host", "shop", "cache"),
          ("shop", "db", "main"), ("shop", "db", "proxy"), ("docker", "web", "main"),
          ("test", "unit", "a"), ("test", "unit", "b")]
LOST = {"/".join(owner): 1 << place for place, owner in enumerate(OWNERS)}
SHARERS = [("test", "other", "cache"), ("host", "shop", "logger")]


def identity(parts):
    return dict(zip(("namespace", "pod", "name"), parts))


@pytest.fixture
def why(tmp_path):
    history, now = tmp_path / "history/v1", int(time.time()) - 1
    history.mkdir(parents=True)
    (history / "losses-00000001.jsonl").write_text("".join(
        json.dumps({**identity(owner), "until": now * 10**6, "length": 10**6, "cpus": str(cpu),
                    "lost": {"host": 1 << cpu}}) + "\n" for cpu, owner in enumerate(OWNERS)))
    (history / "events-00000001.jsonl").write_text("".join(
        json.dumps({"time": time.strftime("%Y-%m-%dT%H:%M:%S.000000Z", time.gmtime(now)),
                    "kind": "drift", "container": identity(each)}) + "\n"
        for each in OWNERS + SHARERS))
    return lambda name: run("why", name, "-o", "json", "--socket", tmp_path / "none",
                            "--data-dir", tmp_path)


@pytest.mark.parametrize("name, meant, sharers", [
    ("host/docker/db", ["host/docker/db"], []),
    ("host/podman", ["host/podman/db"], []),
    ("unit/redis", ["host/unit/redis.service"], []),
    ("cache", ["host/shop/cache"], []),
    ("host/shop", ["host/shop/db", "host/shop/cache"], ["host/shop/logger"]),
    ("test/unit", ["test/unit/a", "test/unit/b"], []),
])
def test_an_answer_has_the_losses_and_events_of_one_workload(why, name, meant, sharers):
    answer = json.loads(why(name).stdout)
    assert answer["containers"] == meant
    assert round(answer["seconds"]["host"] * 10**6) == sum(LOST[each] for each in meant)
    assert ["/".join(each["container"].values()) for each in answer["events"]] == meant + sharers


@pytest.mark.parametrize("name, offered", [
    ("docker", ["host/docker/db.service", "host/docker/db"]),
    ("host/unit", ["host/unit/redis.service", "host/unit/nginx.service"]),
    ("unit", ["host/unit/redis.service", "host/unit/nginx.service", "test/unit"]),
    ("main", ["shop/db/main", "docker/web"]),
    ("shop/db", ["host/shop", "shop/db/main", "shop/db/proxy"]),
])
def test_a_name_of_several_is_refused_with_names_that_work(why, name, offered):
    done = why(name)
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr.split("name one of ")[1].strip().split(", ") == offered
    for each in offered:
        assert json.loads(why(each).stdout)["containers"][0].startswith(each)
