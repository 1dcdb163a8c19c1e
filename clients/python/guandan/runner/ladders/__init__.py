"""The client side of a ladder: its file, its results, and the runner that checks and plays its submissions."""
