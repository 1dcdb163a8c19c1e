"""Running a competition from outside the server: its file, its bots' processes, its progress and its reports."""
