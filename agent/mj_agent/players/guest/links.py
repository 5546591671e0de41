"""Lines of JSON to and from another program, which may die or hang at any moment.

Errors here complete a sentence that begins with the program's name.
"""

import json
import os
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from queue import Empty, Queue
from threading import Thread
from typing import IO, Any

from mj_common.errors import MjError

MAX_LINE_BYTES = 2**20
_UNREAD_LINES = 4096


class Child:
    """A program that we started. With `piped`, its input and output are ours."""

    def __init__(self, command: Sequence[str], folder: Path | None, piped: bool) -> None:
        stream = subprocess.PIPE if piped else subprocess.DEVNULL
        try:
            self.process = subprocess.Popen(
                command,
                cwd=folder,
                stdin=stream,
                stdout=stream,
                stderr=subprocess.PIPE,
                start_new_session=True,
            )
        except OSError as error:
            raise MjError(f"cannot be started: {error.strerror}") from error
        self._last_error = b""
        self._error_reader = _in_a_thread(self._read_errors, self.process.stderr)

    def stop(self, timeout: float) -> None:
        """Kill it and its children, once it ends or `timeout` has passed."""
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(timeout)
        if hasattr(os, "killpg"):
            with suppress(OSError):
                os.killpg(self.process.pid, signal.SIGKILL)
        self.process.kill()
        self.process.wait()

    def death(self) -> MjError:
        self.stop(timeout=2)
        self._error_reader.join(1)
        said = self._last_error.decode(errors="replace").strip()
        return MjError(f"exited with code {self.process.returncode}{said and f' ({said:.200})'}")

    def _read_errors(self, stream: IO[bytes]) -> None:
        with stream:
            while line := stream.readline(MAX_LINE_BYTES):
                if line.strip():
                    self._last_error = line


class Link:
    """To a child's own input and output, or else over a `connection`."""

    def __init__(
        self, child: Child | None, timeout: float, connection: socket.socket | None = None
    ) -> None:
        self._child, self._timeout, self._connection = child, timeout, connection
        self.last_line = ""
        self._outgoing: Queue[bytes] = Queue()
        self._incoming: Queue[bytes] = Queue(_UNREAD_LINES)
        # Threads, so that a program which neither reads nor writes cannot block the arena.
        if connection:
            self._writer = _in_a_thread(self._write, connection.makefile("wb"))
            _in_a_thread(self._read, connection.makefile("rb"))
        elif child:
            self._writer = _in_a_thread(self._write, child.process.stdin)
            _in_a_thread(self._read, child.process.stdout)

    def send(self, values: Sequence[Any]) -> None:
        self._outgoing.put("".join(json.dumps(value) + "\n" for value in values).encode())

    def receive(self, shape: type[dict | list] = dict) -> Any:
        try:
            line = self._incoming.get(timeout=self._timeout)
        except Empty:
            raise MjError(f"did not answer within {self._timeout:g} seconds") from None
        if not line:
            raise self._child.death() if self._child else MjError("closed the connection")
        self.last_line = line.decode(errors="replace").strip()
        with suppress(ValueError, RecursionError):
            if isinstance(reply := json.loads(line), shape):
                return reply
        wanted = "object" if shape is dict else "array"
        raise MjError(f"wrote a line that is no JSON {wanted} ({self.last_line:.200})")

    def close(self, timeout: float) -> None:
        """It has `timeout` seconds to read what was sent, and to end."""
        self._outgoing.put(b"")
        if self._connection:
            self._writer.join(timeout)
            with suppress(OSError), self._connection:
                self._connection.shutdown(socket.SHUT_WR if timeout else socket.SHUT_RDWR)
        if self._child:
            self._child.stop(timeout)

    def _write(self, stream: IO[bytes]) -> None:
        with suppress(OSError), stream:
            while data := self._outgoing.get():
                stream.write(data)
                stream.flush()

    def _read(self, stream: IO[bytes]) -> None:
        with suppress(OSError), stream:
            while line := stream.readline(MAX_LINE_BYTES):
                if line.strip():
                    self._incoming.put(line)
        self._incoming.put(b"")


def accept(listener: socket.socket, child: Child | None, seconds: float) -> socket.socket:
    """The next connection, which `child` is to make if there is one."""
    deadline = time.monotonic() + seconds
    listener.settimeout(0.1)
    while time.monotonic() < deadline:
        with suppress(TimeoutError):
            connection = listener.accept()[0]
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            return connection
        if child and child.process.poll() is not None:
            raise child.death()
    if child:
        child.stop(timeout=0)
    raise MjError(f"did not connect within {seconds:g} seconds")


def _in_a_thread(task: Callable[[Any], None], stream: Any) -> Thread:
    thread = Thread(target=task, args=[stream], daemon=True)
    thread.start()
    return thread
