"""The programs that make the built-in bots' weights, from self-play alone."""
