"""A child process that is sent and answers lines of JSON, and may die or hang at any moment."""

import json
import os
import signal
import subprocess
from collections import deque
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
        self._outbox: Queue[bytes] = Queue()
        self._inbox: Queue[bytes] = Queue(_UNREAD_LINES)
        self._complaints: deque[bytes] = deque(maxlen=1)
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
        self._outbox.put("".join(json.dumps(value) + "\n" for value in values).encode())

    def receive(self) -> dict[str, Any]:
        try:
            line = self._inbox.get(timeout=self._timeout)
        except Empty:
            raise MjError(f"did not answer within {self._timeout:g} seconds") from None
        if not line:
            self.stop(patience=2)
            self._threads[-1].join(1)
            said = b"".join(self._complaints).decode(errors="replace").strip()
            raise MjError(
                f"exited with code {self._child.returncode}" + f" ({said:.200})" * bool(said)
            )
        self.last_line = line.decode(errors="replace").strip()
        with suppress(ValueError, RecursionError):
            if isinstance(reply := json.loads(line), dict):
                return reply
        raise MjError(f"wrote a line that is no JSON object ({self.last_line:.200})")

    def stop(self, patience: float) -> None:
        """Close its input, and kill it and its children once it ends or `patience` has passed."""
        self._outbox.put(b"")
        with suppress(subprocess.TimeoutExpired):
            self._child.wait(patience)
        if hasattr(os, "killpg"):
            with suppress(OSError):
                os.killpg(self._child.pid, signal.SIGKILL)
        self._child.kill()
        self._child.wait()

    def _write(self, stream: IO[bytes]) -> None:
        with suppress(OSError), stream:
            while data := self._outbox.get():
                stream.write(data)
                stream.flush()

    def _read(self, stream: IO[bytes]) -> None:
        with stream:
            while line := stream.readline(MAX_LINE_BYTES):
                if line.strip():
                    self._inbox.put(line)
        self._inbox.put(b"")

    def _read_errors(self, stream: IO[bytes]) -> None:
        with stream:
            while line := stream.readline(MAX_LINE_BYTES):
                self._complaints.extend([line] if line.strip() else [])
