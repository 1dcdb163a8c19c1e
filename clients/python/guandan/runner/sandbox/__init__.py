"""Runs strangers' bots in bubblewrap. docs/sandbox.md says what a bot sees there, and what is not stopped."""

from guandan.runner.sandbox.limits import Limits, SandboxUnavailable
from guandan.runner.sandbox.probing import open_sandbox
from guandan.runner.sandbox.sandbox import Sandbox

__all__ = ["Limits", "Sandbox", "SandboxUnavailable", "open_sandbox"]
