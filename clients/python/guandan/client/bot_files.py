"""Finds the bot in a Python file by parsing it, since the runner holds secrets and must not run it.

A stranger's files are parsed by running this module as a script, so it imports only the standard library.
"""

import ast
import json
import re
import sys
from collections.abc import Sequence
from importlib.util import decode_source
from pathlib import Path
from typing import Final

_MAY_HOLD_A_BOT: Final = re.compile(rb"\bBot\b|\bclass[ \t]")
_SCRIPT_MEMORY_BYTES: Final = 512 * 2**20


class BadBot(ValueError):
    """A BOT that cannot be started. Its message is one line that names the cause."""


def bot_class_name(path: Path, wanted: str | None = None) -> str:
    """The class that derives from `Bot` and that no other class in the file derives from."""
    nodes = list(ast.walk(_parse(path)))
    bases = _bases(nodes)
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


def bot_among(paths: Sequence[Path]) -> tuple[Path, str] | None:
    """The one file that holds a bot, and its class. A class that another of the files derives from is not the bot."""
    files, mistakes = {}, []
    for path in paths:
        if _MAY_HOLD_A_BOT.search(source := _read(path)):
            try:
                files[path] = list(ast.walk(_parse(path)))
            except BadBot as mistake:
                # A broken script that the bot never imports does no harm.
                if b"Bot" in source or b"choose" in source:
                    raise
                mistakes.append(mistake)
    classes = {(path, name): parents for path, nodes in files.items() for name, parents in _bases(nodes).items()}
    last_parts = {key: {parent.rpartition(".")[2] for parent in parents} for key, parents in classes.items()}
    bots = {key for key, parents in last_parts.items() if "Bot" in parents}
    # A base from a package beside the files may be a Bot too, which only running it would show.
    bots = bots or {key for path, nodes in files.items() for key in _likely_bots(path, nodes)}
    while more := {key for key in classes.keys() - bots if any(name in last_parts[key] for _, name in bots)}:
        bots |= more
    last = sorted(key for key in bots if not any(key[1] in last_parts[other] for other in bots - {key}))
    if len(last) > 1:
        names = [f"{path}:{name}" for path, name in last]
        raise BadBot(f'there are several bots ({", ".join(names[:5])}): name one in bot.toml, as in run = "{names[0]}"')
    if mistakes and not last:
        raise mistakes[0]
    return last[0] if last else None


def _likely_bots(path: Path, nodes: list[ast.AST]) -> list[tuple[Path, str]]:
    """The classes with a base from the author's own packages, or else with any base and a method `choose`."""
    packages = {"guandan", *(each.name for each in path.parent.iterdir() if not each.suffix)}
    classes = [node for node in nodes if isinstance(node, ast.ClassDef) and node.bases]
    choosing = [each.name for each in classes if any(getattr(member, "name", "") == "choose" for member in each.body)]
    return [(path, name) for name in choosing or _most_derived(_bases(nodes), _imported_names(nodes, packages))]


def _bases(nodes: list[ast.AST]) -> dict[str, list[str]]:
    try:
        return {node.name: list(map(ast.unparse, node.bases)) for node in nodes if isinstance(node, ast.ClassDef)}
    except RecursionError:
        raise BadBot("the base of a class is nested too deeply: give it a name") from None


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        raise BadBot(f"the file {path} does not exist") from None
    except OSError as error:
        raise BadBot(f"cannot read {path}: {error.strerror}") from None
    except MemoryError:
        raise _too_large(path) from None


def _too_large(path: Path) -> BadBot:
    return BadBot(f"{path} is too large or too deeply nested to be read as Python: move its data to a data file")


def _parse(path: Path) -> ast.Module:
    source = _read(path)
    try:
        return ast.parse(source, str(path))
    except (RecursionError, MemoryError):
        raise _too_large(path) from None
    except (SyntaxError, ValueError) as error:
        if not _is_text(source):
            raise BadBot(f"{path} is not UTF-8 text: save the file as UTF-8") from None
        if isinstance(error, SyntaxError):
            line = f" in {error.text.strip()[:100]!r}" if error.text else ""
            raise BadBot(f"{path}, line {error.lineno or 1}: {error.msg[:200]}{line}") from None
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


def _imported_names(nodes: list[ast.AST], packages: set[str] | None = None) -> set[str]:
    """The names imported from these packages, or by default from any outside the standard library."""
    names = set()
    for node in nodes:
        if isinstance(node, ast.Import | ast.ImportFrom):
            for alias in node.names:
                package = (getattr(node, "module", None) or alias.name).partition(".")[0]
                if package not in sys.stdlib_module_names if packages is None else package in packages:
                    names.add(alias.asname or alias.name.partition(".")[0])
    return names


def _answer(files: list[str], wanted: str | None, is_named: bool) -> dict[str, str | None]:
    try:
        if is_named:
            return {"bot": f"{files[0]}:{bot_class_name(Path(files[0]), wanted)}"}
        found = bot_among([Path(file) for file in files])
        return {"bot": found and f"{found[0]}:{found[1]}"}
    except BadBot as error:
        return {"error": str(error)}


if __name__ == "__main__":
    if sys.platform != "win32":
        import resource
        from contextlib import suppress

        # macOS refuses this limit.
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_AS, (_SCRIPT_MEMORY_BYTES, _SCRIPT_MEMORY_BYTES))
    json.dump(_answer(**json.load(sys.stdin)), sys.stdout)
