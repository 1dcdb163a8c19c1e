"""The part of the migration to format 2 that SQL cannot do, since it must decode messages and compare names.

It runs at start-up, after the schema has changed, in small transactions. After a kill it goes on where it was.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Final

from guandan.server.store.database import Database, Statement
from guandan.server.store.matches import MatchRow, decode_row, insert_players
from guandan.server.store.tokens import insert_name_key

_ROWS_AT_A_TIME: Final = 500


async def finish_migration(
    database: Database, name_key: Callable[[str], str], holders_of: Callable[[MatchRow], dict[int, str | None]]
) -> None:
    while progress := await database.query("SELECT matches_up_to, accounts_after FROM backfill"):
        matches_up_to, accounts_after = progress[0]
        matches_sql = "SELECT number, header, summary FROM matches WHERE number <= ? ORDER BY number DESC LIMIT ?"
        accounts_sql = "SELECT name FROM accounts WHERE name > ? ORDER BY name LIMIT ?"
        if matches := await database.query(matches_sql, matches_up_to, _ROWS_AT_A_TIME):
            rows = [row for row in (decode_row(*each) for each in matches) if row]
            await database.write(
                *(statement for row in rows for statement in insert_players(row.summary.id, holders_of(row))),
                Statement("UPDATE backfill SET matches_up_to = ?", [matches[-1][0] - 1]),
            )
        elif accounts := await database.query(accounts_sql, accounts_after, _ROWS_AT_A_TIME):
            await database.write(
                *(insert_name_key(name_key(name), may_exist=True) for (name,) in accounts),
                Statement("UPDATE backfill SET accounts_after = ?", accounts[-1]),
            )
        else:
            await database.write(Statement("DELETE FROM backfill"))
