"""Whole-process wall time and peak memory."""

import contextlib
import json
import os
import shlex
import signal
import statistics
import subprocess
import sys
import time
from typing import NamedTuple


class Timing(NamedTuple):
    seconds: float
    megabytes: float
    finished: bool = True


class Stopwatch:
    """Runs commands in the work folder. Timings are kept there, so an interrupted benchmark continues."""

    def __init__(self, work, programs, again):
        self.work, self._programs, self._again = work, programs, again
        self._store = work / "timings.json"
        self._known = json.loads(self._store.read_text()) if self._store.exists() else {}
        self._fresh = set()

    def run(self, command, limit=None, **environment):
        """It is stopped after `limit` seconds."""
        program, *words = shlex.split(command)
        words.insert(0, str(self._programs.get(program, program)))
        if command.startswith("gwastool") and "--out" in words:
            words.append("--force")  # commands and peers share their prefixes
        path = f"{os.environ['PATH']}:{self._programs['jx'].parent}"
        memory = self.work / "last.memory"
        # A child of ours would start from our own peak memory.
        launcher = ["time", "-qf%M", "-o", memory, "timeout", "--foreground", "-sKILL", str(limit or 0)]
        with (self.work / "last.log").open("w") as log:
            start = time.perf_counter()
            process = subprocess.Popen(
                [*launcher, *words],
                cwd=self.work,
                stdout=log,
                stderr=log,
                env=os.environ | {"PATH": path} | environment,
                start_new_session=True,
            )
            try:
                status, seconds = process.wait(), time.perf_counter() - start
            finally:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)  # the workers of a stopped command
        stopped = bool(limit) and seconds >= limit
        if status and not stopped:
            sys.exit(f"Failed: {command}\n{(self.work / 'last.log').read_text()[-2000:]}")
        return Timing(seconds, int(memory.read_text()) * 1024 / 1e6, not stopped)

    def _read_inputs(self, command):
        """Or whichever program came first would wait for the disk."""
        for word in shlex.split(command):
            for path in (self.work / f"{word}{suffix}" for suffix in ("", ".bed", ".bim")):
                if path.is_file():
                    subprocess.run(["cat", path], stdout=subprocess.DEVNULL, check=True)

    def time(self, command, limit=None):
        """A long run counts unless it compiled. After a short one, the median of three more counts."""
        outdated = self._again and command.startswith("gwastool") and command not in self._fresh
        if outdated or command not in self._known:
            self._read_inputs(command)
            runs = [self.run(command, limit)]
            if "Compiling for this CPU" in (self.work / "last.log").read_text(errors="replace"):
                runs = [self.run(command, limit)]
            if runs[0].seconds < 5 and runs[0].finished:
                runs = [self.run(command) for _ in range(3)]
            self._known[command] = [statistics.median_low(values) for values in zip(*runs, strict=True)]
            self._fresh.add(command)
            self._store.write_text(json.dumps(self._known, indent=1))
            print("{:8.2f} s {:6.0f} MB  ".format(*self._known[command]) + command, flush=True)
        return Timing(*self._known[command])
