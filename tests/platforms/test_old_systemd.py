"""systemd before 251, whose device filter has no name."""
import json
import shutil
import subprocess

from agent import NO_SWEEP, STRICT, start_workload
from machine import WORKLOAD, mount, wait_for
from pod_tree import Pod


def output(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


def filters(cgroup):
    listed = json.loads(output("bpftool", "--json", "cgroup", "show", cgroup) or "[]")
    return [each["id"] for each in listed if "device" in each["attach_type"]]


def opens_device(cgroup):
    script = f"echo $$ >{cgroup}/cgroup.procs; exec </dev/nvme0n1"
    return subprocess.run(["sh", "-c", script]).returncode == 0


def filter_of_runcs(bundle):
    """One that allows the disk."""
    (bundle / "rootfs").mkdir()
    shutil.copy("/bin/busybox", bundle / "rootfs")
    output("runc", "spec", "--bundle", bundle)
    spec = json.loads((bundle / "config.json").read_text())
    spec["process"] |= {"terminal": False, "args": ["/busybox", "true"]}
    spec["linux"]["cgroupsPath"] = "/donor"
    spec["linux"]["resources"]["devices"].append({"allow": True, "type": "b", "access": "r"})
    (bundle / "config.json").write_text(json.dumps(spec))
    subprocess.run(["runc", "create", "--bundle", bundle, "donor"], check=True)
    [program] = filters(mount() / "donor")
    return program


def start_scope(agent, name):
    pod = Pod(agent, name, "burstable", systemd=True)
    scope = pod.create("main")
    agent.workloads.append(start_workload(
        "systemd-run", "--quiet", "--scope", f"--slice={pod.cgroup.name}", f"--unit={scope.name}",
        "--property=DevicePolicy=closed", "--property=Delegate=yes", WORKLOAD, "sleep"))
    return scope


def test_device_that_a_hook_granted_survives_and_systemds_own_filter_stays(agent, tmp_path):
    assert output("systemctl", "show", "--value", "--property=Version").startswith("247")
    granted, plain = start_scope(agent, "gpu"), start_scope(agent, "plain")
    [systemds], hooks = filters(granted), filter_of_runcs(tmp_path)
    output("bpftool", "cgroup", "attach", granted, "device", "id", str(hooks), "multi")
    output("bpftool", "cgroup", "detach", granted, "device", "id", str(systemds))
    assert opens_device(granted) and not opens_device(plain)

    agent.start(*STRICT, *NO_SWEEP, "--allocator", "agent", "--cgroup-driver", "systemd")
    for scope in (granted, plain):
        wait_for("systemd to be told", lambda: output(
            "systemctl", "show", "--value", "--property=AllowedCPUs", scope.name) == "2-7")
    agent.stop()
    assert filters(granted) == [hooks]
    assert opens_device(granted) and not opens_device(plain)
