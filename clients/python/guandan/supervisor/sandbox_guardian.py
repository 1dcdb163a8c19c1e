"""The guardian of one sandboxed program. It starts bubblewrap, keeps the log, and enforces the limits.

    python -m guandan.supervisor.sandbox_guardian SOCKET PLAN

SOCKET is used as in guardian.py. PLAN is a `SandboxPlan` in JSON.
"""

# ruff: noqa: PTH123
import json
import os
import resource
import select
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress

from guandan.supervisor.copying import copy_folder
from guandan.supervisor.guardian import BoundedLog, describe_exit, low_descriptor, report, signal_pipe, signal_to_send
from guandan.supervisor.linux_calls import memfd_create, pidfd_open, pidfd_send_signal
from guandan.supervisor.meter import Meter
from guandan.supervisor.mounts import finish_mounts
from guandan.supervisor.plan import NOBODY, SANDBOX_USER, WORKING_FOLDER, SandboxPlan

# The first process in the sandbox. Its standard input is a socket to the guardian, for which it waits twice: until the
# mounts are finished, and until what the program left behind has been measured.
# Its own errors are dropped from then on, or it would add "Terminated" to the log of every bot that is stopped.
_SHELL_SCRIPT = (
    f'echo >&0; read _ && cd {WORKING_FOLDER} || exit; exec 2>/dev/null; ("$@" 2>&1) </dev/null; echo $? >&0; read _'
)
_LEAVE_ROOT = (
    *("/usr/bin/setpriv", f"--reuid={SANDBOX_USER}", f"--regid={SANDBOX_USER}", "--clear-groups"),
    *("--inh-caps=-all", "--bounding-set=-all", "--pdeathsig=KILL"),
)
_GRACE_SECONDS = 0.5
# Output is read at most this often, so a flood waits in its pipe and costs the machine little.
_OUTPUT_SECONDS = 0.02
_AWAIT_TURN_SECONDS = 0.01
_CHUNK_BYTES = 65536
_NICENESS = 5
# The kernel's limit is a little above the meter's, so that the meter can name the cause.
_SPARE_FILES = 8


