import shutil

import pytest

from guandan.runner.launcher import BadBot, parse_bot


def test_a_commands_files_are_made_absolute_and_its_other_words_kept(tmp_path):
    for name in ("机器人 1.sh", "weights.bin"):
        (tmp_path / name).touch()
    (tmp_path / "run").mkdir()
    spec = parse_bot("exec:sh '机器人 1.sh' run ./run --weights=weights.bin -x 3", tmp_path)
    files = (f"{tmp_path}/机器人 1.sh", "run", f"{tmp_path}/run", f"--weights={tmp_path}/weights.bin")
    assert spec.command == (shutil.which("sh"), *files, "-x", "3")


@pytest.mark.parametrize(
    ("source", "name"),
    [
        ("\ufeffclass A(Bot): pass\r\n", "A"),
        ("class Base(client.Bot): pass\nclass Notes: pass\nclass Best(Base): pass", "Best"),
        ("from mine import Base\nclass A(Base): pass", "A"),
        ("from torch import nn\nclass A(Bot): pass\nclass Net(nn.Module): pass\nraise SystemExit", "A"),
    ],
)
def test_a_files_bot_is_found_without_running_it(tmp_path, source, name):
    (tmp_path / "bot.py").write_bytes(source.encode())
    assert parse_bot("bot.py", tmp_path).command[-1] == f"{tmp_path}/bot.py:{name}"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("greedi", "'greedi' is not a bot: use one of random, greedy"),
        ("absent.py", "absent.py does not exist"),
        ("empty.py", "empty.py has no class that derives from"),
        ("two.py", r"several bots \(A, B\)"),
        ("two.py:C", "has no class C"),
        ("broken.py", "broken.py, line 2"),
        ("exec:", "command after the colon is missing"),
        ("exec:sh 'open", "no closing quotation"),
        ("exec:no-such-program", "no-such-program is not on PATH"),
        ("exec:./two.py", "two.py is not executable"),
        ("exec:sh absent.sh", "absent.sh does not exist"),
    ],
)
def test_a_bot_that_could_not_start_is_reported_by_name(tmp_path, text, cause):
    (tmp_path / "empty.py").write_text("from enum import Enum\nclass Mood(Enum): pass")
    (tmp_path / "two.py").write_text("class A(Bot): pass\nclass B(Bot): pass")
    (tmp_path / "broken.py").write_text("\nclass (")
    with pytest.raises(BadBot, match=cause):
        parse_bot(text, tmp_path)


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "gbk"])
def test_a_bot_in_another_encoding_is_told_how_to_be_saved(tmp_path, encoding):
    (tmp_path / "mine.py").write_text("class A(Bot): name = '张三'", encoding=encoding)
    with pytest.raises(BadBot, match=r"mine\.py is not UTF-8 text: save the file as UTF-8"):
        parse_bot("mine.py", tmp_path)
