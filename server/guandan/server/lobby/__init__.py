"""The live tables of this process, and the loop that steps them."""
