"""An NJUPT client that knows only the protocol. It checks every message, and exits at the first that is wrong.

    njupt_client.py [MISDEED]

It commits the misdeed on its third request, in the first process that runs in a folder.
"""

import json
import os
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path
from socket import create_connection

from websockets.client import ClientProtocol
from websockets.frames import Frame, Opcode
from websockets.uri import parse_uri

PASS, NOTHING = ["PASS"] * 3, [None] * 3
ORDER = ["PASS", "Single", "Pair", "Trips", "ThreePair", "ThreeWithTwo", "TwoTrips", "Straight", "Bomb"]
ORDER += ["StraightFlush", "JOKER", "tribute", "back"]
REQUEST = ["type", "stage", "handCards", "publicInfo", "selfRank", "oppoRank", "curRank", "curPos", "curAction"]
REQUEST += ["greaterPos", "greaterAction", "actionList", "indexRange"]


class WebSocket:
    """Like ws4py, which real clients use, it answers a ping only after the messages that came before."""

    def __init__(self, port):
        self.connection = create_connection(("127.0.0.1", port))
        self.protocol = ClientProtocol(parse_uri(f"ws://127.0.0.1:{port}/game/client0"), max_size=None)
        self.protocol.send_request(self.protocol.connect())
        self.flush()

    def __iter__(self):
        while not self.protocol.close_rcvd and (received := self.connection.recv(2**16)):
            self.protocol.receive_data(received)
            frames = [event for event in self.protocol.events_received() if isinstance(event, Frame)]
            yield from (bytes(frame.data) for frame in frames if frame.opcode is Opcode.TEXT)
            self.flush()

    def send(self, text):
        self.protocol.send_text(text.encode())
        self.flush()

    def flush(self):
        self.connection.sendall(b"".join(self.protocol.data_to_send()))


class Table:
    """What one seat has been told. Each method is named after a stage."""

    seat = None
    is_in_deal = False
    matches = 0

    def beginning(self, message):
        assert self.seat in (None, message["myPos"]) and not self.is_in_deal
        assert all(message[key] in list("23456789TJQKA") for key in ("curRank", "selfRank", "oppoRank"))
        self.seat, self.level, self.is_in_deal = message["myPos"], message["curRank"], True
        self.hand, self.rest, self.out = list(message["handCards"]), [27] * 4, []
        self.areas, self.passes = [None] * 4, 0
        self.latest = self.greatest = [-1, NOTHING]
        assert len(self.hand) == 27 and self.hand == self.sorted_hand()

    def tribute(self, message):
        for giver, receiver, card in message["result"]:
            self.rest[giver] -= 1
            self.rest[receiver] += 1
            if giver == self.seat:
                self.hand.remove(card)
            if receiver == self.seat:
                self.hand.append(card)

    back = tribute

    def anti_tribute(self, message):
        assert message["antiNum"] == message["antiNums"] == len(message["antiPos"]) > 0

    def play(self, message):
        seat, action = self.latest = [message["curPos"], message["curAction"]]
        self.areas[seat] = action
        if action == PASS:
            self.passes += 1
        else:
            self.greatest, self.passes = self.latest, 0
            self.rest[seat] -= len(action[2])
            self.out += [] if self.rest[seat] else [seat]
            for card in action[2] if seat == self.seat else []:
                self.hand.remove(card)
        assert [message["greaterPos"], message["greaterAction"]] == self.greatest
        winner = self.greatest[0]
        if self.passes == sum(1 for other in range(4) if other != winner and self.rest[other]):
            self.areas[winner] = self.areas[seat] = NOTHING
            self.latest = self.greatest = [-1, NOTHING]

    def episodeOver(self, message):
        assert sorted(message["order"]) == [0, 1, 2, 3] and message["order"][: len(self.out)] == self.out
        assert message["curRank"] == self.level
        held = {seat: len(cards) for seat, cards in message["restCards"]}
        assert held == {seat: count for seat, count in enumerate(self.rest) if count}
        self.is_in_deal = False

    def gameOver(self, message):
        self.matches += 1
        assert not self.is_in_deal and message["curTimes"] == self.matches <= message["settingTimes"]

    def gameResult(self, message):
        wins, draws = message["victoryNum"], message["draws"]
        assert wins[:2] == wins[2:] and wins[0] + wins[1] + draws[0] == self.matches

    def choose(self, message):
        actions = message["actionList"]
        assert list(message) == REQUEST and message["indexRange"] == len(actions) - 1
        assert message["handCards"] == self.sorted_hand() and message["curRank"] == self.level
        assert message["publicInfo"] == [{"rest": self.rest[seat], "playArea": self.areas[seat]} for seat in range(4)]
        assert [message[key] for key in REQUEST[7:11]] == self.latest + self.greatest
        assert (actions[0] == PASS) == (self.greatest[0] != -1)
        blocks = [ORDER.index(rank if rank == "JOKER" else kind) for kind, rank, _ in actions]
        assert blocks == sorted(blocks) and len(set(map(str, actions))) == len(actions)
        plays = [index for index, action in enumerate(actions) if action != PASS]
        assert all(Counter(actions[index][2]) <= Counter(self.hand) for index in plays)
        assert message["stage"] == "play" or {action[0] for action in actions} == {message["stage"]}
        return max(plays, key=lambda index: len(actions[index][2]), default=0)

    def sorted_hand(self):
        ranks = "23456789TJQKA".replace(self.level, "") + self.level + "BR"
        return sorted(self.hand, key=lambda card: (ranks.index(card[1]), "SHCD".index(card[0])))


def misbehave(misdeed, socket, message):
    if misdeed == "crash":
        raise RuntimeError("a bug in the bot")
    if misdeed == "hang":
        child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(150)"])
        Path("hanging").write_text(f"{os.getpid()} {child.pid}\n")
        time.sleep(150)
    replies = {
        "rubbish": ["hello"],
        "too-high": [json.dumps({"actIndex": message["indexRange"] + 1})],
        "negative": ['{"actIndex": -1}'],
        "not-a-number": ['{"actIndex": true}'],
        "huge": ["x" * 2**22],
        "flood": ['{"actIndex": 0}'] * 100_000,
    }
    for reply in replies[misdeed]:
        socket.send(reply)


def main(misdeed=None):
    is_first, table, requests = not Path("messages").exists(), Table(), 0
    socket = WebSocket(int(os.environ.get("GUANDAN_NJUPT_PORT", 23456)))
    with Path("messages").open("a", buffering=1) as log:
        print("connected", file=log)
        for message in map(json.loads, socket):
            print(message["type"], message["stage"], file=log)
            if message["type"] == "notify":
                assert "actionList" not in message
                getattr(table, message["stage"].replace("-", "_"))(message)
                if misdeed == f"leave-at-{message['stage']}":
                    os._exit(0)
                continue
            requests += 1
            if misdeed and not misdeed.startswith("leave") and is_first and requests == 3:
                misbehave(misdeed, socket, message)
            else:
                socket.send(json.dumps({"actIndex": table.choose(message)}))


if __name__ == "__main__":
    main(*sys.argv[1:])
