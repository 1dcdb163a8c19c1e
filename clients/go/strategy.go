package main

import (
	"slices"

	pb "guandan/bot/generated/guandan/v1"
)

// choose returns an index into the turn's legal actions, which come weakest first with any pass last.
func choose(turn *pb.Turn) int {
	view, actions := turn.GetView(), turn.GetLegalActions()
	if view.GetToBeat() != nil {
		// Pass if the partner is winning the trick. Otherwise play the weakest action.
		if view.GetWinningSeat() == (turn.GetSeat()+2)%4 {
			return len(actions) - 1
		}
		return 0
	}
	// Lead as many cards as possible along with the lowest one.
	best, most := 0, 0
	for index, action := range actions {
		if cards := action.GetCards(); len(cards) > most && slices.Contains(cards, view.GetHand()[0]) {
			best, most = index, len(cards)
		}
	}
	return best
}
