"""Kernels that the agent cannot work on."""
import subprocess
from pathlib import Path


def check_both_say(agent, reason):
    started, checked = agent.cli("agent"), agent.cli("check")
    assert (started.returncode, checked.returncode) == (1, 1)
    assert reason in started.stderr and reason in checked.stdout
    assert not agent.state.exists() and not agent.pins.exists()


def test_linux_5_10(agent):
    check_both_say(agent, "has no task storage for BPF tracing programs")


def test_lockdown(agent):
    subprocess.run(["mount", "-t", "securityfs", "none", "/sys/kernel/security"], check=True)
    lockdown = Path("/sys/kernel/security/lockdown")
    lockdown.write_text("integrity")
    assert agent.cli("check").returncode == 0
    lockdown.write_text("confidentiality")
    check_both_say(agent, "this kernel is in lockdown")
