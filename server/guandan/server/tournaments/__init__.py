"""Tournaments: their schedule, the director that gets its pairs played, and the results."""
