import asyncio
import os
import signal
import socket
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest

from guandan.bridges.njupt import port as ports
from guandan.client.seat_player import BotFault
from guandan.engine import Position
from tests.bridges.bots import NJUPT_CLIENT, conduct, open_table, until
from tests.processes import GUANDAN, run_guandan

CLEAN = (0, 0, [])


def heard(seat=0):
    return Path(f"njupt-seat-{seat}-1/messages").read_text().splitlines()


async def test_a_client_serves_its_own_seat_through_boards_of_every_kind(admin, bridge):
    account = await admin.create_account("entrant")
    bridge.njupt(NJUPT_CLIENT, account.secret)
    # Seat 0 pays, then returns, and on the last board its opponents are excused.
    boards = [(0, "T", (1, 3), 1), (0, "A", (0, 2), 2), (1, "5", (), 1), (0, "K", (0, 2), 1)]
    for seat, level, order, seed in boards:
        start = Position(level=level, previous_order=order)
        table = await open_table(admin, seat=seat, account="entrant", start=start, seed=seed)
        assert await conduct(admin, table, seat) == CLEAN
        await until(lambda seat=seat: heard(seat)[-1] == "notify gameOver")
    assert heard(0).count("connected") == heard(1).count("connected") == 1
    assert {"act tribute", "act back", "notify tribute", "notify back", "notify anti-tribute"} <= set(heard())


@pytest.mark.parametrize(
    ("misdeed", "fault"),
    [
        ("crash", "closed its connection"),
        ("rubbish", "answered 'hello'"),
        ("too-high", 'answered \'{"actIndex": '),
        ("flood", "without being asked"),
        ("negative", "answered '{\"actIndex\": -1}'"),
        ("not-a-number", "answered '{\"actIndex\": true}'"),
        ("huge", "exceeds limit"),
    ],
)
@pytest.mark.slow
async def test_a_misdeed_is_counted_and_a_new_client_is_brought_up_to_date(admin, bridge, misdeed, fault):
    table = await open_table(admin)
    bridge.njupt([*NJUPT_CLIENT, misdeed], table.seat_tokens[0])
    timeouts, illegal, [detail] = await conduct(admin, table)
    assert (timeouts, illegal) == (0, 0) and fault in detail
    assert heard().count("connected") == heard().count("notify beginning") == 2


@pytest.mark.slow
async def test_a_client_that_hangs_loses_one_turn_to_the_clock(admin, bridge):
    table = await open_table(admin, move_ms=6000)
    bridge.njupt([*NJUPT_CLIENT, "hang"], table.seat_tokens[0])
    assert await conduct(admin, table) == (1, 0, [])


@pytest.mark.parametrize(("stage", "faults"), [("gameOver", 0), ("episodeOver", 1)])
@pytest.mark.slow
async def test_a_client_may_leave_after_a_match_but_not_before(admin, bridge, stage, faults):
    account = await admin.create_account("entrant")
    bridge.njupt([*NJUPT_CLIENT, f"leave-at-{stage}"], account.secret)
    assert await conduct(admin, await open_table(admin, account="entrant")) == CLEAN
    assert len((await conduct(admin, await open_table(admin, account="entrant")))[2]) == faults


async def test_a_client_that_never_connects_gives_up_every_turn(admin, bridge):
    table = await open_table(admin)
    bridge.njupt(["sh", "-c", "exit 3"], table.seat_tokens[0])
    assert set((await conduct(admin, table))[2]) == {"the client exited with code 3 before it connected"}


def dialler(port, name, first="pass"):
    code = f"import os, socket, time\n{first}\ns = socket.create_connection(('127.0.0.1', {port}))"
    return [sys.executable, "-S", "-c", f"{code}\ns.send(b'{name}')\ntime.sleep(150)"]


AWAIT_SIGNAL = "open('waiting', 'w').close()\nwhile not os.path.exists('go'): time.sleep(0.01)"


async def first_words(starting):
    child, accepted = await starting
    with accepted:
        words = accepted.recv(100).decode()
    await child.kill()
    return words


async def test_bridges_that_start_at_once_each_get_their_own_client(port):
    names = ["north", "east", "south", "west"]
    starts = [ports.start_client(dialler(port, name), Path(), port) for name in names]
    assert await asyncio.gather(*map(first_words, starts)) == names


async def test_a_slow_starter_lets_others_pass_and_a_stranger_is_turned_away(port, monkeypatch):
    monkeypatch.setattr(ports, "_SLICE_SECONDS", 0.5)
    slow = asyncio.create_task(ports.start_client(dialler(port, "slow", AWAIT_SIGNAL), Path(), port))
    assert await first_words(asyncio.create_task(ports.start_client(dialler(port, "quick"), Path(), port))) == "quick"
    stranger = socket.socket()
    await until(lambda: stranger.connect_ex(("127.0.0.1", port)) == 0)
    with stranger:
        assert await asyncio.to_thread(stranger.recv, 1) == b""
    Path("go").touch()
    assert await first_words(slow) == "slow"


async def test_a_port_that_stays_taken_is_named(port):
    with socket.create_server(("127.0.0.1", port)), pytest.raises(BotFault, match=f"{port}: Address already in use"):
        await ports.wait_for_port(port, 0)


class StandIn:
    def __init__(self, *options):
        command = [*GUANDAN, "njupt", "--port", "0", "--seed", "1", *options]
        # Under a shell's `&` it would inherit an ignored SIGINT.
        heed_interrupts = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
        self.server = subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, preexec_fn=heed_interrupts
        )
        self.port = self.server.stdout.readline().rpartition(":")[2].partition("/")[0]
        self.clients = []

    def seat(self, *arguments):
        folder = Path(f"njupt-seat-{len(self.clients)}-1")
        folder.mkdir()
        environment = os.environ | {"GUANDAN_NJUPT_PORT": self.port}
        self.clients.append(subprocess.Popen([*NJUPT_CLIENT, *arguments], cwd=folder, env=environment))
        return self.server.stdout.readline()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in (self.server, *self.clients):
            process.kill()
            process.wait()


@pytest.mark.slow
def test_the_stand_in_hosts_four_clients_for_the_set_matches():
    with StandIn("--matches", "2", "--log", "logs.jsonl") as table:
        socket.create_connection(("127.0.0.1", int(table.port))).close()
        assert [table.seat() for _ in range(4)] == [f"Seat {seat} is taken\n" for seat in range(4)]
        output, _ = table.server.communicate()
        assert [process.wait() for process in (table.server, *table.clients)] == [0] * 5
    assert [line[:8] for line in output.splitlines()] == ["Match 1:", "Match 2:"]
    assert heard(3)[-3:] == ["notify episodeOver", "notify gameOver", "notify gameResult"]
    assert run_guandan("verify", "logs.jsonl").returncode == 0


@pytest.mark.slow
def test_the_stand_in_stops_when_a_client_fails():
    with StandIn() as table:
        for arguments in ([], [], ["rubbish"], []):
            table.seat(*arguments)
        _, errors = table.server.communicate()
    assert table.server.returncode == 1
    assert "answered 'hello'" in errors and errors.endswith("the client in seat 2 failed, so play cannot go on\n")


@pytest.mark.slow
def test_the_stand_in_stops_quietly_when_interrupted():
    with StandIn() as table:
        table.seat()
        table.server.send_signal(signal.SIGINT)
        assert "Traceback" not in table.server.communicate()[1]
    assert table.server.returncode == 130
