import ast
import re
from pathlib import Path

import guandan.server

SERVER = Path(guandan.server.__file__).parent
SQL = re.compile(r"\b(SELECT|INSERT INTO|UPDATE \w+ SET|DELETE FROM|(CREATE|ALTER|DROP) TABLE|VACUUM|PRAGMA)\b")


def holds_sql(path):
    nodes = ast.walk(ast.parse(path.read_text(encoding="utf-8")))
    return any(SQL.search(node.value) for node in nodes if isinstance(getattr(node, "value", None), str))


def test_only_the_store_holds_sql():
    assert {path.parent for path in SERVER.parent.rglob("*.py") if holds_sql(path)} == {SERVER / "store"}
