from guandan.runner.tournaments.bot_output import LogFollower
from guandan.supervisor.guardian import BoundedLog


def followed_log(folder, limit):
    return BoundedLog(str(folder / "a.log"), limit), LogFollower(folder / "a.log", "[a]")


def test_only_whole_lines_are_shown_until_the_end_and_none_can_steer_the_terminal(tmp_path):
    log, follower = followed_log(tmp_path, 1000)
    assert follower.new_text() == ""
    log.write("one\r\n\x1b]0;title\x07\r[b] two\n掼".encode()[:-1])
    assert follower.new_text() == "[a] one\n[a]  ]0;title  [b] two\n"
    log.write("掼".encode()[-1:] + b"\xff")
    assert (follower.new_text(), follower.new_text(is_last=True)) == ("", "[a] 掼\ufffd\n")


def test_each_line_is_shown_once_although_the_log_is_renamed(tmp_path):
    log, follower = followed_log(tmp_path, 100)
    shown = ""
    for number in range(60):
        log.write(f"line {number}\n".encode())
        if number % 3 == 2:
            shown += follower.new_text()
    assert shown == "".join(f"[a] line {number}\n" for number in range(60))


def test_a_gap_is_pointed_out(tmp_path):
    log, follower = followed_log(tmp_path, 100)
    log.write(b"first\n")
    follower.new_text()
    for number in range(60):
        log.write(f"line {number}\n".encode())
    shown = follower.new_text()
    assert "some output is not shown" in shown and shown.endswith("[a] line 59\n")
