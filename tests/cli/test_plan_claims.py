"""What `plan` makes of claims. CPUs 2-7 are free on NUMA node 0, and 8-15 on node 1."""
import pytest
from planning import plan, pod


def spec(*amounts, **more):
    return {"devices": {"requests": [
        {"name": f"r{place}", "exactly": {"deviceClassName": "dra.cpu", **more, "capacity": {
            "requests": {"dra.cpu/cpu": amount}}}} for place, amount in enumerate(amounts)]}}


def template(*amounts, **more):
    return {"kind": "ResourceClaimTemplate", "metadata": {"name": "t"},
            "spec": {"spec": spec(*amounts, **more)}}


def claimant(name, **use):
    made = pod(name, "100m")
    made["spec"]["resourceClaims"] = [{"name": "own", "resourceClaimTemplateName": "t"}]
    made["spec"]["containers"][0]["resources"]["claims"] = [{"name": "own", **use}]
    return made


def test_each_claim_takes_the_first_numa_node_with_room_or_stays_pending():
    result = plan([claimant("a"), claimant("b"), claimant("c"), pod("plain"), template("5")])
    assert result.column("assignments")[:2] == [{"main": "2-6"}, {"main": "8-12"}]
    assert result.lines[2]["reason"] == "Unschedulable" and result.status == 1
    assert result.lines[3]["assignments"] == {"main": "14-15"} and not result.err


@pytest.mark.parametrize("claim, use, options, cpus", [
    (template("4", "6"), {}, (), "2-5,8-13"),
    (template("4", "6"), {"request": "r1"}, (), "2-7"),
    (template(None), {}, (), "2"),
    (template("1500m"), {}, (), "2-3"),
    (template("1", count=3), {}, (), "2-4"),
    (template("3"), {}, ("--cpu-manager-policy-options", "full-pcpus-only=true"), "2-5")])
def test_amounts(claim, use, options, cpus):
    assert plan([claim, claimant("a", **use)], *options).column("assignments") == [{"main": cpus}]


def test_an_allocated_claim_keeps_its_numa_node():
    running = claimant("a")
    running["status"]["resourceClaimStatuses"] = [{"name": "own", "resourceClaimName": "a-own"}]
    claim = {"kind": "ResourceClaim", "metadata": {"name": "a-own"}, "spec": spec("2"), "status": {
        "allocation": {"devices": {"results": [{"request": "r0", "device": "cpudevnuma001"}]}}}}
    assert plan([claim, running]).column("assignments") == [{"main": "8-9"}]


def test_extended_resource_is_a_claim():
    asking = pod("a", "100m", limits={"deviceclass.resource.kubernetes.io/dra.cpu": 2})
    assert plan([asking]).column("assignments") == [{"main": "2-3"}]


def test_what_is_missing_or_wrong_is_named():
    assert "its claim own is left out" in plan([claimant("a")]).err
    assert "selectors of a claim" in plan([template("1", selectors=[{}]), claimant("a")]).err
    plan([template("many"), claimant("a")]).assert_bad_input("dra.cpu/cpu must be a number")
