from collections import Counter

from tests import peers
from tests.games import played_games
from tests.peers import jansou_verdicts, legal_move_verdicts


def test_riichienv_allows_the_same_moves():
    verdicts = sum(map(legal_move_verdicts, played_games(12)), Counter())
    assert verdicts.pop(peers.AGREED) > 7000
    assert set(verdicts) <= {peers.BEFORE_REPLACEMENT, peers.CHANKAN, peers.PASSED, peers.RINSHAN}


def test_jansou_pays_the_same():
    verdicts = [verdict for game in played_games(60) for verdict in jansou_verdicts(game)]
    assert len(verdicts) > 400 and not [each.detail for each in verdicts if not each.passed]
