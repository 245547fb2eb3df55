"""What only CRI-O does: it has a monitor for each container, and hooks that tune one."""
import os

import pytest
from pods import exclusive
from runtime import CRIO_PROGRAMS
from warden import output

pytestmark = [pytest.mark.step("allocate"),
              pytest.mark.skipif(CRIO_PROGRAMS is None, reason="it needs CRIO=DIR")]


def tuned_by_crio(node, name, annotations, **options):
    node.api.create("/apis/node.k8s.io/v1/runtimeclasses",
                    {"metadata": {"name": "performance"}, "handler": "performance"})
    return exclusive(name, annotations=annotations, extra={"runtimeClassName": "performance"},
                     **options)


def test_conmon_keeps_off_exclusive_cpus(node, agent):
    node.run(pod := exclusive("watched"))
    for each in (pod, agent.g, agent.s):
        conmon = int(output("ps", "-o", "ppid=", str(node.container(each).pid)))
        assert os.sched_getaffinity(conmon) == {0, 1, 6, 7}


def test_resize_keeps_the_mixed_cpus_that_crio_has_added(node, agent):
    node.run(pod := tuned_by_crio(node, "mixed", {"cpu-shared.crio.io/main": "enable"}))
    assert node.container(pod).allowed_cpus() == "1,4-5"
    node.resize(pod, "3")
    agent.wait_for_cpus("2-3", "7", "7")
    node.wait_for("the growth", lambda: node.container(pod).allowed_cpus() == "1,4-6", 60)


def test_crio_is_not_left_to_tune_a_container_that_shares(node, agent):
    agent.set_flags("--exclusive-namespaces", "default")
    agent.wait_for_metric("nri_connected", 1)
    node.create(pod := tuned_by_crio(node, "sharer", {"cpu-quota.crio.io": "disable"},
                                     namespace="tenant"))
    agent.wait_for_event(pod, "CRI-O would apply its pod's crio.io annotations")
    assert "waiting" in node.status(pod)["containerStatuses"][0]["state"]
