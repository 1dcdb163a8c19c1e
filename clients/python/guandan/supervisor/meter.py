"""Measures what the processes in a sandbox use, and pauses them while they are over their share of the CPU."""

# ruff: noqa: PTH208
import math
import os
import signal
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from guandan.supervisor.copying import BLOCK_BYTES
from guandan.supervisor.linux_calls import pidfd_send_signal
from guandan.supervisor.plan import SCRATCH_FOLDERS, WORKING_FOLDER, SandboxPlan

_CHECK_SECONDS = 0.1
# Soon after a pause, checks are more frequent, so that a program's bursts are too short to delay another's move much.
_CLOSE_CHECK_SECONDS = 0.02
_CLOSELY_CHECKED_FOR_SECONDS = 1.0
_TICKS_PER_SECOND = os.sysconf("SC_CLK_TCK")
# How much of its share a program may save up, for work that it does in several threads at once.
_SAVED_SECONDS = 1.0
# The measurements are coarse, and one thread that never rests must not be paused under a share of one core.
_TOLERANCE = 1.1
# An ordinary program has this many threads that want a core at once, with its network, compiler and garbage collector.
_ORDINARY_THREADS_PER_CORE = 4
_MACHINE_CORES = os.cpu_count() or 1
_MOST_CHECKS_RUNNING_WHILE_PAUSED = 30
_MOST_CHECKS_IN_VFORK = 50
# A child that has only just been made has had fewer page faults than this.
_FEW_PAGE_FAULTS = 100
_PF_FORKNOEXEC = 0x40
# While the server waits for nothing from it, a program gets this part of its share, and may save up this much.
_OUT_OF_TURN_PART = 0.05
_OUT_OF_TURN_SAVED_SECONDS = 0.3


class _Stat(NamedTuple):
    """What /proc says of a process or a thread."""

    state: bytes
    parent: int
    threads: int
    started: int
    cpu_ticks: int
    may_be_in_vfork: bool


