"""A folder of reviews: which games it has, what their pages are called, and its index."""

import re
from itertools import count
from pathlib import Path

from mj_agent.review.overview import overview
from mj_agent.review.page import render
from mj_agent.review.reviewer import Reviewer, Subject
from mj_agent.review.summary import Summary, read_summary
from mj_common.files import write_page

_OUR_MARK = b'<meta name="generator" content="mjforge">'


def page_name(subject: Subject, number: int = 1) -> str:
    title = re.sub(r"[^\w-]+", "_", subject.title)[:50]
    return f"review-{title}-{subject.seat}{'' if number == 1 else f'-{number}'}.html"


class ReviewFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.summaries = self._read()
        self._pages = {summary["log"]: name for name, summary in self.summaries.items()}
        self._taken = {name.lower() for name in self.summaries}  # macOS and Windows ignore case

    def review(self, subject: Subject, reviewer: Reviewer) -> tuple[Path, Summary, bool]:
        """The game's page and summary, and whether they had to be made."""
        names = (page_name(subject, number) for number in count(1))
        name = self._pages.get(subject.key) or next(
            n for n in names if n.lower() not in self._taken
        )
        is_new = self.summaries.get(name, {}).get("method") != reviewer.method(subject)
        if is_new:
            self.summaries[name] = reviewer.write(
                subject, self.path / name, self._own_name("index")
            )
            self._pages[subject.key] = name
            self._taken.add(name.lower())
        return self.path / name, self.summaries[name], is_new

    def write_index(self, failures: list[str]) -> Path:
        """Of every game that has a page here."""
        whole = overview(self._read())  # another command may have added some
        names = {name: self._own_name(name) for name in ("index", "practice")}
        for template in "practice", "index":
            write_page(
                self.path / names[template], render(template, **whole, **names, failures=failures)
            )
        return self.path / names["index"]

    def _read(self) -> dict[str, Summary]:
        found = {page.name: read_summary(page) for page in sorted(self.path.glob("review-*.html"))}
        return {name: summary for name, summary in found.items() if summary}

    def _own_name(self, stem: str) -> str:
        """Somebody's own index.html is left alone."""
        if not (path := self.path / f"{stem}.html").exists():
            return path.name
        with path.open("rb") as file:
            return path.name if _OUR_MARK in file.read(1024) else f"mjforge-{stem}.html"
