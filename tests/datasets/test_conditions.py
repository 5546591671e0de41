"""The language of `--where`, against plain Python on the same rows."""

import operator
from datetime import datetime

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mj_common.errors import UsageError
from mj_datasets import Dataset, Index
from mj_datasets.loading.selection import Selection
from tests.built import small_data

SIGNS = {"<": operator.lt, "<=": operator.le, "=": operator.eq, "!=": operator.ne, ">": operator.gt}
SUMS = {"+": operator.add, "-": operator.sub, "*": operator.mul}
OR, AND, NOT, ATOM = range(4)  # how tightly each binds


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    """A function from a condition to its truth in one shard, and some of that shard's rows."""
    dataset = Dataset(small_data(tmp_path_factory) / "shards")
    index, shard = Index(dataset), dataset.manifest.of_split("val")[0]
    of_discards = index.discards.select("game_id", "event", "seat", "points", "tsumogiri")
    rows = (
        index.decisions.filter(shard=shard.name)
        .join(of_discards, ["game_id", "event", "seat"], "left", maintain_order="left")
        .join(index.games.select("game_id", "date"), "game_id", "left", maintain_order="left")
        .rename({"points": "discard.points"})
    )
    return lambda where: Selection(dataset, "all", where)(shard), rows.collect().to_dicts()


def known(function, *parts):
    """In SQL, whatever is made of a null is null."""

    def of_row(row):
        values = [part(row) for part in parts]
        return None if None in values else function(*values)

    return of_row


def columns(*names):
    return st.sampled_from(names).map(lambda name: (name, operator.itemgetter(name)))


def constants(values, spell=repr):
    return values.map(lambda value: (spell(value), lambda row: value))


NUMBERS = st.recursive(
    columns("turn", "wall", "shanten", "discard.points")
    | constants(st.sampled_from([0, 3, 7, 100, 2.5])),
    lambda inner: st.builds(
        lambda a, sign, b: (f"({a[0]} {sign} {b[0]})", known(SUMS[sign], a[1], b[1])),
        inner,
        st.sampled_from(list(SUMS)),
        inner,
    ),
    max_leaves=3,
)
TILES = st.sampled_from(["1m", "5p", "7z"])
DAYS = constants(
    st.builds(datetime, st.just(2024), st.integers(1, 2), st.integers(1, 28)), "'{:%F}'".format
)


def compared(left, right):
    return st.builds(
        lambda a, sign, b: (f"{a[0]} {sign} {b[0]}", known(SIGNS[sign], a[1], b[1]), ATOM),
        left,
        st.sampled_from(list(SIGNS)),
        right,
    )


def listed(column, negated, tiles):
    text = f"{column[0]} {'NOT ' * negated}IN ({', '.join(map(repr, tiles))})"
    return text, known(lambda tile: (tile in tiles) != negated, column[1]), ATOM


def bound(part, tightness):
    return part[0] if part[2] >= tightness else f"({part[0]})"


def joined(first, word, second):
    decisive, tightness = (True, OR) if word == "OR" else (False, AND)

    def of_row(row):
        values = first[1](row), second[1](row)
        return decisive if decisive in values else None if None in values else not decisive

    return f"{bound(first, tightness)} {word} {bound(second, tightness)}", of_row, tightness


CONDITIONS = st.recursive(
    st.one_of(
        compared(NUMBERS, NUMBERS),
        compared(columns("tile", "offered"), constants(TILES)),
        compared(columns("date"), DAYS),
        columns("can_pon", "tsumogiri").map(lambda each: (*each, ATOM)),
        columns("tile", "tsumogiri").map(
            lambda c: (f"{c[0]} IS NULL", lambda r: c[1](r) is None, ATOM)
        ),
        st.builds(
            listed,
            columns("tile", "offered"),
            st.booleans(),
            st.lists(TILES, min_size=1, max_size=2),
        ),
        st.builds(
            lambda n, low: (
                f"{n[0]} BETWEEN {low} AND 9",
                known(lambda x: low <= x <= 9, n[1]),
                ATOM,
            ),
            NUMBERS,
            st.integers(0, 5),
        ),
    ),
    lambda inner: (
        st.builds(joined, inner, st.sampled_from(["AND", "OR"]), inner)
        | inner.map(lambda part: (f"not {bound(part, NOT)}", known(operator.not_, part[1]), NOT))
    ),
    max_leaves=5,
)


