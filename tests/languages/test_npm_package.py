"""The npm package as a user gets it: packed, and installed in a folder outside the checkout."""

import json
import random
import re
import shutil
import subprocess
from importlib import import_module
from pathlib import Path

import pytest

from guandan.client import Client
from guandan.engine import Card, Malformed, Rank, format_cards, parse_cards, sort_cards, wild_card
from tests import needs

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]

PACKAGE = needs.ROOT / "clients/js"
SURFACE = needs.ROOT / "tests/compatibility/npm_surface.ts"
PIECES = [
    *"SHCDshTJqA2390BR ,、x",
    "10",
    "♠",
    "♥\ufe0f",
    "♢",
    "红桃",
    "方片",
    "小王",
    "大王",
    "Ｓ３",
    "\u200b",
    "SB",
    "HR",
]


def run(*command, folder):
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def install_and_compile(folder):
    """The test's programs, the README's examples, and the uses of all that is promised."""
    npm = needs.program("npm")
    needs.make("clients/node_modules")
    run(npm, "pack", "--pack-destination", folder, folder=PACKAGE)
    [tarball] = folder.glob("guandan-client-*.tgz")
    (folder / "package.json").write_text('{"type": "module"}')
    run(npm, "install", "--prefer-offline", "--ignore-scripts", "--no-audit", "--no-fund", tarball, folder=folder)

    shutil.copytree(Path(__file__).with_name("npm_programs"), folder, dirs_exist_ok=True)
    shutil.copy(SURFACE, folder)
    examples = re.findall(r"```ts\n(.*?)```", (PACKAGE / "README.md").read_text("utf-8"), re.DOTALL)
    for name, example in zip(("deal", "invitation", "feed"), examples, strict=True):
        (folder / f"{name}.ts").write_text(example, "utf-8")
    options = ["--strict", "--module", "nodenext", "--target", "es2023"]
    run(needs.ROOT / "clients/node_modules/.bin/tsc", *options, *folder.glob("*.ts"), folder=folder)


def check_cards_against_the_engine(folder):
    def read(text):
        try:
            return format_cards(parse_cards(text))
        except Malformed:
            return None

    chance, cards, levels = random.Random(1), list(reversed(Card)), [rank for rank in Rank if rank <= Rank.ACE]
    texts = [format_cards(cards), *("".join(chance.choices(PIECES, k=chance.randrange(6))) for _ in range(4000))]
    assert json.loads(run("node", "cards.js", json.dumps(texts), folder=folder)) == {
        "ranks": [card.rank for card in cards],
        "suits": [card.suit for card in cards],
        "wilds": [str(wild_card(level)) for level in levels],
        "sorted": [format_cards(sort_cards(cards, level)) for level in levels],
        "read": [read(text) for text in texts],
    }


def check_that_the_whole_contract_is_there(seen):
    for path in (needs.ROOT / "proto/guandan/v1").glob("*.proto"):
        file = import_module(f"guandan.v1.{path.stem}_pb2").DESCRIPTOR
        assert {f"{name}Schema" for name in file.message_types_by_name} <= set(seen["exports"])
        for service in file.services_by_name.values():
            assert {method.name[0].lower() + method.name[1:] for method in service.methods} <= set(seen["methods"])


def check_that_nothing_is_exported_by_accident(folder):
    def names_listed_in(path):
        lists = re.findall(
            r"^(?:import|export)(?: type)? \{(.*?)\} from", path.read_text("utf-8"), re.DOTALL | re.MULTILINE
        )
        return set(re.findall(r"\w+", " ".join(lists))) - {"type"}

    index = folder / "node_modules/guandan-client/dist/index.d.ts"
    assert set(re.findall(r'export \* from "\./(\w+)', index.read_text("utf-8"))) == {"generated"}
    assert names_listed_in(index) - names_listed_in(SURFACE) == set(), f"use each new export in {SURFACE.name}"


async def test_an_installed_package_plays_a_deal_through_lost_replies_and_a_restart(tmp_path, server_process):
    folder = tmp_path / "app"
    folder.mkdir()
    install_and_compile(folder)
    check_cards_against_the_engine(folder)

    server = server_process.start()
    command = ["node", "play.js", f"http://{server.http_address}", server.admin_token]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as program:
        try:
            assert program.stdout.readline() == "restart\n"
            server.kill()
            server.start()
            seen = json.loads(program.stdout.readline())
            # Nothing of the package may keep Node running.
            assert program.wait(60) == 0
        finally:
            program.kill()

    async with Client(server.grpc_address, server.admin_token) as admin:
        [match] = [match async for match in admin.list_matches()]
        snapshot = (await admin.get_match(match.id)).snapshot
    assert len(match.deals) == 1
    assert seen["feed"] == [seen["matchId"]] == [match.id]
    assert seen["sequences"] == list(range(1, snapshot.sequence + 1))
    assert (seen["connections"], seen["end"]) == (["reconnecting", "live", "reconnecting", "live"], "FINISHED")
    assert seen["refusals"] == [
        "NOT_FOUND",
        "NOT_FOUND",
        "BAD_TOKEN",
        "TOKEN_REQUIRED",
        "INVALID_REQUEST",
        "UNAVAILABLE",
        "UNSPECIFIED",
    ]
    assert seen["proxyRefusals"] == ["TOKEN_REQUIRED", "FORBIDDEN", "NOT_FOUND", "UNAVAILABLE", "UNAVAILABLE"]
    check_that_the_whole_contract_is_there(seen)
    check_that_nothing_is_exported_by_accident(folder)

    for example, expected in ((folder / "deal.js", "Out in order"), (folder / "invitation.js", "Bo holds 27 cards")):
        example.write_text(example.read_text().replace("127.0.0.1:8080", server.http_address))
        assert expected in run("node", example, folder=folder)
