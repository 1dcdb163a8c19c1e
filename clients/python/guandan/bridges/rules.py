"""The rules that a bridged bot takes for granted. Neither protocol has a way to tell it of others."""

from __future__ import annotations

from guandan.engine import Rules
from guandan.engine.rules import SWITCHES


def objection_to(rules: Rules) -> str:
    """Why a bridged bot cannot play under these rules, or nothing if it can."""
    competition = Rules.competition(three_failures_reset=rules.three_failures_reset)
    changed = [name for name in SWITCHES if getattr(rules, name) != getattr(competition, name)]
    if not changed:
        return ""
    given = f"with {', '.join(changed)} changed" if rules.preset == "competition" else f"the {rules.preset} rules"
    return f"a bridged bot needs the competition rules, not {given}"
