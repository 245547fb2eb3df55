"""A pseudo-terminal with a shell in it."""
import fcntl
import os
import re
import select
import struct
import subprocess
import termios
import time
from typing import Callable

HOME = "\x1b[1;1H"
ENTER, LEAVE = "\x1b[?1049h", "\x1b[?1049l"
DEADLINE = 30


class Terminal:
    """The shell is dash, because bash would itself restore the modes that a job left behind."""

    def __init__(self) -> None:
        self.master, self.slave = os.openpty()
        self.first_modes = self.modes()
        self.received = b""
        self.resize(80, 24)
        # Under nohup, or in a background job, some signals would be inherited as ignored.
        self.shell = subprocess.Popen(
            ["env", "--default-signal", "setsid", "--ctty", "dash", "-i"],
            stdin=self.slave, stdout=self.slave, stderr=self.slave,
            env={"PATH": os.environ["PATH"], "TERM": "xterm", "LC_ALL": "C.UTF-8", "PS1": "ready>"})
        self.wait_for_text("ready>")

    def close(self) -> None:
        os.close(self.master)
        os.close(self.slave)
        self.shell.wait(DEADLINE)

    def modes(self) -> object:
        return termios.tcgetattr(self.slave)

    def resize(self, width: int, height: int) -> None:
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("4H", height, width, 0, 0))

    def type(self, keys: str) -> None:
        """Also forgets the output so far."""
        self.received = b""
        os.write(self.master, keys.encode())

    @property
    def output(self) -> str:
        return self.received.decode(errors="replace")

    @property
    def screen(self) -> list[str]:
        """The lines of the last frame that came whole, without their colours."""
        whole = [frame for frame in self.output.split(HOME)[1:] if "q quit" in frame]
        lines = re.split(r"\x1b\[\d+;1H", whole[-1]) if whole else []
        return [re.sub(r"\x1b\[[\d;]*[mJK]", "", line) for line in lines]

    def wait_for(self, condition: Callable[[], object]) -> None:
        deadline = time.monotonic() + DEADLINE
        while not condition():
            assert time.monotonic() < deadline, self.output[-4000:]
            if select.select([self.master], [], [], 0.1)[0]:
                self.received += os.read(self.master, 65536)

    def wait_for_text(self, text: str) -> None:
        self.wait_for(lambda: text in self.output)

    def wait_for_line(self, pattern: str) -> None:
        self.wait_for(lambda: any(re.search(pattern, line) for line in self.screen))

    def assert_restored(self) -> None:
        """Waits for the prompt."""
        self.wait_for(lambda: "ready>" in self.output.partition(LEAVE)[2])
        assert "\x1b[?25h" in self.output and "\x1b[?7h" in self.output
        assert self.modes() == self.first_modes
