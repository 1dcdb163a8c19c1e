"""Ratings and the sequential test, from the results of pairs of tables. Nothing here knows who arranged them."""
