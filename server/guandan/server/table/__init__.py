"""One match as a state machine. Nothing here waits, reads a clock, logs or touches a socket or database."""
