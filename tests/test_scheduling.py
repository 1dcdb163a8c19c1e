"""The order of the slow tests, and that none is lost."""

import re
import subprocess
import sys

import pytest

from tests.needs import ROOT

FILES = {
    "test_a.py": """
def test_quick(): pass
@pytest.mark.slow
@pytest.mark.parametrize("number", [1, 2])
def test_slow(number): pass
""",
    "test_b.py": """
@pytest.mark.slow
def test_also_slow(): pass
@pytest.mark.slow
@pytest.mark.timeout(600)
def test_long(): pass
@pytest.fixture(scope="module")
def cluster(): pass
@pytest.mark.slow
def test_shared(cluster, request): assert request.node.get_closest_marker("xdist_group").args == ("test_b",)
""",
}


@pytest.mark.slow
def test_long_tests_come_first_and_files_take_turns(tmp_path):
    for name, source in FILES.items():
        (tmp_path / name).write_text(f"import pytest{source}")
    (tmp_path / "pytest.ini").write_text(f"[pytest]\nmarkers = slow\npythonpath = '{ROOT}'\n")
    options = "-v -p tests.scheduling -n 1 --dist loadgroup --no-loadscope-reorder"
    done = subprocess.run(
        [sys.executable, "-m", "pytest", *options.split()], cwd=tmp_path, capture_output=True, text=True, timeout=150
    )
    order = re.findall(r"PASSED \S+::test_(\S+)", done.stdout)
    assert order == ["long", "shared", "slow[1]", "also_slow", "slow[2]", "quick"], done.stdout + done.stderr
