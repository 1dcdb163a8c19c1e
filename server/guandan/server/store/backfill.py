"""The part of the migration to format 2 that SQL cannot do, since it must decode messages and compare names.

It runs at start-up, after the schema has changed, in small transactions. After a kill it goes on where it was.
"""

from collections.abc import Callable
from typing import Final

from guandan.server.store.database import Database, Statement
from guandan.server.store.matches import MatchRow, decode_row, insert_players
from guandan.server.store.tokens import insert_name_key

_ROWS_AT_A_TIME: Final = 500
# Each query reads the progress itself. So once another replica has finished and lets new players join, it finds
# nothing, rather than taking them for players of format 1.
_NEXT_MATCHES: Final = (
    "SELECT number, header, summary FROM matches WHERE number <= (SELECT matches_up_to FROM backfill)"
    " ORDER BY number DESC LIMIT ?"
)
_NEXT_ACCOUNTS: Final = (
    "SELECT name FROM accounts WHERE name > (SELECT accounts_after FROM backfill) ORDER BY name LIMIT ?"
)


async def finish_migration(
    database: Database, name_key: Callable[[str], str], holders_of: Callable[[MatchRow], dict[int, str | None]]
) -> None:
    while await database.query("SELECT 1 FROM backfill"):
        if matches := await database.query(_NEXT_MATCHES, _ROWS_AT_A_TIME):
            rows = [row for row in (decode_row(*each) for each in matches) if row]
            await database.write(
                *(statement for row in rows for statement in insert_players(row.summary.id, holders_of(row))),
                Statement("UPDATE backfill SET matches_up_to = ?", [matches[-1][0] - 1]),
            )
        elif accounts := await database.query(_NEXT_ACCOUNTS, _ROWS_AT_A_TIME):
            await database.write(
                *(insert_name_key(name_key(name), may_exist=True) for (name,) in accounts),
                Statement("UPDATE backfill SET accounts_after = ?", accounts[-1]),
            )
        else:
            await database.write(Statement("DELETE FROM backfill"))
