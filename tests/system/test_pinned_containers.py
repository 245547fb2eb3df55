"""Which container has a pin, beside a stand-in for Docker. tests/services has the real one."""
import json
import os
from contextlib import closing

import pytest
from agent import NO_SWEEP, RESERVED, start_workload
from intruders import Hog
from invariants import Stillness, check_repairs_go_on
from machine import WORKLOAD, allowed, make_cgroup, move, wait_for
from pinning import BATCH, events, pins

pytestmark = [pytest.mark.once, pytest.mark.slow]
TWO = {"cpuwarden.cpus": "2"}


def wait_for_cpus(task, wanted):
    wait_for(f"CPUs {wanted}", lambda: allowed(task.pid) == wanted)


def catch_up(agent):
    """Has the agent list the containers."""
    assert "lists no container" in agent.cli("pin", "docker/none", "--cpus", "1").stderr


@pytest.mark.core
def test_a_rename_moves_no_container(docker, own_agent):
    agent = own_agent.start(*RESERVED, *NO_SWEEP)
    filler = agent.run("--cpus", "2")
    labelled, named = docker.run("feed", TWO), docker.run("db")
    wait_for_cpus(labelled, "4-5")
    assert agent.cli("pin", "docker/db", "--cpus", "2").returncode == 0
    filler.kill()
    wait_for("both to be set up", lambda: agent.status()["exclusive"] == "4-7")

    with closing(Stillness()) as stillness:
        for task in (labelled, named):
            stillness.watch(task.cgroup)
        docker.rename("feed", "feed-old")
        docker.rename("db", "db-old")
        wait_for_cpus(docker.run("feed", TWO), "2-3")
        assert pins(agent) == {"docker/feed-old": "4-5", "docker/feed": "2-3", "docker/db": "6-7"}
        stillness.check()
    assert not events(agent, "change") and agent.container("feed-old")["cpus"] == "4-5"

    wait_for_cpus(docker.run("db"), "6-7")
    wait_for_cpus(named, "0-7")
    assert "docker/db is another container now" in agent.log


def test_a_container_that_is_renamed_in_its_file_too_stays_where_it_is(docker, own_agent):
    agent, file, db = own_agent, own_agent.home / "pins.yaml", docker.run("db")
    file.write_text("[]")
    filler = agent.start(*RESERVED, *NO_SWEEP, "--workloads", str(file)).run("--cpus", "2")
    file.write_text("{target: docker/db, cpus: 2}")
    assert agent.cli("reload").returncode == 0
    wait_for_cpus(db, "4-5")
    filler.kill()
    wait_for("better CPUs to be free", lambda: agent.status()["exclusive"] == "4-5")

    with closing(Stillness()) as stillness:
        stillness.watch(db.cgroup)
        docker.rename("db", "feed")
        file.write_text("{target: docker/feed, cpus: 2}")
        assert agent.cli("reload").returncode == 0
        assert pins(agent) == {"docker/feed": "4-5"}
        stillness.check()


def test_time_that_is_lost_after_a_rename_is_told_under_the_new_name(docker, own_agent):
    agent, task = own_agent.start(*RESERVED, *NO_SWEEP), docker.run("feed", TWO)
    wait_for_cpus(task, "2-3")
    docker.rename("feed", "old")
    catch_up(agent)
    wait_for("the new name", lambda: agent.container("old"))
    with Hog.start(cpu=2) as hog:
        taken = hog.wait_until_it_has_run(0.3)
    assert json.loads(agent.cli("why", "old", "-o", "json").stdout)["seconds"]["host"] > 0.9 * taken


def test_a_namesake_of_a_containers_cgroup_takes_nothing(job, docker, own_agent):
    agent, db = own_agent.start(*RESERVED, *NO_SWEEP), docker.run("db", TWO)
    wait_for_cpus(db, "2-3")
    namesake = job(db.cgroup.name)
    catch_up(agent)
    assert allowed(namesake.pid) == "0-7"
    check_repairs_go_on(db.cgroup)
    agent.restart()
    catch_up(agent)
    assert (allowed(db.pid), allowed(namesake.pid)) == ("2-3", "0-7")

    # While the container is stopped there is no cgroup to prefer, and only the owner tells.
    docker.containers["stopped"] = {"Id": "e" * 64, "State": "exited", "Labels": TWO}
    os.chown(make_cgroup(BATCH / "delegated"), 65534, 65534)
    for parent in (BATCH / "delegated", make_cgroup(BATCH / ("f" * 64))):
        impostor = start_workload(WORKLOAD, "sleep", "1")
        agent.workloads.append(impostor)
        move(impostor.pid, make_cgroup(parent / ("e" * 64)))
    catch_up(agent)
    assert pins(agent) == {"docker/db": "2-3"}


def test_a_label_that_comes_from_the_image_takes_nothing(docker, own_agent):
    agent = own_agent.start(*RESERVED, *NO_SWEEP)
    greedy = {"cpuwarden.cpuset": "2-7", "cpuwarden.idle-siblings": "enable"}
    inherited = docker.run("inherited", image_labels=greedy)
    wait_for_cpus(docker.run("own", TWO, image_labels=greedy), "2-3")
    assert (pins(agent), allowed(inherited.pid)) == ({"docker/own": "2-3"}, "0-7")
    [refusal] = events(agent, "refusal")
    assert "an image cannot ask for CPUs" in refusal["message"]


def test_a_label_that_cannot_be_met_leaves_the_cpuset_until_it_can(docker, own_agent):
    agent = own_agent.start(*RESERVED, *NO_SWEEP)
    filler = agent.run("--cpus", "6")
    task = docker.run("db", TWO, cpuset="1")
    wait_for("its pin", lambda: pins(agent) == {"docker/db": ""})
    assert allowed(task.pid) == "1" and len(events(agent, "refusal")) == 1
    filler.kill()
    wait_for_cpus(task, "2-3")


def test_unpin_hands_a_container_back_to_its_label(docker, own_agent):
    agent, task = own_agent.start(*RESERVED, *NO_SWEEP), docker.run("db", TWO)
    wait_for_cpus(task, "2-3")
    assert agent.cli("pin", "docker/db", "--cpuset", "6-7").returncode == 0
    assert "its label pins it from now on" in agent.cli("unpin", "docker/db").stderr
    [pin] = agent.status()["pins"]
    assert (pin["origin"], pin["cpus"], allowed(task.pid)) == ("label", "6-7", "6-7")
