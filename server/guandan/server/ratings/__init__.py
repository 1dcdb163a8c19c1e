"""Ratings and the sequential test, from pairs of results. Nothing here knows how they were played."""
