import pytest

from guandan.cli import UsageError
from guandan.cli.outputs import Outputs
from guandan.client import ClientError
from guandan.runner.tournaments.file import TournamentFile
from guandan.runner.tournaments.plan import make_plan
from guandan.v1 import tournament_pb2 as pb
from tests.runner.test_tournament_reports import results_of


@pytest.mark.parametrize("bot", ["mine.py", "mine.py:Mine", "exec:sh mine.py", "exec:sh --script=mine.py"])
def test_no_output_takes_the_place_of_a_bot(tmp_path, bot):
    (tmp_path / "mine.py").write_text("class Mine(Bot): pass")
    plan = make_plan(TournamentFile.check({"bots": {"a": ["random", bot]}}), tmp_path)
    with pytest.raises(UsageError, match="would be overwritten"):
        Outputs(log=tmp_path / "mine.py").check(*plan.files)


@pytest.mark.parametrize("name", ["loop", "long" * 100])
def test_an_impossible_path_gets_one_line(tmp_path, name):
    (tmp_path / "loop").symlink_to("loop")
    with pytest.raises(UsageError, match="cannot write"):
        Outputs(csv=tmp_path / name).check()


async def test_an_old_log_survives_the_loss_of_the_server(tmp_path):
    class LostServer:
        def list_pairs(self, _):
            raise ClientError("UNAVAILABLE", "it has gone")

    log = tmp_path / "log"
    log.write_text("old")
    with pytest.raises(ClientError):
        await Outputs(log=log).write(LostServer(), await results_of("ab", format=pb.FORMAT_ROUND_ROBIN, boards=1))
    assert log.read_text() == "old"
