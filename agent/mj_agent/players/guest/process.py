"""A child process that is sent and answers lines of JSON, and may die or hang at any moment."""

import json
import os
import signal
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from queue import Empty, Queue
from threading import Thread
from typing import IO, Any

from mj_common.errors import MjError

MAX_LINE_BYTES = 2**20
_UNREAD_LINES = 4096


class Process:
    """Its errors complete a sentence that begins with the program's name."""

    def __init__(self, command: Sequence[str], timeout: float) -> None:
        pipe = subprocess.PIPE
        self._child = subprocess.Popen(
            command, stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True
        )
        self._timeout = timeout
        self.last_line = ""
        self._to_child: Queue[bytes] = Queue()
        self._from_child: Queue[bytes] = Queue(_UNREAD_LINES)
        self._last_error = b""
        # Threads, so that a child which neither reads nor writes cannot block the arena.
        self._threads = [
            Thread(target=task, args=[stream], daemon=True)
            for task, stream in [
                (self._write, self._child.stdin),
                (self._read, self._child.stdout),
                (self._read_errors, self._child.stderr),
            ]
        ]
        for thread in self._threads:
            thread.start()

    def send(self, values: Sequence[Any]) -> None:
        self._to_child.put("".join(json.dumps(value) + "\n" for value in values).encode())

    def receive(self) -> dict[str, Any]:
        try:
            line = self._from_child.get(timeout=self._timeout)
        except Empty:
            raise MjError(f"did not answer within {self._timeout:g} seconds") from None
        if not line:
            self.stop(timeout=2)
            self._threads[-1].join(1)
            said = self._last_error.decode(errors="replace").strip()
            cause = f" ({said:.200})" if said else ""
            raise MjError(f"exited with code {self._child.returncode}{cause}")
        self.last_line = line.decode(errors="replace").strip()
        with suppress(ValueError, RecursionError):
            if isinstance(reply := json.loads(line), dict):
                return reply
        raise MjError(f"wrote a line that is no JSON object ({self.last_line:.200})")

    def stop(self, timeout: float) -> None:
        """Close its input, and kill it and its children once it ends or `timeout` has passed."""
        self._to_child.put(b"")
        with suppress(subprocess.TimeoutExpired):
            self._child.wait(timeout)
        if hasattr(os, "killpg"):
            with suppress(OSError):
                os.killpg(self._child.pid, signal.SIGKILL)
        self._child.kill()
        self._child.wait()

    def _write(self, stream: IO[bytes]) -> None:
        with suppress(OSError), stream:
            while data := self._to_child.get():
                stream.write(data)
                stream.flush()

    def _read(self, stream: IO[bytes]) -> None:
        with stream:
            while line := stream.readline(MAX_LINE_BYTES):
                if line.strip():
                    self._from_child.put(line)
        self._from_child.put(b"")

    def _read_errors(self, stream: IO[bytes]) -> None:
        with stream:
            while line := stream.readline(MAX_LINE_BYTES):
                if line.strip():
                    self._last_error = line