class Meter:
    """Reads the sandbox's own /proc, which lists exactly its processes. Call `check` at each `next_check`."""

    def __init__(self, first_pid: int, plan: SandboxPlan, note: Callable[[str], None]) -> None:
        self._plan = plan
        self._note = note
        # They are opened before the program runs, so nothing that it does can redirect them.
        self._proc, self.working_folder, *scratch = (
            os.open(f"/proc/{first_pid}/root{folder}", os.O_RDONLY | os.O_DIRECTORY)
            for folder in ("/proc", WORKING_FOLDER, *SCRATCH_FOLDERS)
        )
        self._folders = [self.working_folder, *scratch]
        self._first_file_bytes = self._file_bytes()
        self._checked = time.monotonic()
        self._resumed = -_CLOSELY_CHECKED_FOR_SECONDS
        self._checks_over_memory = 0
        self._ticks: dict[str, int] = {}
        self._just_ran: set[str] = set()
        self._new_and_running: set[str] = set()
        self._cpu_credit = _SAVED_SECONDS * plan["cpu_cores"]
        self._out_of_turn_credit = _OUT_OF_TURN_SAVED_SECONDS
        self._turn_counter = os.open(plan["turn_counter"] or os.devnull, os.O_RDONLY)
        self._turns = 0
        self._checks_since_turn = 0
        self._paused: set[str] = set()
        self._checks_running_while_paused = 0

    @property
    def next_check(self) -> float:
        if self._is_checked_closely:
            return max(self._checked, self._resumed) + _CLOSE_CHECK_SECONDS
        return self._checked + _CHECK_SECONDS

    @property
    def _is_checked_closely(self) -> bool:
        return not self._paused and self._checked < self._resumed + _CLOSELY_CHECKED_FOR_SECONDS

    def check(self) -> str:
        """The limit that the program has gone over, as in "used more than 256 MB of memory", or ""."""
        plan, stats = self._plan, self._read_stats()
        file_bytes = self._file_bytes() - self._first_file_bytes
        if file_bytes > plan["disk_mb"] * 2**20:
            return f"wrote more than {plan['disk_mb']} MB of files to its disk"
        if sum(stat.threads for stat in stats.values()) > plan["processes"]:
            return f"started more than {plan['processes']} processes and threads"
        # Once its first thread has exited, a process shows its memory and files only under another thread.
        live = [self._live_thread(pid) if stat.state == b"Z" else pid for pid, stat in stats.items()]
        most_bytes = plan["memory_mb"] * 2**20 - file_bytes
        # It is measured again, because a process that ends meanwhile makes its shared pages count more than once.
        if self._uses_more_memory(live, most_bytes) and self._uses_more_memory(live, most_bytes):
            self._checks_over_memory += not self._paused
            # From vfork until exec, which is long on a busy machine, a parent's memory shows under its child too.
            may_count_twice = any(stat.may_be_in_vfork for stat in stats.values())
            is_excused = may_count_twice and self._checks_over_memory <= _MOST_CHECKS_IN_VFORK
            if not is_excused or self._uses_more_memory(live, 2 * most_bytes):
                return f"used more than {plan['memory_mb']} MB of memory"
        else:
            self._checks_over_memory = 0
        if self._has_too_many_files(live):
            return f"had more than {plan['open_files']} open files"
        return self._share_cpu(stats)

    @property
    def awaits_turn(self) -> bool:
        """Whether the program is paused only for working out of turn. Call `resume_if_on_turn` often while it is."""
        return bool(self._paused) and self._cpu_credit >= 0

    def resume_if_on_turn(self) -> None:
        if self.awaits_turn and self._read_turns() % 2 == 0:
            self._resume()

    def signal_program(self, number: int) -> None:
        """Signal the oldest child of the first process."""
        stats = self._read_stats()
        children = [(stat.started, int(pid)) for pid, stat in stats.items() if stat.parent == 1]
        if children:
            self._signal(str(min(children)[1]), number)
        self._resume()

    def _read_stats(self) -> dict[str, _Stat]:
        """For each process but the shell that waits for the program."""
        found = {pid: self._stat(pid) for pid in self._list(".") if pid.isdigit() and pid != "1"}
        return {pid: stat for pid, stat in found.items() if stat}

    def _file_bytes(self) -> int:
        sizes = map(os.fstatvfs, self._folders)
        return sum((of.f_blocks - of.f_bfree) * of.f_frsize + (of.f_files - of.f_ffree) * BLOCK_BYTES for of in sizes)

    def _live_thread(self, pid: str) -> str:
        return f"{pid}/task/{[pid, *self._list(f'{pid}/task')][-1]}"

    def _uses_more_memory(self, pids: list[str], most_bytes: int) -> bool:
        statuses = {pid: self._read(f"{pid}/status") for pid in pids}
        resident = sum(_kilobytes(status, b"RssAnon") for status in statuses.values())
        other = sum(_kilobytes(status, b"VmPTE") + _kilobytes(status, b"VmSwap") for status in statuses.values())
        if (resident + other) * 1024 <= most_bytes:
            return False
        # That sum counts a page once for each forked process that shares it. This one is exact, but slow to read.
        return (sum(map(self._own_kilobytes, pids)) + other) * 1024 > most_bytes

    def _own_kilobytes(self, pid: str) -> int:
        """A process can hide the first figure, but not the second. Both are 0 once it has ended."""
        divided = _kilobytes(self._read(f"{pid}/smaps_rollup"), b"Pss_Anon")
        return divided or _kilobytes(self._read(f"{pid}/status"), b"RssAnon")

    def _has_too_many_files(self, pids: list[str]) -> bool:
        paths = [f"{pid}/fd/{number}" for pid in pids for number in self._list(f"{pid}/fd")]
        if len(paths) <= self._plan["open_files"]:
            return False
        # A file that children inherited counts once, so they are told apart by number and name.
        files = set()
        for path in paths:
            with suppress(OSError):
                files.add((path.rpartition("/")[2], os.readlink(path, dir_fd=self._proc)))
        return len(files) > self._plan["open_files"]

    def _share_cpu(self, stats: dict[str, _Stat]) -> str:
        now, cores = time.monotonic(), self._plan["cpu_cores"]
        elapsed, self._checked = now - self._checked, now
        # What is seen at one check is taken to have lasted this long.
        sampled_seconds = min(elapsed, now - self._resumed, 2 * _CHECK_SECONDS)
        used = self._cpu_seconds_since_last_check(stats, sampled_seconds)
        charge = used if self._paused else max(used, self._cores_charged_for_threads(stats) * sampled_seconds)
        self._cpu_credit = min(self._cpu_credit + elapsed * cores * _TOLERANCE - charge, _SAVED_SECONDS * cores)
        turns_before, self._turns = self._turns, self._read_turns()
        is_out_of_turn = self._turns % 2 == 1
        credit = self._out_of_turn_credit + elapsed * cores * _OUT_OF_TURN_PART
        self._checks_since_turn = self._checks_since_turn + 1 if is_out_of_turn and self._turns == turns_before else 0
        # The first check after a turn is free, since a process that was started for that turn may still be ending.
        credit -= used if self._checks_since_turn > 1 else 0
        self._out_of_turn_credit = min(max(credit, -_OUT_OF_TURN_SAVED_SECONDS), _OUT_OF_TURN_SAVED_SECONDS)
        if self._cpu_credit < 0:
            self._note(f"wanted more than its share of the CPU (cores: {cores:g}), so it is paused from time to time")
        elif is_out_of_turn and self._out_of_turn_credit < 0:
            self._note("kept using the CPU out of turn, so it is paused between its turns")
        else:
            self._resume()
            return ""
        self._checks_running_while_paused += bool(self._paused and used)
        for pid, stat in stats.items():
            if stat.state != b"T":
                self._signal(pid, signal.SIGSTOP)
                self._paused.add(pid)
        if self._checks_running_while_paused > _MOST_CHECKS_RUNNING_WHILE_PAUSED:
            return "kept running while it was paused for using more than its share of the CPU"
        return ""

    def _cpu_seconds_since_last_check(self, stats: dict[str, _Stat], sampled_seconds: float) -> float:
        """Time spent waiting for a core is left out, since it depends on how busy the machine is."""
        before, self._ticks = self._ticks, {pid: stat.cpu_ticks for pid, stat in stats.items()}
        self._just_ran = {pid for pid, ticks in self._ticks.items() if ticks > before.get(pid, 0)}
        ticks = sum(self._ticks[pid] - before.get(pid, 0) for pid in self._just_ran)
        # A process that lives for less than two checks takes its time with it, so that is estimated.
        short_lived = min(len(self._new_and_running - stats.keys()), _MACHINE_CORES)
        self._new_and_running = {pid for pid, stat in stats.items() if stat.state == b"R" and pid not in before}
        return ticks / _TICKS_PER_SECOND + short_lived * sampled_seconds

    def _cores_charged_for_threads(self, stats: dict[str, _Stat]) -> float:
        """Linux shares a busy machine among threads, so very many would slow a neighbour with little CPU time."""
        ordinary = _ORDINARY_THREADS_PER_CORE * math.ceil(self._plan["cpu_cores"])
        # Reading the state of every thread is costly, so it is done only for a process that has just run.
        running = sum(
            self._running_threads(pid) if pid in self._just_ran else stat.state == b"R" for pid, stat in stats.items()
        )
        # A higher charge would only make the pauses very long.
        return min(running / _ORDINARY_THREADS_PER_CORE, 2 * _MACHINE_CORES) if running > ordinary else 0

    def _read_turns(self) -> int:
        return int.from_bytes(os.pread(self._turn_counter, 4, 0), sys.byteorder)

    def _running_threads(self, pid: str) -> int:
        threads = (self._stat(f"{pid}/task/{thread}") for thread in self._list(f"{pid}/task"))
        return sum(stat is not None and stat.state == b"R" for stat in threads)

    def _resume(self) -> None:
        self._checks_running_while_paused = 0
        if self._paused:
            self._resumed = time.monotonic()
        while self._paused:
            self._signal(self._paused.pop(), signal.SIGCONT)

    def _signal(self, pid: str, number: int) -> None:
        with suppress(OSError):
            process = os.open(pid, os.O_RDONLY, dir_fd=self._proc)
            try:
                pidfd_send_signal(process, number)
            finally:
                os.close(process)

    def _stat(self, pid: str) -> _Stat | None:
        if not (fields := self._read(f"{pid}/stat").rpartition(b")")[2].split()):
            return None
        return _Stat(
            state=fields[0],
            parent=int(fields[1]),
            threads=int(fields[17]),
            started=int(fields[19]),
            cpu_ticks=int(fields[11]) + int(fields[12]),
            may_be_in_vfork=bool(int(fields[6]) & _PF_FORKNOEXEC) and int(fields[7]) < _FEW_PAGE_FAULTS,
        )

    def _read(self, path: str) -> bytes:
        """Empty if the process has gone."""
        with suppress(OSError):
            file = os.open(path, os.O_RDONLY, dir_fd=self._proc)
            try:
                return os.read(file, 8192)
            finally:
                os.close(file)
        return b""

    def _list(self, path: str) -> list[str]:
        with suppress(OSError):
            return os.listdir(f"/proc/self/fd/{self._proc}/{path}")
        return []


def _kilobytes(text: bytes, name: bytes) -> int:
    return int(text.partition(b"\n" + name + b":")[2].partition(b"kB")[0] or 0)
