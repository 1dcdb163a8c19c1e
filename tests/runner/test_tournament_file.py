from dataclasses import fields

import pytest

from guandan.runner.sandbox import Limits
from guandan.runner.toml_files import LimitsTable, Mistake
from guandan.runner.tournaments.plan import read_plan
from guandan.v1 import tournament_pb2 as pb

BOTS = '[bots]\n"张三" = "heuristic"\nb = "random"\n'


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8"):
        (tmp_path / "cup.toml").write_bytes(text.encode(encoding))
        return read_plan(tmp_path / "cup.toml")

    return read


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_file_reads_alike_however_it_was_saved(read, encoding, newline):
    plan = read(f'format = "Round Robin"\nboards = 3\n{BOTS}'.replace("\n", newline), encoding)
    assert (plan.settings.title, plan.settings.format, plan.settings.boards) == ("cup", pb.FORMAT_ROUND_ROBIN, 3)
    assert [entrant.entry.name for entrant in plan.entrants] == ["张三", "b"]


@pytest.mark.parametrize(("size", "move_ms", "capacity"), [(2, 5000, 31), (8, 5000, 7), (8, 100, 1)])
def test_more_built_ins_or_a_shorter_clock_mean_fewer_tables_each(read, size, move_ms, capacity):
    plan = read("[bots]\n" + "".join(f"b{number} = 'heuristic'\n" for number in range(size)))
    assert plan.built_in_capacity(move_ms) == capacity


def test_quick_built_ins_get_more_tables(read):
    assert read("[bots]\na = 'random'\nb = 'greedy'").built_in_capacity(5000) == 125


def test_every_kind_of_entry(read, tmp_path):
    (tmp_path / "mine.py").write_text("class Mine(Bot): pass")
    plan = read(
        "boards = 1\nmemory_mb = 100\n[clock]\nmove_seconds = 0.25\nready_seconds = 90\n"
        "[switches]\nlow_runs = true\n[bots]\n"
        'duo = ["mine.py", "remote"]\nhouse = "server:greedy"\nbig = { run = "random", memory_mb = 900 }\n'
    )
    duo, house, big = plan.entrants
    (mine, first_tokens), (remote, second_tokens) = duo.assign_tokens(list("0123"))
    assert (mine.command[-1], first_tokens) == (f"{tmp_path}/mine.py:Mine", ["0", "1"])
    assert (remote, second_tokens) == (None, ["2", "3"])
    assert (house.entry.strategy, house.assign_tokens([])) == ("greedy", [])
    assert (duo.memory_mb, big.memory_mb) == (100, 900)
    assert (plan.settings.clock.move_ms, plan.settings.clock.ready_ms) == (250, 90_000)
    assert plan.settings.rules.low_runs


