"""A dataset's `README.md`, in the form of Hugging Face's dataset cards."""

import json
import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress

from mj_common.cards import may_replace, render_card
from mj_common.tenhou_id import find_id
from mj_datasets.shards.manifest import SPLITS, TABLES, Manifest
from mj_datasets.shards.storage import Storage

_MAHJONG_SOUL_ID = re.compile(r"(\d{6}-)?[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def count_sites(game_ids: Iterable[str]) -> dict[str, int]:
    """How many of the games are from each site, as far as their ids tell."""
    sites = Counter(
        "tenhou" if find_id(each) else "majsoul" if _MAHJONG_SOUL_ID.fullmatch(each) else "unknown"
        for each in game_ids
    )
    return dict(sorted(sites.items()))


def write_card(storage: Storage, manifest: Manifest) -> None:
    """A README or a licence that the user wrote or adopted is left alone."""
    pages = render_card(
        __package__,
        manifest=manifest,
        sites=sum((Counter(shard.sites) for shard in manifest.shards), Counter[str]()),
        splits=[split for split in SPLITS if manifest.games(split)],
        tables=TABLES,
        filters=json.dumps(manifest.filters),  # on one line of a code block, names stay text
    )
    for name, page in pages.items():
        with suppress(FileNotFoundError):
            if (old := storage.read(name)) == page or not may_replace(old):
                continue
        storage.write(name, page)
