"""A real PostgreSQL on loopback, for as long as the tests need it."""

import os
import pwd
import shutil
import subprocess
import tempfile
from itertools import count
from pathlib import Path

from tests import needs
from tests.ports import free_port


class Postgres:
    def __enter__(self):
        # Debian keeps the server's programs off PATH.
        installed = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
        self._programs = Path(installed[-1] if installed else needs.program("initdb")).resolve().parent
        self._folder = Path(tempfile.mkdtemp(prefix="guandan-postgres-"))
        # PostgreSQL refuses to run as root.
        self._user = pwd.getpwnam("nobody").pw_uid if os.geteuid() == 0 else None
        if self._user:
            os.chown(self._folder, self._user, -1)
        self._port = free_port()
        self._numbers = count()
        self._run("initdb", "--no-sync", "--auth=trust", "--username=guandan", "--encoding=UTF8", "--locale=C", "data")
        self.start()
        return self

    def __exit__(self, *_):
        self.crash()
        shutil.rmtree(self._folder)

    def start(self):
        options = f"-p {self._port} -c listen_addresses=127.0.0.1 -c unix_socket_directories= -c shared_buffers=16MB"
        self._run("pg_ctl", "start", "--wait", "--pgdata=data", "--log=log", "--options", options)

    @property
    def pid(self):
        return int((self._folder / "data/postmaster.pid").read_text().split()[0])

    def crash(self):
        if (self._folder / "data/postmaster.pid").exists():
            self._run("pg_ctl", "stop", "--wait", "--pgdata=data", "--mode=immediate")

    def new_database(self):
        """The URL of an empty database."""
        name = f"test{next(self._numbers)}"
        self._run("createdb", "--host=127.0.0.1", f"--port={self._port}", "--username=guandan", name)
        return f"postgresql://guandan@127.0.0.1:{self._port}/{name}"

    def dump(self, url):
        """The database as plain SQL, with no comment and no command of psql's."""
        command = [self._programs / "pg_dump", "--no-owner", "--rows-per-insert=1000", url]
        lines = subprocess.check_output(command, text=True).splitlines()
        return "".join(f"{line}\n" for line in lines if line and not line.startswith(("--", "\\")))

    def _run(self, program, *arguments):
        command = [self._programs / program, *arguments]
        subprocess.run(command, cwd=self._folder, user=self._user, check=True, stdout=subprocess.DEVNULL)