@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(CONDITIONS)
def test_a_condition_picks_the_rows_that_python_does(table, condition):
    (select, rows), (text, of_row, _) = table, condition
    assert select(text).tolist() == [of_row(row) is True for row in rows], text


@pytest.mark.parametrize(
    ("where", "cause"),
    [
        ("2 < turn < 5", "do not chain"),
        ("5 >= turn > 2 or can_pon", "do not chain"),
        ("turn = 3 = 3", "do not chain"),
        ("turn > 2 & turn < 5", "do not chain"),
        ("turn > 2 | can_pon", "AND and OR"),
        ("turn is true", "need a condition"),
        ("true != any(genbutsu)", "ambiguous"),
        ("not turn", "NOT needs a condition"),
        ("tile != null", "IS NOT NULL"),
        ("tile not in ('1m', null)", "IS NOT NULL"),
        ("hand > 3", "a number with text"),
        ("tile = 5", "a number with text"),
        ("tile in (1, 2)", "a number with text"),
        ("date > 2024-03-01", "single quotes"),
        ("date > 20240301", "a date with a number"),
        ("can_pon = 2", "a number with true or false"),
        ("(" * 3000 + "true" + ")" * 3000, "Cannot select"),
    ],
    ids=lambda text: text[:30],
)
def test_what_would_be_misread_is_refused(table, where, cause):
    with pytest.raises(UsageError, match=cause):
        table[0](where)


@pytest.mark.parametrize(
    ("where", "same"),
    [
        ("wall * 10 > 300", "wall > 30"),
        (pl.col("wall") * 10 > 300, "wall > 30"),
        ("(turn > 2) & (turn < 5)", "turn in (3, 4)"),
        ("can_pon = 1", "can_pon"),
        ("(turn > 2) = (wall > 99)", "turn <= 2"),
        ("declares_riichi", "choice = 'riichi'"),
        ("win.points > 0", "won"),
        ("'1m' = ANY(waits)", "array_contains(discard.waits, '1m')"),
    ],
    ids=str,
)
def test_two_ways_to_say_it_pick_the_same_rows(table, where, same):
    chosen = table[0](where)
    assert np.array_equal(chosen, table[0](same)) and 0 < chosen.sum() < len(chosen)


@pytest.mark.parametrize(
    ("where", "splits_a_day"),
    [
        ("date = '2024-01-02'", True),
        ("date <= '2024-01-02'", True),
        ("'2024-01-02' >= date", True),
        ("date between '2024-01-01' and '2024-01-02'", True),
        ("date >= '2024-01-01' and '2024-01-02' > date", False),
        ("date between '2024-01-01' and '2024-01-02 23:00:00'", False),
    ],
)
def test_a_condition_that_splits_a_day_gets_a_warning(table, capsys, where, splits_a_day):
    table[0](where)
    assert ("start of that day" in capsys.readouterr().err) == splits_a_day


@pytest.mark.parametrize(
    "where",
    [
        "tile != 'E'",
        "choice in ('pon', 'Riichi')",
        "'E' = wind",
        "room != 'Phoenix'",
        "wait_shape != 'Ryanmen'",
        "'E' = ANY(waits)",
        "'Riichi' = ANY(yaku)",
    ],
)
def test_a_name_that_never_occurs_gets_a_warning(table, capsys, where):
    table[0]("tile = '1z' or left(tile, 1) = '5' or wind = 'east' or 'dora' = ANY(yaku)")
    assert not capsys.readouterr().err
    table[0](where)
    assert "is never" in capsys.readouterr().err
