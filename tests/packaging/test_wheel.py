"""Building `guandan` where there is no compiler, and installing it. `make test-compiled` builds it with one."""

import zipfile

import pytest

from tests import needs
from tests.needs import ROOT
from tests.packaging.installing import Venv, pip

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]


def build(folder, mode):
    arguments = ("wheel", "--verbose", "--no-deps", "--wheel-dir", folder, ROOT)
    return pip(*arguments, GUANDAN_COMPILE=mode, CC=str(folder / "no-compiler"))


@pytest.mark.parametrize("mode", ["auto", "never"])
def test_a_pure_wheel(tmp_path, mode):
    assert ("will run as pure Python" in build(tmp_path, mode).stdout) == (mode == "auto")
    with zipfile.ZipFile(next(tmp_path.glob("guandan-*-none-any.whl"))) as wheel:
        assert [name for name in wheel.namelist() if "engine/listing" in name] == ["guandan/engine/listing.py"]


@pytest.mark.parametrize(("mode", "cause"), [("require", "could not be compiled"), ("yes", "auto, require or never")])
def test_a_failure(tmp_path, mode, cause):
    built = build(tmp_path, mode)
    assert (built.returncode, cause in built.stdout) == (1, True)


def test_an_install_from_git_works_outside_the_checkout(tmp_path):
    needs.program("git")
    venv = Venv(tmp_path / "venv")
    venv.install(f"git+{ROOT.as_uri()}", GUANDAN_COMPILE="never")
    for arguments in ("match heuristic random --boards 2 --log log", "verify log"):
        venv.run("guandan", *arguments.split(), cwd=tmp_path, check=True)
    assert len((tmp_path / "log").read_text().splitlines()) == 4
    assert (venv.site_packages / "guandan/server/static/index.html").exists()
    # Other tests run beside the developer's tools, where a library missing from the dependencies would go unnoticed.
    venv.import_every_module()
