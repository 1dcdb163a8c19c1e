"""What a slot may use, and the error for a machine that cannot enforce it."""

from dataclasses import dataclass


class SandboxUnavailable(Exception):
    """Its message is one line that says what this machine lacks, and how to get it."""


@dataclass(frozen=True)
class Limits:
    """For one slot, with all its processes together."""

    memory_mb: int = 256
    """The files that it writes count too, because they are kept in memory."""
    processes: int = 64
    """Threads count as processes."""
    cpu_cores: float = 1.0
    disk_mb: int = 100
    """What it may write, on top of the files that it came with."""
    open_files: int = 256
    output_kb: int = 2048
    """How much of its newest output the log keeps."""
