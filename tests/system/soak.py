"""How often the tests of faults repeat themselves: a few times, or as `make soak` says."""
import os
import secrets

PERCENT = int(os.environ.get("SOAK_PERCENT") or 0)
SEED = int(os.environ.get("SEED") or secrets.randbits(32))


def count(few: int, full: int) -> int:
    return max(few, full * PERCENT // 100)
