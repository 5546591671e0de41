"""A folder of reviews: which games it has, what their pages are called, and its index."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, count
from pathlib import Path
from typing import Any

from mj_agent.review.overview import overview
from mj_agent.review.page import Summary, data_of, read_summary, render, render_review, wording
from mj_agent.review.reviewer import Reviewer
from mj_agent.review.source import Subject
from mj_common.files import write_page

_OUR_MARK = b'<meta name="generator" content="mjforge">'


class ReviewFolder:
    """A page replaces only an empty file, a damaged page, or a page of the same game."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._summaries = self._read()
        self._met: set[str] = set()

    def review(self, subject: Subject, reviewer: Reviewer) -> tuple[Path, Summary, bool]:
        """The game's page and summary, and whether they had to be made."""
        name = self._page_of(subject)
        if name and (name in self._met or reviewer.is_done(subject, self._summaries[name])):
            self._met.add(name)  # another log of the game may be guessed to have other rules
            return self.path / name, self._summaries[name], False
        page, summary = reviewer.page(subject, self._own_name("index"))
        old = self._summaries[name] if name else summary
        # On a busy machine, a longer time may come to fewer playouts.
        if name and old["method"] == summary["method"] and old["playouts"] > summary["playouts"]:
            return self.path / name, old, False
        return self.put(subject, page, summary), summary, True

    def put(self, subject: Subject, page: str, summary: Summary) -> Path:
        name = self._page_of(subject) or self._claim(subject, page)
        write_page(self.path / name, page)
        self._summaries[name] = summary
        self._met.add(name)
        return self.path / name

    def write_index(self, failures: list[str]) -> tuple[Path, dict[str, Any]]:
        """Of every game that has a page here. Also gives the `overview` that it shows."""
        summaries, wanted = self._read(), wording()  # another command may have added some
        for name, summary in summaries.items():
            if summary["wording"] != wanted:  # another language needs no new playouts
                review = data_of((self.path / name).read_bytes(), "review")
                write_page(self.path / name, render_review(review, summary))
        whole = overview(summaries)
        names = {name: self._own_name(name) for name in ("index", "practice")}
        for template in "practice", "index":
            page = render(template, **whole, **names, failures=failures)
            write_page(self.path / names[template], page)
        return self.path / names["index"], whole

    def _read(self) -> dict[str, Summary]:
        found = {page.name: read_summary(page) for page in sorted(self.path.glob("review-*.html"))}
        return {name: summary for name, summary in found.items() if summary}

    def _page_of(self, subject: Subject) -> str | None:
        """That of this log, or of another log of the game, unless this one may tell more."""
        pages = {each["game"]: name for name, each in self._summaries.items() if each["rank"]}
        pages |= {each["log"]: name for name, each in self._summaries.items()}
        return pages.get(subject.key) or pages.get(subject.identity)

    def _claim(self, subject: Subject, page: str) -> str:
        """A new page's name. Its file is made here, so that no other command takes it too."""
        stem = "review-{}-{}".format(re.sub(r"[^\w-]+", "_", subject.title)[:50], subject.seat)
        taken = {name.lower() for name in self._summaries}  # macOS and Windows ignore case
        self.path.mkdir(parents=True, exist_ok=True)
        paths = (path for path in self._numbered(stem) if path.name.lower() not in taken)
        return next(
            p.name for p in paths if _create(p, page) or (_is_ours(p) and not read_summary(p))
        )

    def _own_name(self, stem: str) -> str:
        paths = chain([self.path / f"{stem}.html"], self._numbered(f"mjforge-{stem}"))
        return next(path.name for path in paths if not path.exists() or _is_ours(path))

    def _numbered(self, stem: str) -> Iterator[Path]:
        return (self.path / f"{stem}{f'-{n}' if n > 1 else ''}.html" for n in count(1))


def _create(path: Path, page: str) -> bool:
    with suppress(FileExistsError), path.open("xb") as file:
        file.write(page.encode())
        return True
    return False


def _is_ours(path: Path) -> bool:
    with suppress(OSError), path.open("rb") as file:
        return _OUR_MARK in (start := file.read(1024)) or not start
    return False
