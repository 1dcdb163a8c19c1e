"""Runs a program so that neither it nor anything that it starts outlives this process, even after a `kill -9`."""

import sys

if sys.platform == "win32":
    from guandan.supervisor.job_process import JobProcess as SupervisedProcess
else:
    from guandan.supervisor.guarded_process import GuardedProcess as SupervisedProcess

__all__ = ["SupervisedProcess"]
