"""Runs bots as processes that are restarted after a crash and never outlive their runner. It is not a sandbox."""

from guandan.runner.launcher.launching import LaunchedBot, Launcher
from guandan.runner.launcher.specs import PREFIXES, BadBot, BotSpec, parse_bot, parse_command

__all__ = ["PREFIXES", "BadBot", "BotSpec", "LaunchedBot", "Launcher", "parse_bot", "parse_command"]
