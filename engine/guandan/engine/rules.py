"""The two preset rule sets, and a switch for each rule that can vary."""

from __future__ import annotations

from dataclasses import dataclass, fields, replace
from typing import Final

from guandan.engine.errors import InvalidSetup
from guandan.engine.notation import quote


@dataclass(frozen=True, kw_only=True)
class Rules:
    """A preset's name and the value of every switch. Build one with `house`, `competition` or `named`."""

    preset: str = "house"
    long_straights: bool = True
    """Straights and straight flushes may have more than five cards."""
    long_consecutive_pairs: bool = True
    """Consecutive pairs may have more than three pairs."""
    long_consecutive_triples: bool = True
    """Consecutive triples may have more than two triples."""
    low_runs: bool = False
    """A run may hold a 2, and start from a low ace."""
    straight_flush_is_bomb: bool = False
    """A straight flush is a bomb between five and six of a kind, rather than a better straight."""
    play_for_third: bool = True
    """After one team takes first and second place, the other plays on for third."""
    first_and_last_gains: bool = False
    """First and last place together gain one level, rather than drawing."""
    single_tribute: bool = False
    """Last place pays tribute even when the winners did not take both first and second."""
    tribute_by_rank: bool = False
    """First place receives the higher of two tributes, rather than fourth place's."""
    wild_exempt_from_tribute: bool = False
    """Wild cards are left aside when finding the highest card."""
    return_low_card: bool = False
    """The returned card is 2 to 10 and not a level card, rather than anything but a big joker."""
    shared_anti_tribute: bool = False
    """Two payers are excused when they hold both big jokers between them, rather than one each."""
    payer_leads: bool = False
    """Whoever paid first place leads, rather than first place."""
    manual_report: bool = True
    """Players report ten or fewer cards themselves, and must pass for the rest of the trick if they do not."""
    three_failures_reset: bool = False
    """A team that fails three deals at its own A goes back to 2."""

    @staticmethod
    def house(**switches: bool) -> Rules:
        return Rules.named("house", **switches)

    @staticmethod
    def competition(**switches: bool) -> Rules:
        return Rules.named("competition", **switches)

    @staticmethod
    def named(preset: str, /, **switches: object) -> Rules:
        """A preset with some switches overridden. Raises `InvalidSetup` for an unknown name or value."""
        if preset not in PRESETS:
            raise InvalidSetup(f"unknown rules {quote(preset)}: use house or competition")
        rules = PRESETS[preset]
        for name, value in switches.items():
            if name not in SWITCHES:
                raise InvalidSetup(f"unknown switch {quote(name)}: use one of {', '.join(SWITCHES)}")
            if not isinstance(value, bool):
                raise InvalidSetup(f"switch {name} must be true or false")
            rules = replace(rules, **{name: value})  # type: ignore[arg-type]
        return rules

    @property
    def overrides(self) -> dict[str, bool]:
        """The switches that differ from the preset."""
        preset = PRESETS[self.preset]
        return {name: getattr(self, name) for name in SWITCHES if getattr(self, name) != getattr(preset, name)}


SWITCHES: Final = tuple(field.name for field in fields(Rules) if field.name != "preset")

PRESETS: Final = {
    "house": Rules(),
    "competition": Rules(
        preset="competition",
        long_straights=False,
        long_consecutive_pairs=False,
        long_consecutive_triples=False,
        low_runs=True,
        straight_flush_is_bomb=True,
        play_for_third=False,
        first_and_last_gains=True,
        single_tribute=True,
        tribute_by_rank=True,
        wild_exempt_from_tribute=True,
        return_low_card=True,
        shared_anti_tribute=True,
        payer_leads=True,
        manual_report=False,
    ),
}
