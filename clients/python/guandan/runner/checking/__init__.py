"""Puts a bot through the situations that a competition will bring."""

from guandan.runner.checking.examiner import check_bot
from guandan.runner.checking.scenarios import CHECKS

__all__ = ["CHECKS", "check_bot"]
