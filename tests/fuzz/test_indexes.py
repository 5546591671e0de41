"""A changed index gives well-formed entries, or is refused."""

import re
from collections import Counter

from mj_common.errors import MjError
from mj_common.tenhou_id import find_id
from mj_crawler import identity, index
from mj_crawler.responses import TryAgain
from tests.crawler.stand_in import scc_files, scc_line, tiny_logs, zipped
from tests.fuzz.mutation import damaged, fuzz

LOGS = tiny_logs("20180101", 2)
LINES = "".join(scc_line(*each) for each in LOGS.items()).encode()
LIST = (
    b"list([\r\n{file:'2018/scc20180101.html.gz',size:9},{file:'scc2018010203.html.gz',size:1}]);"
)
URLS = b"# mine\ntenhou.net/0/?log=2017022002gm-000b-2873-xc0294a92421e&tw=1\n" + min(LOGS).encode()


def outcomes_of(read, samples, refusal, examples):
    outcomes = Counter()

    @fuzz(examples)
    def check(dice):
        data = dice.choice(samples)
        for _ in range(dice.randint(1, 6)):
            data = damaged(data, dice)
        try:
            read(data)
            outcomes["read"] += 1
        except refusal:
            outcomes["refused"] += 1

    check()
    return outcomes.keys()


def check_listings(listings):
    for listing in listings:
        assert find_id(listing.game.text) == listing.game
        assert listing.players is None or listing.players.encode()


def test_a_list_names_no_path_but_an_scc_files():
    def read(data):
        for file in index.parse_list(data.decode(errors="replace")):
            assert re.fullmatch(r"([0-9]{4}/)?scc[0-9]+\.html\.gz", file.name)
            assert file.day in file.name and 0 <= file.size < 2**63

    assert outcomes_of(read, [LIST], TryAgain, 100) == {"read", "refused"}


def test_scc_lines():
    def read(data):
        check_listings(index.parse_scc(data))

    samples = [LINES, *scc_files(LOGS).values()]
    assert outcomes_of(read, samples, TryAgain, 100) == {"read", "refused"}


def test_the_header_of_a_download():
    outcomes = outcomes_of(identity.read_header, list(LOGS.values()), TryAgain, 100)
    assert outcomes == {"read", "refused"}


def test_a_file_of_ids(tmp_path):
    def read(data):
        (tmp_path / "ids").write_bytes(data)
        try:
            check_listings(index.read_ids(tmp_path / "ids"))
        except MjError as error:
            assert str(tmp_path / "ids") in str(error)
            raise

    samples = [URLS, URLS.decode().encode("utf-16"), LINES, zipped(scc_files(LOGS))]
    assert outcomes_of(read, samples, MjError, 100) == {"read", "refused"}
