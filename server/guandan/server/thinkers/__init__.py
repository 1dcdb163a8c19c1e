"""Worker processes that think for built-in bots and hints, so that the event loop does not."""
