"""One connection to the site: paced, patient with its faults, and quick to stop when refused."""

import contextlib
from collections.abc import Callable, Iterator, Mapping
from http import HTTPStatus
from importlib.metadata import version
from typing import TypeVar

import requests
import urllib3
from requests.adapters import HTTPAdapter
from tenacity import RetryCallState, Retrying, retry_if_exception_type, stop_after_attempt

from mj_common import cli
from mj_crawler.etiquette import Clock, Site
from mj_crawler.responses import Gone, Refusal, Stopped, TryAgain

ATTEMPTS = 4
MAX_WAIT = 15 * 60
"""When the site asks for a longer pause, the run ends instead."""
MAX_FAILURES_IN_A_ROW = 8
MAX_REFUSALS_IN_A_ROW = 3

_MIN_BACKOFF = 0.05
_CHUNK_BYTES = 2**16
_GONE = (HTTPStatus.NOT_FOUND, HTTPStatus.GONE)
_BLOCKED = (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN, HTTPStatus.UNAVAILABLE_FOR_LEGAL_REASONS)
_EXPECTED = (HTTPStatus.OK, HTTPStatus.PARTIAL_CONTENT, HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE)

T = TypeVar("T")


class Client:
    def __init__(self, site: Site, delay: float, timeout: float, clock: Clock) -> None:
        self.site, self.delay, self.clock = site, delay, clock
        self._timeout = timeout
        self._next_request = site.recall("quiet").get("until", 0)
        self._failures: list[TryAgain] = []  # in a row
        self._session = requests.Session()
        self._session.headers["User-Agent"] = f"mjforge/{version('mjforge')} (mj-crawl)"
        self._session.headers["Accept-Encoding"] = "gzip"
        one_connection = HTTPAdapter(pool_connections=1, pool_maxsize=1)
        self._session.mount("http://", one_connection)
        self._session.mount("https://", one_connection)

    def close(self) -> None:
        self._session.close()
        with contextlib.suppress(OSError):  # must not hide why the run ended
            self.site.remember("quiet", until=self._next_request)

    def retry(self, attempt: Callable[[], T]) -> T:
        """Call `attempt` until it stops raising `TryAgain`, with ever longer pauses."""

        def back_off(state: RetryCallState) -> None:
            self._pause(max(self.delay, _MIN_BACKOFF) * 2**state.attempt_number)

        stop, again = stop_after_attempt(ATTEMPTS), retry_if_exception_type(TryAgain)
        failures, self._failures = self._failures, []
        try:
            return Retrying(stop=stop, retry=again, after=back_off, reraise=True)(attempt)
        except TryAgain as error:
            failures.append(error)
            refusals = sum(isinstance(each, Refusal) for each in failures)
            if len(failures) < MAX_FAILURES_IN_A_ROW and refusals < MAX_REFUSALS_IN_A_ROW:
                self._failures = failures
                raise
            raise Stopped(
                f"{len(failures) * ATTEMPTS} requests in a row to {self.site.base_url} failed, the "
                f"last with {error}. It is down, out of reach, or blocking you. Nothing is lost: "
                "run the same command again in some hours."
            ) from error

    def get(self, path: str, max_bytes: int) -> bytes:
        """One attempt at a short body, as it was sent: perhaps gzipped."""
        body = bytearray()
        with self.request(path) as response:
            deadline = self.clock.now() + 4 * self._timeout
            for chunk in chunks(response):
                body += chunk
                if len(body) > max_bytes:
                    raise TryAgain(f"an answer of more than {max_bytes // 2**20} MiB")
                if self.clock.now() > deadline:
                    raise TryAgain("an answer that took too long")
        return bytes(body)

    @contextlib.contextmanager
    def request(
        self, path: str, headers: Mapping[str, str] | None = None
    ) -> Iterator[requests.Response]:
        self._wait_for_turn()
        url = self.site.base_url + path
        try:
            with self._session.get(url, headers=headers, timeout=self._timeout, stream=True) as got:
                self._check_status(got)
                yield got
        except (requests.Timeout, urllib3.exceptions.TimeoutError) as error:
            raise Refusal(f"no answer within {self._timeout:g} s") from error
        except requests.exceptions.SSLError as error:
            raise Refusal("no secure connection") from error
        except requests.ConnectionError as error:
            raise Refusal("no connection") from error
        except (requests.RequestException, urllib3.exceptions.HTTPError) as error:
            raise TryAgain("an answer that was cut short or broken") from error
        finally:
            self._pause(self.delay)

    def _check_status(self, response: requests.Response) -> None:
        status = response.status_code
        if status in _EXPECTED:
            return
        with contextlib.suppress(urllib3.exceptions.InvalidHeader, OverflowError, ValueError):
            self._pause(urllib3.Retry().parse_retry_after(response.headers.get("Retry-After", "")))
            self.site.remember("quiet", until=self._next_request)
        with contextlib.suppress(urllib3.exceptions.HTTPError):
            response.raw.read(_CHUNK_BYTES)  # an error page read to its end keeps the connection
        if status in _GONE:
            raise Gone(f"HTTP {status}")
        if status in _BLOCKED:
            raise Stopped(
                f"{self.site.base_url} refuses access (HTTP {status}); you may be blocked. "
                "Wait some hours, then run the same command with a longer --delay."
            )
        raise (Refusal if status == HTTPStatus.TOO_MANY_REQUESTS else TryAgain)(f"HTTP {status}")

    def _pause(self, seconds: float) -> None:
        self._next_request = max(self._next_request, self.clock.now() + seconds)

    def _wait_for_turn(self) -> None:
        wait = self._next_request - self.clock.now()
        if wait > max(MAX_WAIT, self.delay * 2**ATTEMPTS):
            raise Stopped(
                f"{self.site.base_url} asked for a pause, of which {cli.duration(wait)} is left. "
                "Run the same command again after that."
            )
        if wait > self.delay + 30:
            cli.warn(f"Backing off for {cli.duration(wait)}.")
        if wait > 0:
            self.clock.sleep(wait)


def chunks(response: requests.Response) -> Iterator[bytes]:
    """The body as it arrives, with any Content-Encoding left on."""
    return iter(lambda: response.raw.read1(_CHUNK_BYTES, decode_content=False), b"")
