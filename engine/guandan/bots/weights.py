"""The heuristic's weights. They were tuned by self-play under both presets, as `guandan.training.heuristic` does.

All are in one unit, in which a lone low single costs about eight and a small bomb is worth about twelve.
Features overlap, so a weight makes sense only together with the others of its table.
"""

from typing import Final, NamedTuple

from guandan.engine import Kind


class WorthWeights(NamedTuple):
    """A play's worth in the hand is `base`, plus its `percentile` and `unbeaten_chance` multiplied by these."""

    base: float
    """Negative for a play that takes a turn to get rid of, and positive for a bomb, which wins a turn."""
    percentile: float
    """A high play is easier to get rid of in tricks that other seats lead."""
    unbeaten_chance: float
    """A play that the opponents cannot beat wins the lead."""


PLAY_WORTH: Final = {
    Kind.SINGLE: WorthWeights(base=-7.8, percentile=6.1, unbeaten_chance=5.7),
    Kind.PAIR: WorthWeights(base=-6.7, percentile=5.8, unbeaten_chance=5.1),
    Kind.TRIPLE: WorthWeights(base=-5.5, percentile=1.3, unbeaten_chance=4.9),
    Kind.FULL_HOUSE: WorthWeights(base=-5.5, percentile=4.4, unbeaten_chance=4.2),
    Kind.STRAIGHT: WorthWeights(base=-1.5, percentile=0.2, unbeaten_chance=1.6),
    Kind.CONSECUTIVE_PAIRS: WorthWeights(base=-2.2, percentile=2.3, unbeaten_chance=0.0),
    Kind.CONSECUTIVE_TRIPLES: WorthWeights(base=-4.8, percentile=0.9, unbeaten_chance=0.0),
    Kind.BOMB: WorthWeights(base=11.0, percentile=6.2, unbeaten_chance=1.7),
}

# The cards that a move leaves, in addition to the worth of their plays.
CARDS_KEPT: Final = {
    "wilds_spent": -1.1,  # A wild that is kept can still replace any card.
    "go_out_chance": 2.7,  # Given the lead, the hand is likely to go out.
    "one_play": 2.2,  # The hand can go out in any trick of the right kind.
    "one_play_and_bombs": 2.3,  # The hand can bomb any play, then lead its last one.
    "has_bomb": 2.8,  # The last bomb is the only way to stop an opponent that is about to go out.
    "plays_if_opponent_short": -0.8,  # With an opponent nearly out, there is little time for many plays.
    "worth_if_opponent_short": -2.1,  # With an opponent nearly out, saving good cards gains little.
}

# Any play, led or not: who may go out because of it.
GOING_OUT: Final = {
    "certain_to_go_out": 30.0,  # Not tuned: always go out when the unseen cards cannot stop it.
    "unbeaten_then_goes_out": 3.8,  # Win the trick, then go out from the lead.
    "unbeaten_then_last_play": 5.4,  # Win the trick, then lead the last play.
    "next_goes_out": -9.2,  # Do not let the next seat make its last play.
    "previous_goes_out": -2.8,  # This matters less, because the partner acts before that opponent and may stop it.
    "last_card_goes_out": -6.3,  # A last card is sure to be a single, whereas two cards may not be a pair.
    "partner_goes_out": 5.6,  # Let the partner make its last play.
    "short_next_follows": -2.7,  # Avoid a play that the next seat can beat when it has few cards.
    "short_previous_follows": -1.7,  # The same for the other opponent.
    "short_partner_follows": 2.7,  # Prefer a play that the partner can beat when it has few cards.
}

# A pass, which lets the later seats try to beat the play on the table.
PASS: Final = {
    "next_goes_out": -5.7,  # Do not let the next seat make its last play.
    "last_card_goes_out": -2.7,  # This matters more when that play is a single card.
    "partner_goes_out": 2.0,  # Let the partner make its last play.
}

# A lead. Runs and triples have no penalty, since other seats' leads seldom give a chance to play them.
LEAD: Final = {
    "single": -3.0,  # The easiest kind to play later, and for the opponents to beat now.
    "pair": -1.7,  # The next easiest.
    "full_house": -1.1,  # The commonest of the long plays.
    "bomb": 3.4,  # Offsets a little of the bomb's worth, for a hand with nothing safer to lead.
    "unbeaten_chance": 3.9,  # Keep the lead.
    "backup": 2.6,  # A stronger play of the same kind and size can win the trick back.
    "backup_then_goes_out": 2.3,  # Winning it back matters most if the hand can then go out.
    "weaker_play_kept": -0.4,  # Within a kind, lead the weakest play first.
    "partner_passed_it": 0.3,  # The partner has no high play of this kind, but may have low ones to get rid of.
    "opponents_passed_it": 0.4,  # Lead a kind that the opponents have passed on.
}

# Beating an opponent, compared with passing: (with a play of the same kind, with a bomb).
_BEAT_OPPONENT: Final = {
    "always": (6.1, 5.4),  # It gets rid of cards and keeps the opponent from leading.
    "unbeaten_chance": (1.6, -2.3),  # A high play wins the lead. Among bombs, the smallest that wins is best.
    "on_bomb": (0.0, 2.2),  # Beating a bomb wastes it.
    "target_percentile": (0.5, 2.3),  # Beating a high play wastes it.
    "last_chance": (-0.3, 1.1),  # The partner has passed or is out, so it cannot bomb instead.
    "partner_may_beat": (-4.8, -3.9),  # The partner is still to act, and may beat the play more cheaply.
    "winner_progress": (4.0, 9.9),  # The fewer cards the opponent has, the more a lead is worth to it.
    "winner_short": (3.1, 3.1),  # This grows quickly once it has about ten cards or fewer.
    "winner_may_have_one_play": (5.3, 4.5),  # One, two, three or five cards could be a single play.
    "winner_has_four": (-1.3, -5.2),  # Four cards are either a bomb, which cannot be stopped, or at least two plays.
    "partner_short": (-2.2, -4.6),  # Leave the trick to a partner with few cards.
    "partner_is_out": (-3.6, -4.5),  # Only this seat's own place is at stake, so do not break up its plays.
    "own_progress": (1.0, 4.4),  # A lead is worth more to a hand with few cards.
    "own_lost_leads": (-1.4, -2.4),  # A lead is worth less to a hand that would soon lose it again.
    "own_bombs": (1.3, 3.0),  # A lead is worth more to a hand that has bombs to win it back.
    "go_out_chance": (-0.6, 0.3),  # Adjusts `unbeaten_then_goes_out` for whether a bomb wins the trick.
}
BEAT_IN_KIND: Final = {name: in_kind for name, (in_kind, _) in _BEAT_OPPONENT.items()}
BEAT_WITH_BOMB: Final = {name: with_bomb for name, (_, with_bomb) in _BEAT_OPPONENT.items()}

# Beating the partner, compared with passing.
BEAT_PARTNER: Final = {
    "always": 0.8,  # Beating a low play with another low one costs nothing.
    "needless": -30.0,  # Not tuned: beat the partner's high play only to go out, or to stop the next seat going out.
    "bomb": -0.4,  # In addition to losing the bomb's worth.
    "target_percentile": -0.8,  # It wastes the partner's high play.
    "partner_unbeaten": -3.5,  # The partner would probably have won the trick.
    "partner_short": -1.7,  # A partner with few cards needs the lead more.
    "partner_ahead": -2.8,  # Whichever partner has fewer cards needs the lead more.
    "go_out_chance": 2.3,  # Take the lead with a hand that can go out.
}
