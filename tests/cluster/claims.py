"""Pods with claims, and what the agent offers them."""

from typing import Any

from kubelet_node import KubeletNode
from pods import Pod, Resources, witness

API = "/apis/resource.k8s.io/v1"
NUMA_NODE = "resource.kubernetes.io/numaNode"


def cpus(count: int, name: str = "cpus", numa: int | None = None) -> object:
    """As dra-driver-cpu's users write it."""
    expression = f'device.attributes["resource.kubernetes.io"].numaNode == {numa}'
    selectors = [] if numa is None else [{"cel": {"expression": expression}}]
    return {"name": name, "exactly": {"deviceClassName": "dra.cpu", "selectors": selectors,
                                      "capacity": {"requests": {"dra.cpu/cpu": str(count)}}}}


def claiming(node: KubeletNode, name: str, resources: Resources, *requests: object,
             **more: object) -> Pod:
    devices: dict[str, object] = {"requests": requests, **more}
    assert node.api.create(f"{API}/namespaces/default/resourceclaimtemplates", {
        "metadata": {"name": name}, "spec": {"spec": {"devices": devices}}})
    return witness(name, {**resources, "claims": [{"name": "own"}]},
                   resourceClaims=[{"name": "own", "resourceClaimTemplateName": name}])


def slices(node: KubeletNode) -> Any:
    return node.api.get(f"{API}/resourceslices?fieldSelector=spec.driver=cpuwarden")["items"]


def wait_for_offer(node: KubeletNode, *wanted: int) -> None:
    """The capacity of each NUMA node, in one whole generation of the pool."""
    def is_offered() -> bool:
        specs = [each["spec"] for each in slices(node)]
        pools = {(each["pool"]["generation"], each["pool"]["resourceSliceCount"]) for each in specs}
        offer = {device["attributes"][NUMA_NODE]["int"]: device["capacity"]["dra.cpu/cpu"]["value"]
                 for each in specs for device in each["devices"]}
        return (offer == {numa: str(count) for numa, count in enumerate(wanted) if count}
                and [count for _, count in pools] == [len(specs)])

    node.wait_for(f"the offer {wanted}", is_offered, 120)
