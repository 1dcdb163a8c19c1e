import io
import os
import random
import stat
import struct
import subprocess
import tracemalloc
import warnings
import zipfile

import pytest

from guandan.archives import MAX_DEPTH, MAX_FILES, BadArchive, digest_of, pack, unpack

FILES = {"main.py": b"import bot\n", "bot/__init__.py": b"", "数据/權重.bin": b"\1\2", "café.txt": b"x"}


class Unflagged(zipfile.ZipInfo):
    """A name in some encoding, with no flag that says which."""

    def __init__(self, name, encoding):
        super().__init__(name)
        self.encoding = encoding

    def _encodeFilenameFlags(self):
        return self.filename.encode(self.encoding), self.flag_bits


def with_mode(name, mode):
    info = zipfile.ZipInfo(name)
    info.external_attr = mode << 16
    return info


def zipped(files, method=zipfile.ZIP_DEFLATED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive, warnings.catch_warnings(action="ignore"):
        for name, content in files.items() if isinstance(files, dict) else files:
            archive.writestr(name, content, method)
    return buffer.getvalue()


def patched(data, offset, value, form="<I"):
    """Overwrite a field of the first record in the zip's directory."""
    data = bytearray(data)
    struct.pack_into(form, data, data.index(b"PK\1\2") + offset, value)
    return bytes(data)


def files_in(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def saved(tmp_path):
    def save(data):
        (tmp_path / "upload").write_bytes(data)
        return tmp_path / "upload"

    return save


MACOS = {"队/": b"", "队/.DS_Store": b"1", "__MACOSX/队/._main.py": b"2", "队/bot/": b"", "队/Icon\r": b""}
MACOS |= {f"队/{name}".replace("é", "e\u0301"): content for name, content in FILES.items()}
SAME = {
    "reordered and stored": zipped(dict(reversed(FILES.items())), zipfile.ZIP_STORED),
    "in a folder called bot": zipped({f"bot/{name}": content for name, content in FILES.items()}),
    "in two folders": zipped({f"./a/a/{name}": content for name, content in FILES.items()}),
    "macOS": zipped({Unflagged(name, "utf-8"): content for name, content in MACOS.items()}),
    "Chinese Windows": zipped({Unflagged(f"乗/{name}", "gbk"): content for name, content in FILES.items()}),
    "backslashes": zipped({"a\\": b""} | {f"a/{name}".replace("/", "\\"): content for name, content in FILES.items()}),
    "with tools' files": zipped(
        FILES
        | {".git/HEAD": b"", "bot/__pycache__/a.pyc": b"", "env/pyvenv.cfg": b"", "Thumbs.db": b""}
        | {with_mode("env/bin/python", stat.S_IFLNK): b"python3"}
    ),
}


@pytest.mark.parametrize("how", SAME)
def test_the_same_files_zipped_another_way_unpack_and_digest_alike(how, saved, tmp_path):
    expected = digest_of(saved(zipped(FILES)), "a.zip")
    assert digest_of(saved(SAME[how]), "队.ZIP") == expected
    unpack(saved(SAME[how]), "队.ZIP", tmp_path / "out")
    assert files_in(tmp_path / "out") == FILES


def test_any_change_to_what_is_unpacked_changes_the_digest(saved):
    contents = [
        {"a": b"1", "b": b"2"},
        {"a": b"12", "b": b""},
        {"a": b"1", "c": b"2"},
        {"a": b"1", "b": b"2", "c/": b""},
    ]
    contents.append({"a": b"1", "b": b"2", "c": b""})
    assert len({digest_of(saved(zipped(files)), "a.zip") for files in contents}) == len(contents)


@pytest.mark.parametrize(
    ("given", "written"),
    [
        ("my_bot (1).py", "my_bot (1).py"),
        ("C:\\Users\\张三\\机器人.PY", "机器人.py"),
        ("../../up.py", "up.py"),
        ("-c\0\n.py", "bot.py"),
        ("x" * 999 + ".py", "bot.py"),
    ],
)
def test_a_lone_file_is_the_same_bot_under_any_name(given, written, saved, tmp_path):
    expected = digest_of(saved(zipped({"team/mine.py": b"pass"})), "team.zip")
    assert digest_of(saved(b"pass"), given) == expected
    unpack(saved(b"pass"), given, tmp_path / "out")
    assert files_in(tmp_path / "out") == {written: b"pass"}


def test_programs_are_executable_even_from_windows(saved, tmp_path):
    files = {
        with_mode("marked", 0o104777): b"x",
        "script": b"#!/bin/sh\r\nexit 7\r\n",
        "program": b"\x7fELF",
        "text": b"x",
    }
    unpack(saved(zipped(files)), "a.zip", tmp_path / "out")
    modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in (tmp_path / "out").iterdir()}
    assert modes == {"marked": 0o755, "script": 0o755, "program": 0o755, "text": 0o644}
    assert subprocess.call(tmp_path / "out/script") == 7


ONE = zipped({"a.py": b"pass\n" * 100})
REFUSED = [
    *(
        (zipped({name: b""}), "leaves the bot's folder")
        for name in ("../a", "a/../../b", "/a", "..\\a", "\\a", "C:\\a")
    ),
    (zipped({"__MACOSX/../../a": b""}), "leaves the bot's folder"),
    (zipped({with_mode("a", stat.S_IFLNK): b"b"}), "'a' is a link"),
    (zipped({with_mode("a", stat.S_IFIFO): b""}), "special file"),
    (zipped([("a", b"1"), ("./a", b"2")]), "'a' twice"),
    (zipped({"a": b"", "a/b/c": b""}), "'a' both as a file and as a folder"),
    (zipped({"a\x1b[2J": b""}), "control character"),
    (zipped({"a/" * MAX_DEPTH + "b": b""}), "folders deep"),
    (zipped({"长" * 86: b""}), "over 255 bytes"),
    (zipped({("a" * 200 + "/") * 6: b""}), "over 1024 bytes"),
    (zipped({Unflagged("ÿ", "latin-1"): b""}), "neither UTF-8 nor GBK"),
    (zipped({f"{number}/{'a/' * 30}b": b"" for number in range(400)}), "too many files"),
    (zipped({"zeros": bytes(17 * 2**20)}), "over 100 times its size"),
    (zipped({"a": b"1"}, zipfile.ZIP_BZIP2), "with Deflate"),
    (zipped({".DS_Store": b"1", "a/": b""}), "holds no files"),
    (patched(ONE, 8, 1, "<H"), "without a password"),
    (patched(ONE, 20, 10_000), "overlap"),
    (patched(ONE, 24, 2**32 - 2), "more than 2,000 MB"),
    (patched(ONE, 24, 10), "damaged at 'a.py'"),
    (patched(ONE, 24, 1000), "damaged at 'a.py'"),
    (ONE[:-30], "damaged or incomplete"),
    (b"Rar!\x1a\x07\0", "make a zip"),
    (b"", "is empty"),
]


@pytest.mark.parametrize(("data", "cause"), REFUSED, ids=[cause for _, cause in REFUSED])
def test_a_bad_zip_is_refused_in_one_line(data, cause, saved, tmp_path):
    for read in (digest_of, lambda *file: unpack(*file, tmp_path / "deep" / "out")):
        with pytest.raises(BadArchive, match=cause) as refusal:
            read(saved(data), "a.zip")
        assert str(refusal.value).isprintable()
    assert set(files_in(tmp_path)) <= {"upload", "deep/out/a.py"}


@pytest.mark.parametrize("name", ["a.tar.gz", "a.7z", "a.RAR", "a.cpp", ""])
def test_other_kinds_of_file_are_told_to_make_a_zip(name, saved):
    with pytest.raises(BadArchive, match="make a zip"):
        digest_of(saved(b"something"), name)


def test_neither_a_huge_directory_nor_a_large_file_is_held_in_memory(saved):
    record = ONE[ONE.index(b"PK\1\2") : ONE.index(b"PK\5\6")]
    directory = record * 40 * MAX_FILES
    end = struct.pack("<4s4H2IH", b"PK\5\6", 0, 0, 1, 1, len(directory), 0, 0)
    uploads = directory + end, zipped({"weights": bytes(15 * 2**20)})
    tracemalloc.start()
    try:
        with pytest.raises(BadArchive, match="too many files"):
            digest_of(saved(uploads[0]), "a.zip")
        digest_of(saved(uploads[1]), "a.zip")
        assert tracemalloc.get_traced_memory()[1] < 6 * 2**20
    finally:
        tracemalloc.stop()


def test_damage_anywhere_is_refused_or_harmless(saved):
    chance, whole, refused = random.Random(1), zipped(FILES), 0
    for _ in range(600):
        data = bytearray(whole)
        for _ in range(chance.randint(1, 4)):
            data[chance.randrange(len(data))] = chance.choice([0, 255, chance.randrange(256)])
        try:
            digest_of(saved(data), "a.zip")
        except BadArchive:
            refused += 1
    assert refused > 200


def test_a_packed_folder_unpacks_without_tools_files(saved, tmp_path):
    folder = tmp_path / "team"
    for name, content in (FILES | {".git/HEAD": b"", "env/pyvenv.cfg": b"", "bot/__pycache__/a.pyc": b""}).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    (folder / "Testscore").mkdir()
    (folder / "main.py").chmod(0o700)
    os.utime(folder / "main.py", (0, 0))
    for _ in range(2):
        pack(folder, folder / "team.zip")
    assert not any(name.startswith(("env", ".git")) for name in zipfile.ZipFile(folder / "team.zip").namelist())
    unpack(folder / "team.zip", "team.zip", tmp_path / "out")
    assert files_in(tmp_path / "out") == FILES
    assert (tmp_path / "out/Testscore").is_dir() and os.access(tmp_path / "out/main.py", os.X_OK)

    (folder / "secret").symlink_to(saved(b"1"))
    with pytest.raises(BadArchive, match="'secret' is a link"):
        pack(folder, tmp_path / "again.zip")
