"""A real `guandan serve`, to be started, signalled and killed."""

import json
import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

from tests.ports import free_port

GUANDAN = [sys.executable, "-m", "guandan.cli"]


def run_guandan(*arguments, **options):
    return subprocess.run([*GUANDAN, *map(str, arguments)], capture_output=True, text=True, timeout=150, **options)


class ServerProcess:
    def __init__(self, folder, url=None):
        self.database = url or Path(folder) / "guandan.db"
        self.grpc_address, self.http_address = f"127.0.0.1:{free_port()}", f"127.0.0.1:{free_port()}"
        self.log = []
        """Every line of standard error, across restarts."""
        self.process = None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.process is not None:
            self.kill()

    @property
    def admin_token(self):
        return Path(f"{self.database}.admin-token").read_text().strip()

    def start(self, *flags, **environment):
        """Returns once it is serving."""
        ports = ["--grpc-port", self.grpc_address.split(":")[1], "--http-port", self.http_address.split(":")[1]]
        self.process = subprocess.Popen(
            [*GUANDAN, "serve", "--database", str(self.database), *ports, *map(str, flags)],
            stderr=subprocess.PIPE,
            text=True,
            env=os.environ | environment,
        )
        for line in self.process.stderr:
            self.log.append(line)
            if '"event": "serving"' in line:
                self.grpc_address, self.http_address = json.loads(line)["grpc"], json.loads(line)["http"]
                self._reader = threading.Thread(target=self.log.extend, args=[self.process.stderr])
                self._reader.start()
                return self
        self.process.wait()
        self.process = None
        raise AssertionError(f"the server did not start: {self.log[-5:]}")

    def stop(self, number=signal.SIGTERM):
        """Returns the exit code."""
        process, self.process = self.process, None
        process.send_signal(number)
        code = process.wait(60)
        self._reader.join()
        process.stderr.close()
        return code

    def kill(self):
        self.stop(signal.SIGKILL)
