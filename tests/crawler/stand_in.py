"""A server on the loopback address that plays Tenhou, faults included."""

import contextlib
import gzip
import hashlib
import io
import re
import threading
import zipfile
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote, unquote

from mj_crawler.etiquette import Clock

RECENT, OLD = "/sc/raw/list.cgi", "/sc/raw/list.cgi?old"


def log_path(game_id):
    return f"/0/log/?{game_id}"


def tiny_log(game_id):
    """As much of a log as the crawler looks at."""
    names = " ".join(f'n{seat}="{quote(f"雀<{game_id[-6:]}{seat}")}"' for seat in range(4))
    return (
        f'<mjloggm ver="2.3"><GO type="{int(game_id.split("-")[1], 16)}" lobby="0"/><UN {names}/>'
        f'<TAIKYOKU oya="0"/><RYUUKYOKU owari="{game_id}"/></mjloggm>'
    ).encode()


def tiny_logs(day, count, game_type="00a9"):
    ids = [f"{day}{n * 24 // count:02}gm-{game_type}-0000-{day[4:]}{n:04x}" for n in range(count)]
    return {game_id: tiny_log(game_id) for game_id in ids}


def scc_line(game_id, log):
    names = [unquote(name) for name in re.findall(r' n\d="([^"]+)"', log.decode())[:4]]
    players = " ".join(f"{name.replace('<', '&lt;')}(+0.0)" for name in reversed(names))
    link = f'<a href="http://tenhou.net/0/?log={game_id}">牌譜</a>'
    return f"{game_id[8:10]}:00 | 30 | 四鳳南喰赤－ | {link} | {players}<br>\r\n"


def scc_files(logs, hourly=False):
    lines = defaultdict(str)
    for game_id, log in sorted(logs.items()):
        name = f"scc{game_id[:10]}" if hourly else f"{game_id[:4]}/scc{game_id[:8]}"
        lines[f"{name}.html.gz"] += scc_line(game_id, log)
    return {name: gzip.compress(text.encode(), mtime=0) for name, text in lines.items()}


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


class FakeClock(Clock):
    """Sleeping takes no time. `on_long_sleep` runs between two looks of --follow."""

    def __init__(self, time):
        self.time = time
        self.on_long_sleep = lambda seconds: None

    def now(self):
        return self.time

    def sleep(self, seconds):
        self.time += seconds
        if seconds >= 1200:
            self.on_long_sleep(seconds)


class StandIn:
    """`faults[path]` lists what happens to the next requests for a path; `outage`, to all."""

    def __init__(self):
        self.logs, self.recent, self.old, self.archives = {}, {}, {}, {}
        self.faults = defaultdict(list)
        self.outage = None
        self.honours_ranges = True
        self.clock = Clock()
        self.requests, self.times, self.headers = [], [], []
        self.connections = 0
        self.stalled, self.closing = threading.Event(), threading.Event()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.site = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self.closing.set()
        self._server.shutdown()
        self._server.server_close()

    def publish(self, logs, where):
        """Serve `logs`, and list them in the "recent" or "old" index or a yearly "archive"."""
        self.logs.update(logs)
        if where == "archive":
            self.archives[f"scraw{min(logs)[:4]}.zip"] = zipped(scc_files(logs))
        else:
            getattr(self, where).update(scc_files(logs, hourly=where == "recent"))

    def logs_asked_for(self):
        return [path.partition("?")[2] for path in self.requests if path.startswith("/0/log/")]

    def content(self, path):
        if path in (RECENT, OLD):
            files = {"sca20180926.log.gz": b"-", **(self.recent if path == RECENT else self.old)}
            entries = [f"{{file:'{name}',size:{len(data)}}}" for name, data in files.items()]
            return ("list([\r\n" + ",\r\n".join(entries) + "\r\n]);\r\n").encode()
        if path.startswith("/sc/raw/dat/"):
            return {**self.recent, **self.old}.get(path.removeprefix("/sc/raw/dat/"))
        if path.startswith("/0/log/?"):
            return self.logs.get(path.partition("?")[2])
        return self.archives.get(path.removeprefix("/sc/raw/"))


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        self.server.site.connections += 1
        with contextlib.suppress(ConnectionError):
            super().handle()

    def log_message(self, *arguments):
        pass

    def do_GET(self):
        site = self.site = self.server.site
        site.requests.append(self.path)
        site.times.append(site.clock.now())
        site.headers.append(self.headers)
        fault = site.outage or (site.faults[self.path] and site.faults[self.path].pop(0))
        (fault or _Handler.serve)(self)

    def serve(self, share=1.0):
        content = self.site.content(self.path)
        if content is None:
            self.reply(404, b"<html>Not Found</html>")
        elif self.path.startswith("/0/log/"):
            self.reply(200, gzip.compress(content, 1), {"Content-Encoding": "gzip"}, share)
        else:
            self.serve_file(content, share)

    def serve_file(self, content, share):
        etag = f'"{hashlib.sha256(content).hexdigest()}"'
        wanted = re.fullmatch(r"bytes=(\d+)-", self.headers.get("Range", ""))
        if not (wanted and self.site.honours_ranges and self.headers.get("If-Range", etag) == etag):
            self.reply(200, content, {"ETag": etag}, share)
        elif (start := int(wanted[1])) >= len(content):
            self.reply(416, b"")
        else:
            part = {"Content-Range": f"bytes {start}-{len(content) - 1}/{len(content)}"}
            self.reply(206, content[start:], {"ETag": etag, **part}, share)

    def reply(self, status, body, headers=None, share=1.0):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body[: int(len(body) * share)])
        self.close_connection = share < 1


def status(code, headers=None):
    return lambda request: request.reply(code, b"<html>Sorry</html>", headers)


def body(content):
    return lambda request: request.reply(200, content)


error_page = body(b"<html><body>Under maintenance</body></html>")


def hang_up(request):
    request.close_connection = True


def silence(request):
    request.site.closing.wait()
    request.close_connection = True


def cut_connection(request):
    request.serve(share=0.5)


def cut_content(request):
    """Half the content, in an answer that is whole as far as HTTP can tell."""
    content = request.site.content(request.path)
    request.reply(200, content[: len(content) // 2])


def stall_half_way(request):
    request.serve(share=0.5)
    request.site.stalled.set()
    request.site.closing.wait()