def test_limits_are_the_sandboxs_and_a_bots_own_memory_comes_first(read):
    plan = read(
        "sandbox = true\nprivate = true\nmemory_mb = 100\n[limits]\ncpu_cores = 2\n"
        '[bots]\na = "random"\nb = { run = "random", memory_mb = 900 }'
    )
    assert list(map(plan.limits_of, plan.entrants)) == [Limits(memory_mb=size, cpu_cores=2) for size in (100, 900)]
    assert plan.settings.is_private
    assert list(LimitsTable.model_fields) == [field.name for field in fields(Limits)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"board = 3\n{BOTS}", "unknown key 'board': did you mean boards?"),
        (f"boards = 3\n[clock]\nlimit = 3\n{BOTS}", "unknown key 'clock.limit': use move_seconds, bank_seconds"),
        ('boards = 3\n[bot]\na = "random"', "unknown key 'bot': did you mean bots?"),
        ('boards = 3\n[bots.a]\nrun = "random"\nmemory = 5', "unknown key 'bots.a.memory': did you mean memory_mb?"),
        (f"boards = -1\n{BOTS}", "boards should be greater than or equal to 1, not -1"),
        (f'boards = "ten"\n{BOTS}', "boards should be a whole number, not 'ten'"),
        (f"boards = true\n{BOTS}", "boards should be a whole number, not True"),
        (f"boards = 1.5\n{BOTS}", "boards should be a whole number, not 1.5"),
        (f"boards = 1,000\n{BOTS}", "in 'boards = 1,000'"),
        (f"boards = 3\nclock.move_seconds = nan\n{BOTS}", "clock.move_seconds should be a finite number"),
        (f"boards = 3\nclock.bank_seconds = 5\n{BOTS}", "needs a time for each move"),
        (f'format = "ladder"\n{BOTS}', "format should be 'round-robin', 'gauntlet', 'swiss' or 'knockout'"),
        (f"switches.low_run = true\n{BOTS}", "unknown switch"),
        (f"{BOTS}boards = 3", "boards comes after [bots]"),
        (f'boards = 3\n{BOTS}rules = "competition"', "rules comes after [bots]"),
        ("boards = 3", "bots is missing"),
        (f"[limits]\nprocesses = 9\n{BOTS}", "limits.processes applies only in the sandbox"),
        (f"runtime = '/opt/go'\n{BOTS}", "runtime applies only in the sandbox"),
        (f"[limits]\ncpu_core = 1\n{BOTS}", "unknown key 'limits.cpu_core': did you mean cpu_cores?"),
        (f"[limits]\ndisk_mb = 1\nsandbox = true\n{BOTS}", "sandbox comes after [limits]"),
        ("boards = 3\n[bots]\na = 4", "bots.a should be a bot in quotes, or a list of two partners, not 4"),
        ('boards = 3\n[bots]\na = "exec:no-such-program x"', "bot 'a': the program no-such-program is not on PATH"),
        ('boards = 3\n[bots]\na = "gone.py"', "gone.py does not exist"),
        ('boards = 3\n[bots]\na = "server:best"', "the server plays only"),
        ('boards = 3\n[bots]\na = "random"\na = "greedy"\n', "line 4"),
    ],
)
def test_a_mistake_is_named(read, text, message):
    with pytest.raises(Mistake) as caught:
        read(text)
    assert message in str(caught.value)
    assert "cup.toml: " in str(caught.value)


def test_another_encoding_is_refused_with_its_line(read):
    with pytest.raises(Mistake, match="line 3 is not UTF-8"):
        read(f"boards = 3\n{BOTS}", "gbk")


def test_a_chinese_name_needs_no_quotes(read):
    plan = read('boards = 3\n[bots]\n张三 = "heuristic"\n[bots.李四]\nrun = "random"\n')
    assert [entrant.entry.name for entrant in plan.entrants] == ["张三", "李四"]


@pytest.mark.parametrize("name", ["v1.2", "v1.2.3", "Team A", "alice.py", "C++", "张 三", "Bob's"])
@pytest.mark.parametrize("form", ['[bots]\n{} = "random"', '[bots.{}]\nrun = "random"', 'bots.{} = { run = "random" }'])
def test_a_name_that_needs_quotes_is_shown_with_them(read, name, form):
    with pytest.raises(Mistake) as caught:
        read(form.replace("{}", name))
    assert f'put it in quotes, as in "{name}" =' in str(caught.value)
    assert read(form.replace("{}", f'"{name}"')).entrants[0].entry.name == name


@pytest.mark.parametrize("line", ["move seconds = 3", "clock.move_seconds = 1,5", "[bots]\nv = heuristic"])
def test_other_mistakes_are_not_blamed_on_a_name(read, line):
    with pytest.raises(Mistake) as caught:
        read(line)
    assert "name of a bot" not in str(caught.value)


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf_16_without_its_mark_is_told_how_to_be_saved(read, encoding):
    with pytest.raises(Mistake, match="save the file as UTF-8"):
        read('[bots]\na = "random"', encoding)
