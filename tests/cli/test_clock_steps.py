"""`why` and `events` on histories during which, or after which, the clock was set."""
import json
import time
from datetime import UTC, datetime
from pathlib import Path

import pytest

from test_history import run
from test_history_beside_agent import Keeper, messages, store

BOOT = Path("/proc/sys/kernel/random/boot_id").read_text()[:8]
MILLION = 10**6


class Past:
    """Makes records by their true age, and by how far the clock was then ahead of today's."""

    def __init__(self):
        self.now = time.time()
        self.uptime = time.clock_gettime(time.CLOCK_BOOTTIME)

    def stamp(self, ahead, boot):
        began = self.now - {BOOT: self.uptime, "earlier": 2000, "later": 95}.get(boot, 0)
        return {"boot": boot, "boot_time": int((began + ahead) * MILLION)} if boot else {}

    def period(self, age, ahead=0, boot=None, name="db", length=10):
        """It loses a tenth of its time, all at its start."""
        until = int((self.now - age + ahead) * MILLION)
        return {"namespace": "shop", "pod": name, "name": "main", "cpus": str(len(name)),
                "until": until, "length": length * MILLION, "lost": {"host": length * 10**5},
                "stints": {"host": {"time": until - length * MILLION, "length": 1000 + age}},
                **self.stamp(ahead, boot)}

    def event(self, age, ahead=0, boot=None):
        then = datetime.fromtimestamp(self.now - age + ahead, UTC)
        return {"time": then.strftime("%Y-%m-%dT%H:%M:%S.%fZ"), "message": str(age),
                "container": {"pod": "db"}, **self.stamp(ahead, boot)}

    def age_of(self, text):
        return round(self.now - datetime.fromisoformat(text).timestamp())


# The periods, as (age, ahead, boot, name); and from and until what age db then had its CPU.
CASES = {
    "no step": ([(120, 0, BOOT), (110, 0, BOOT), (50, 0, BOOT)], [(130, 110), (60, 50)]),
    "a little back": ([(120, 3, BOOT), (110, 0, BOOT)], [(130, 110)]),
    "far back": ([(120, 600, BOOT), (110, 0, BOOT)], [(130, 110)]),
    "forward": ([(120, -7200, BOOT), (110, 0, BOOT)], [(130, 110)]),
    "there and back": ([(120, 0, BOOT), (110, 9000, BOOT), (100, 0, BOOT)], [(130, 100)]),
    "after the last record": ([(120, -7200, BOOT), (50, -7200, BOOT)], [(130, 120), (60, 50)]),
    "in another boot": ([(120, -7200, "earlier"), (110, 0, "earlier")], [(130, 110)]),
    "by a reboot": ([(95, 600, "earlier"), (50, 0, "later")], [(105, 95), (60, 50)]),
    "just after a reboot": ([(120, 0, "earlier"), (60, -10**9, "later"), (50, 0, "later")],
                            [(130, 120), (70, 50)]),
    "no stamp, no step": ([(120,), (50,)], [(130, 120), (60, 50)]),
    "no stamp, a little back": ([(120, 3), (110, 3), (100,)], [(130, 100)]),
    "no stamp, twice": ([(120, 603), (110, 3), (100,)], [(130, 100)]),
    "no stamp, owners out of order": (
        [(120, 30), (120, 30, None, "web"), (110,), (110, 30, None, "web"), (100,),
         (100, 0, None, "web")], [(130, 100)]),
    "no stamp, an owner that had gone": (
        [(120, 30), (110, 30, None, "web"), (100, 0, None, "web")], [(130, 120)]),
    "no stamp, still to come": ([(10, 600), (0, 600)], [(20, 0)]),
    "stamps from an upgrade on": ([(120, 600), (110, 600, BOOT), (100, 0, BOOT)], [(130, 100)]),
}


@pytest.mark.parametrize("periods, intervals", CASES.values(), ids=CASES)
def test_why_goes_by_the_clock_as_it_is_set_now(tmp_path, periods, intervals):
    past = Past()
    store(tmp_path, "losses", *(past.period(*each) for each in periods))
    done = run("why", "db", "-o", "json", "--socket", tmp_path / "none", "--data-dir", tmp_path)
    answer = json.loads(done.stdout)
    # What is still to come is taken to end when the question is asked.
    if intervals[-1][1] == 0:
        past.now = datetime.fromisoformat(answer["until"]).timestamp()
    assert [(past.age_of(each["from"]), past.age_of(each["until"]))
            for each in answer["owners"] if each["name"] == "shop/db/main"] == intervals
    assert answer["seconds"]["host"] == pytest.approx(
        sum(start - end for start, end in intervals) / 10, abs=0.001)
    assert past.age_of(answer["losses"][0]["longest"][0]["time"]) == intervals[0][0]
    assert ("the clock has been set" in done.stderr) == any(any(each[1:2]) for each in periods)


@pytest.mark.parametrize("ahead", [600, -7200])
def test_events_are_chosen_by_their_true_age_and_keep_their_times(tmp_path, ahead):
    past, agent = Past(), Keeper(tmp_path)
    stored = [past.event(age, ahead, BOOT) for age in (400, 30, 20)]
    store(tmp_path / "own", "events", *stored)
    agent.recent = [*stored[::2], past.event(15, ahead, BOOT), past.event(10, 0, BOOT)]
    agent.live = [past.event(0, -9000, BOOT)]
    agent.start()
    try:
        shown = agent.cli("events", "--since", "5m", "--follow").stdout
    finally:
        agent.stop()
    assert messages(shown) == ["30", "20", "15", "10", "0"]
    assert json.loads(shown.splitlines()[0]) == past.event(30, ahead)
