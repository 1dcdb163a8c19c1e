"""Runs bots as processes that are restarted after a crash and never outlive their runner."""

from guandan.client.bot_files import BadBot
from guandan.runner.launcher.building import build_bot
from guandan.runner.launcher.launching import LaunchedBot, Launcher
from guandan.runner.launcher.specs import BotSpec, bot_in_folder, parse_bot

__all__ = ["BadBot", "BotSpec", "LaunchedBot", "Launcher", "bot_in_folder", "build_bot", "parse_bot"]
