"""Worker processes that think for built-in bots, hints and reviews, so that the event loop does not."""
