"""Standing competitions: entrants, their versions, the queue of jobs, pairing and standings."""
