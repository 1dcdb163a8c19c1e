"""Runs other people's bots: the launcher, the checker, and whole tournaments."""
