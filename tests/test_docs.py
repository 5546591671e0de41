"""The docs' examples run, and their links and lists of names hold."""

import re
import subprocess
import sys
from importlib import import_module
from importlib.metadata import distribution
from pathlib import Path

import numpy as np
import pytest
import torch

from docs import generate
from mj_agent.networks.registry import NETWORKS
from mj_agent.players.player import PLAYERS
from mj_datasets import Index
from mj_datasets.shards.manifest import TABLES
from mj_trainer.supervised.objective import OBJECTIVES
from tests.built import SPLIT_SIZES, sample_games, small_data

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
COMMANDS = [entry.value.partition(":")[0] for entry in distribution("mjforge").entry_points]


@pytest.fixture
def data(tmp_path_factory, tmp_path, monkeypatch):
    (tmp_path / "data").symlink_to(small_data(tmp_path_factory))
    monkeypatch.chdir(tmp_path)


def snippets(page):
    """Runs a page's Python blocks in order, and returns the names that they set."""
    names = {}
    for block in re.findall(r"```python\n(.*?)```", (DOCS / page).read_text(), re.DOTALL):
        exec(block, names)
    return names


def test_the_examples_for_exploring(data, capsys):
    names = snippets("exploring.md")
    results = np.concatenate([game.claims for game in sample_games()])
    rounds = names["deal_in_by_dan"]["rounds"].sum() // 4
    assert names["rates"]["win"].item() == pytest.approx(
        (results["winner"] >= 0).sum() / rounds / 4
    )
    riichi = names["riichi_by_turn"]
    assert (riichi["rate"] * riichi["chances"]).sum() == pytest.approx(
        names["rates"]["riichi"].item() * rounds * 4
    )
    assert names["deal_in_by_dan"]["dan"].to_list() == [4, 5, 6, 7, 8, 9]
    assert names["risk_by_suji"]["rate"][0] > names["risk_by_suji"]["rate"][1] > 0
    assert names["pushing"]["discards"].item() and 0 < names["pushing"]["rate"].item() < 1
    assert names["waits"].shape == (8, 3, 34) and len(names["batch"]) == 256
    assert (
        names["hand"].sum() == 14
        and len(capsys.readouterr().out.splitlines()) == SPLIT_SIZES["val"]
    )


def test_the_other_examples(data):
    assert snippets("datasets.md")["planes"].shape[:2] == (256, 34)
    names = snippets("simulator.md")
    assert len(names["first_places"]) == 100 and len(names["observations"]) == 16
    assert snippets("arena.md")["match"].mean_rank < 1.2
    assert snippets("training.md")["discards"].sum() == pytest.approx(8)
    assert snippets("rules.md")["simulator"].rules.kiriage
    assert snippets("using.md")["best"].shanten == 1


def test_the_examples_of_a_network_and_a_player(data, monkeypatch, own_features):
    for registry in NETWORKS, PLAYERS, OBJECTIVES:
        monkeypatch.setattr(registry, "_things", registry.all())
    torch.manual_seed(0)
    names = snippets("extending.md")
    assert names["losses"].mean() < 0.8 * names["batch"].legal_discards.sum(1).log().mean()
    assert names["match"].mean_rank < 1.5 and names["honours"].max() > 3
    assert names["match"].seats.filter("challenger")["riichi"].sum() == 0


def test_links_lead_somewhere():
    for page in [ROOT / "README.md", *DOCS.glob("*.md")]:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), (page, path)
            if anchor:
                headings = re.findall(r"(?m)^#+ (.*)", target.read_text().lower())
                assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]


@pytest.mark.parametrize("package", sorted(path.name for path in ROOT.glob("[!.]*/mj_*")))
def test_the_public_api_exists_and_is_listed(package):
    module, page = import_module(package), (DOCS / "architecture.md").read_text()
    (row,) = re.findall(rf"(?m)^\| `{package}` \|(.*)", page)
    listed = re.findall(r"`(\w+)`", row)
    assert sorted(listed) == sorted(getattr(module, "__all__", []))
    assert all(getattr(module, name) is not None for name in listed)


@pytest.mark.parametrize("page", generate.PAGES)
def test_the_generated_pages_are_current(page):
    assert (DOCS / page).read_text() == generate.current(page), "run `make docs`"


def test_every_column_of_the_index_is_described(data):
    page = (DOCS / "exploring.md").read_text()
    for table in TABLES:
        section = page.partition(f"### {table}\n")[2].partition("###")[0]
        first_cells = " ".join(re.findall(r"(?m)^\|([^|]*)", section))
        columns = getattr(Index("data/shards"), table).collect_schema().names()
        assert sorted(re.findall(r"`(\w+)`", first_cells)) == sorted(columns)


def test_the_readme_lists_every_page():
    listed = re.findall(r"(?m)^\| \[.*?\]\(docs/(.*?)\)", (ROOT / "README.md").read_text())
    assert sorted(listed) == sorted(page.name for page in DOCS.glob("*.md"))


def test_no_commands_help_loads_torch_or_numba():
    program = (
        "import importlib, sys\n"
        f"assert not any(importlib.import_module(m).main(['--help']) for m in {COMMANDS})\n"
        "assert not {'torch', 'numba'} & sys.modules.keys()"
    )
    assert len(COMMANDS) == 13
    subprocess.run([sys.executable, "-c", program], check=True, capture_output=True)
