"""What the guardian of a sandboxed program is told, and the names that it shares with whoever tells it."""

from typing import Final, TypedDict

WORKING_FOLDER: Final = "/bot"
SOURCE_FOLDER: Final = "/run/source"
"""Where bubblewrap mounts the files that the working folder starts with."""
SCRATCH_FOLDERS: Final = ("/tmp", "/dev/shm")
DEVICES: Final = ("/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom")
SANDBOX_USER: Final = 1000
NOBODY: Final = 65534


class SandboxPlan(TypedDict):
    bubblewrap: list[str]
    """The program, with the options that make the namespaces and mounts."""
    command: list[str]
    environment: dict[str, str]
    system_call_filter: str
    """A seccomp program, in hexadecimal."""
    leaves_root: bool
    """Whether the program is to run as `NOBODY`, because the kernel does not limit the processes of root."""
    source_bytes: int
    """The size of `SOURCE_FOLDER`."""
    tries_overlay: bool
    keep_in: str
    """If not empty, the working folder is copied there after an exit with code 0."""
    turn_counter: str
    """If not empty, a file with a number that changes at every turn, and is odd while there is none to answer."""
    log: str
    memory_mb: int
    processes: int
    cpu_cores: float
    disk_mb: int
    open_files: int
    output_kb: int
