"""Estimates how close a hand, already split into plays, is to going out."""

from typing import Final

from guandan.bots.plays import PlannedPlay

# A play at least this likely to go unbeaten is trusted to win back a trick of its own kind.
_RELIABLE_CHANCE: Final = 0.5


class Outlook:
    def __init__(self, plays: list[PlannedPlay]) -> None:
        self.plays: Final = plays
        bombs = sorted([play.unbeaten_chance for play in plays if play.is_bomb], reverse=True)
        plain = sorted([play for play in plays if not play.is_bomb], key=lambda play: play.unbeaten_chance)
        self.worth: Final = sum([play.worth for play in plays], 0.0)
        self.bombs: Final = len(bombs)
        self.non_bombs: Final = len(plain)
        self.is_unbeatable: Final = all(play.unbeaten_chance == 1 for play in plain[1:])
        """No play but the last can be beaten without a bomb."""
        # The weakest play goes last, when it no longer matters who beats it.
        leads = _chances_to_keep_the_lead(plain[1:])
        self.lost_leads: Final = len(leads) - sum(leads, 0.0)
        """The expected number of times that the hand loses the lead before it goes out."""
        self.go_out_chance: Final = _chance_to_go_out(leads, bombs)
        """The chance of going out from the lead, winning it back with a bomb whenever it is lost."""

    def backup_chance(self, lead: PlannedPlay) -> float:
        """The chance that the hand's best stronger play of the same kind and size goes unbeaten."""
        chance = 0.0
        for play in self.plays:
            if play.kind is lead.kind and play.size == lead.size and play.strength > lead.strength:
                chance = max(chance, play.unbeaten_chance)
        return chance

    def count_weaker(self, lead: PlannedPlay) -> int:
        """How many of the hand's plays of the same kind are weaker."""
        return len([play for play in self.plays if play.kind is lead.kind and play.strength < lead.strength])


def _chances_to_keep_the_lead(weakest_first: list[PlannedPlay]) -> list[float]:
    """One chance for each trick led. A weak play and a reliable one of the same kind and size use one trick."""
    left = weakest_first.copy()
    chances: list[float] = []
    while left:
        best = left.pop()
        chances.append(best.unbeaten_chance)
        if best.unbeaten_chance >= _RELIABLE_CHANCE:
            for low in left:
                if low.kind is best.kind and low.size == best.size and low.unbeaten_chance < best.unbeaten_chance:
                    left.remove(low)
                    break
    return chances


def _chance_to_go_out(leads: list[float], bombs: list[float]) -> float:
    # Indexed by the number of bombs spent, the chance of still having the lead.
    has_lead = [1.0] + [0.0] * len(bombs)
    for keeps_lead in leads:
        for spent in range(len(bombs), 0, -1):
            has_lead[spent] = has_lead[spent] * keeps_lead + has_lead[spent - 1] * (1.0 - keeps_lead) * bombs[spent - 1]
        has_lead[0] *= keeps_lead
    return sum(has_lead, 0.0)
