"""Bots that speak another platform's protocol, played as clients of this one."""
