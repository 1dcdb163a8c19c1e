"""Finds the bot in a Python file by parsing it, since the runner holds secrets and must not run it."""

import ast
import sys
from importlib.util import decode_source
from pathlib import Path


class BadBot(ValueError):
    """A BOT that cannot be started. Its message is one line that names the cause."""


def bot_class_name(path: Path, wanted: str | None = None) -> str:
    """The class that derives from `Bot` and that no other class in the file derives from."""
    nodes = list(ast.walk(_parse(path)))
    bases = {node.name: [ast.unparse(base) for base in node.bases] for node in nodes if isinstance(node, ast.ClassDef)}
    if wanted is not None:
        if wanted not in bases:
            raise BadBot(f"{path} has no class {wanted}")
        return wanted
    # A base from another of the author's modules may be a Bot too, which only running it would show.
    bots = _most_derived(bases, {"Bot"}) or _most_derived(bases, _imported_names(nodes))
    if not bots:
        raise BadBot(f"{path} has no class that derives from guandan.client.Bot")
    if len(bots) > 1:
        raise BadBot(f"{path} has several bots ({', '.join(bots)}): name one, as in {path.name}:{bots[-1]}")
    return bots[0]


def _parse(path: Path) -> ast.Module:
    try:
        source = path.read_bytes()
    except FileNotFoundError:
        raise BadBot(f"the file {path} does not exist") from None
    except OSError as error:
        raise BadBot(f"cannot read {path}: {error.strerror}") from None
    try:
        return ast.parse(source, str(path))
    except (SyntaxError, ValueError, RecursionError) as error:
        if not _is_text(source):
            raise BadBot(f"{path} is not UTF-8 text: save the file as UTF-8") from None
        if isinstance(error, SyntaxError):
            raise BadBot(f"{path}, line {error.lineno or 1}: {error.msg}") from None
        raise BadBot(f"{path} is not Python: {error}") from None


def _is_text(source: bytes) -> bool:
    try:
        return "\0" not in decode_source(source)
    except (SyntaxError, ValueError, LookupError):
        return False


def _most_derived(bases: dict[str, list[str]], roots: set[str]) -> list[str]:
    """The classes that derive from one of `roots` and have no subclass in the file."""
    derived: list[str] = []
    for name, parents in bases.items():
        if any(parent in derived or not roots.isdisjoint(parent.split(".")) for parent in parents):
            derived.append(name)
    return [name for name in derived if not any(name in bases[other] for other in derived if other != name)]


def _imported_names(nodes: list[ast.AST]) -> set[str]:
    """The names imported from outside the standard library."""
    names = set()
    for node in nodes:
        if isinstance(node, ast.Import | ast.ImportFrom):
            for alias in node.names:
                module = getattr(node, "module", None) or alias.name
                if module.partition(".")[0] not in sys.stdlib_module_names:
                    names.add(alias.asname or alias.name.partition(".")[0])
    return names