class SandboxGuardian:
    def __init__(self, plan: SandboxPlan, control: int) -> None:
        self._plan, self._control = plan, control
        self._log = BoundedLog(plan["log"], plan["output_kb"] * 1024)
        self._notes: list[str] = []
        self._output_bytes = 0
        self._signals = signal_pipe()
        self._first_process: int | None = None

    def run(self) -> str:
        """Run the program until it ends or must be ended, and say what went wrong, if anything."""
        try:
            self._start_bubblewrap()
        except OSError as error:
            report(self._control, -(error.errno or 1))
            return f"could not be started: {error.strerror}"
        report(self._control, self._bubblewrap.pid)
        try:
            meter = self._prepare()
        except OSError as error:
            ending = f"could not be started in the sandbox: {error}"
        else:
            ending = self._watch(meter)
        finally:
            self._end_sandbox()
        if not ending and self._plan["keep_in"]:
            ending = self._keep_files(meter)
        # The notes are repeated, since later output may have pushed them out of the log.
        for line in [*self._notes, *filter(None, [ending])]:
            self._log.write(f"guandan: the bot {line}\n".encode())
        return ending

    def _start_bubblewrap(self) -> None:
        plan = self._plan
        self._shell, shell_input = socket.socketpair()
        self._output, output = os.pipe()
        self._info, info = os.pipe()
        # A program that opens /dev/stdout needs permission on the pipe.
        os.fchmod(output, 0o622)
        system_calls = memfd_create("filter")
        os.pwrite(system_calls, bytes.fromhex(plan["system_call_filter"]), 0)
        options = ["--info-fd", str(info), "--seccomp", str(system_calls), "--as-pid-1", "--cap-drop", "ALL"]
        command = ["/bin/sh", "-c", _SHELL_SCRIPT, "sandbox", *plan["command"]]
        if plan["leaves_root"]:
            options += ["--userns-block-fd", "0"]
            options += ["--cap-add", "CAP_SETUID", "--cap-add", "CAP_SETGID", "--cap-add", "CAP_SETPCAP"]
            command = [*_LEAVE_ROOT, *command]
        else:
            options += ["--uid", str(SANDBOX_USER), "--gid", str(SANDBOX_USER)]
        self._bubblewrap = subprocess.Popen(
            [*plan["bubblewrap"], *options, "--", *command],
            stdin=shell_input.fileno(),
            stdout=output,
            stderr=output,
            env=plan["environment"],
            pass_fds=[info, system_calls],
            start_new_session=True,
            umask=0o022,
        )
        shell_input.close()
        for descriptor in (output, info, system_calls):
            os.close(descriptor)

    def _prepare(self) -> Meter:
        """Set the limits and mounts, and let its shell start the program."""
        info = b""
        while b"}" not in info:
            if not (more := os.read(self._info, 4096)):
                raise OSError("bubblewrap failed")
            info += more
        pid = json.loads(info)["child-pid"]
        self._first_process = pidfd_open(pid)
        self._set_limits(pid)
        if self._plan["leaves_root"]:
            # Root is mapped too, because bubblewrap must reach folders such as a Python under /root.
            for name in ("uid_map", "gid_map"):
                _write(f"/proc/{pid}/{name}", f"0 0 1\n{SANDBOX_USER} {NOBODY} 1\n")
            self._shell.send(b"\n")
        if not self._shell.recv(1):
            raise OSError("bubblewrap failed")
        finish_mounts(pid, self._plan)
        with suppress(OSError):
            _write(f"/proc/{pid}/oom_score_adj", "1000")
        meter = Meter(pid, self._plan, self._note)
        self._shell.send(b"\n")
        return meter

    def _set_limits(self, pid: int) -> None:
        os.setpriority(os.PRIO_PROCESS, pid, os.getpriority(os.PRIO_PROCESS, 0) + _NICENESS)
        for kind, value in (
            # One for the shell, and two so that the meter sees an excess even after the one that forked has crashed.
            (resource.RLIMIT_NPROC, self._plan["processes"] + 3),
            (resource.RLIMIT_NOFILE, self._plan["open_files"] + _SPARE_FILES),
            (resource.RLIMIT_SIGPENDING, 1024),
            (resource.RLIMIT_CORE, 0),
            (resource.RLIMIT_NICE, 0),
            (resource.RLIMIT_RTPRIO, 0),
        ):
            ours = resource.getrlimit(kind)[1]
            limit = value if ours == resource.RLIM_INFINITY else min(value, ours)
            resource.prlimit(pid, kind, (limit, limit))

    def _watch(self, meter: Meter) -> str:
        shell, next_output = self._shell.fileno(), 0.0
        while True:
            now, sources = time.monotonic(), [self._control, self._signals, shell]
            if now >= meter.next_check and (excess := meter.check()):
                return excess
            meter.resume_if_on_turn()
            if now >= next_output:
                sources.append(self._output)
            wake = meter.next_check if now >= next_output else min(meter.next_check, next_output)
            if meter.awaits_turn:
                wake = min(wake, now + _AWAIT_TURN_SECONDS)
            readable = select.select(sources, [], [], max(0, wake - now))[0]
            if self._output in readable:
                self._read_output()
                next_output = time.monotonic() + _OUTPUT_SECONDS
            if shell in readable:
                return meter.check() or self._read_exit()
            if self._control in readable:
                if not (number := signal_to_send(self._control)):
                    break
                meter.signal_program(number)
            if self._signals in readable and set(os.read(self._signals, 256)) != {signal.SIGCHLD}:
                break
        meter.signal_program(signal.SIGTERM)
        select.select([shell], [], [], _GRACE_SECONDS)
        return "was stopped"

    def _read_exit(self) -> str:
        try:
            code = int(self._shell.recv(16))
        except (OSError, ValueError):
            return "lost its sandbox"
        return describe_exit(128 - code if 128 < code < 128 + signal.NSIG else code)

    def _read_output(self) -> bool:
        output = os.read(self._output, _CHUNK_BYTES)
        self._log.write(output)
        self._output_bytes += len(output)
        if self._output_bytes > self._plan["output_kb"] * 1024:
            self._note(f"wrote more than {self._plan['output_kb']} KB of output, so only the newest is kept")
        return bool(output)

    def _note(self, excess: str) -> None:
        if excess not in self._notes:
            self._notes.append(excess)
            self._log.write(f"guandan: the bot {excess}\n".encode())

    def _end_sandbox(self) -> None:
        """When the first process dies the kernel kills the others, and only then does bubblewrap exit."""
        with suppress(ProcessLookupError):
            if self._first_process is None:
                self._bubblewrap.kill()
            else:
                pidfd_send_signal(self._first_process, signal.SIGKILL)
                select.select([self._first_process], [], [])
                # Bubblewrap is in the program's process group, so the program may have stopped it.
                self._bubblewrap.send_signal(signal.SIGCONT)
        self._bubblewrap.wait()
        while select.select([self._output], [], [], 0)[0] and self._read_output():
            pass

    def _keep_files(self, meter: Meter) -> str:
        most_bytes = self._plan["source_bytes"] + self._plan["disk_mb"] * 2**20
        try:
            copy_folder(f"/proc/self/fd/{meter.working_folder}", self._plan["keep_in"], most_bytes=most_bytes)
        except OSError as error:
            return f"left files that cannot be kept: {error.strerror}"
        return ""


def _write(path: str, text: str) -> None:
    with open(path, "w", encoding="ascii") as file:
        file.write(text)


if __name__ == "__main__":
    control = low_descriptor(sys.argv[1])
    report(control, SandboxGuardian(json.loads(sys.argv[2]), control).run())
