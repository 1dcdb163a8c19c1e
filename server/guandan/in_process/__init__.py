"""`guandan match --in-process`: the server's own schedule, tables and scoring, with no server and no database."""
