"""The language of `--where`, against plain Python on the same rows."""

import operator
from datetime import date

import numpy as np
import polars as pl
import polars.selectors as cs
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mj_common.errors import UsageError
from mj_datasets import Index
from mj_datasets.loading.selection import Selection
from tests.built import small_data

SIGNS = {"<": operator.lt, "<=": operator.le, "=": operator.eq, "!=": operator.ne, ">": operator.gt}
SUMS = {"+": operator.add, "-": operator.sub, "*": operator.mul}
OR, AND, NOT, ATOM = range(4)  # how tightly each binds


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    return Index(small_data(tmp_path_factory) / "shards")


@pytest.fixture(scope="module")
def table(index):
    """A function from a condition to its truth in one shard, and some of that shard's rows."""
    dataset, shard = index.dataset, index.dataset.manifest.of_split("val")[0]
    of_discards = index.discards.select("game_id", "event", "seat", "points", "tsumogiri")
    rows = (
        index.decisions.filter(shard=shard.name)
        .join(of_discards, ["game_id", "event", "seat"], "left", maintain_order="left")
        .join(index.games.select("game_id", "date"), "game_id", "left", maintain_order="left")
        .rename({"points": "discard.points"})
        .with_columns(pl.col("date").dt.date())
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
    st.builds(date, st.just(2024), st.integers(1, 2), st.integers(1, 28)), "'{:%F}'".format
)


def opposite(of_row):
    """It holds wherever the other does not, be that for a null."""
    return lambda row: of_row(row) is not True


def compared(left, right):
    def truth(a, sign, b):
        return opposite(truth(a, "=", b)) if sign == "!=" else known(SIGNS[sign], a, b)

    return st.builds(
        lambda a, sign, b: (f"{a[0]} {sign} {b[0]}", truth(a[1], sign, b[1]), ATOM),
        left,
        st.sampled_from(list(SIGNS)),
        right,
    )


def listed(column, negated, tiles):
    text = f"{column[0]} {'NOT ' * negated}IN ({', '.join(map(repr, tiles))})"
    return text, lambda row: (column[1](row) in tiles) != negated, ATOM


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
        | inner.map(lambda part: (f"not {bound(part, NOT)}", opposite(part[1]), NOT))
    ),
    max_leaves=5,
)


@settings(max_examples=100, deadline=None, derandomize=True, database=None)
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
        ("'kiriaje=true' = ANY(rule_changes)", "no rule kiriaje"),
        ("han >= 3", "round.han or discard.han or win.han"),
        ("win.colour = 1", "The columns are .* win.han"),
        ("not " * 100 + "can_pon", "Cannot select"),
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
        ("win.points > 0", "round.won"),
        ("rounds.han >= 3 AND round.won", "win.han >= 3"),
        (pl.col("win.han") >= 3, pl.col("win").struct.field("han") >= 3),
        ("game.final_rank = 1 AND round = 0", "round.round = 0 AND 1 = games.final_rank"),
        ("tile != '5M'", "tile IS NULL OR tile IS DISTINCT FROM '5m'"),
        ("tile NOT LIKE '5%'", "tile IS NULL OR left(tile, 1) NOT IN ('5')"),
        ("strpos(hand, '1z') > 0 -- a comment", "hand LIKE '%1z%'"),
        ("ruleset != 'TENHOU' OR seat = 0", "seat = 0"),
        ("'Kiriage = True' = ANY(rule_changes) OR seat = 0", "seat = 0"),
        ("'1m' = ANY(waits)", "array_contains(discard.waits, '1m')"),
    ],
    ids=str,
)
def test_two_ways_to_say_it_pick_the_same_rows(table, where, same):
    chosen = table[0](where)
    assert np.array_equal(chosen, table[0](same)) and 0 < chosen.sum() < len(chosen)


@pytest.mark.parametrize(
    "where",
    [
        *("tile != 'E'", "tile != '0m'", "choice in ('pon', 'Reach')", "'E' = wind", "seat != 4"),
        *("ruleset != 'tenho'", "split != 'dev'", "'E' = ANY(waits)", "tile NOT LIKE '%x'"),
        *("array_contains(win.yaku, 'reach')", "offered IS DISTINCT FROM 'E'", "number = 0"),
        *("round.winner != -1", "round.loser NOT IN (0, -1)"),
    ],
)
def test_a_value_that_never_occurs_is_refused_with_those_that_do(table, where):
    with pytest.raises(UsageError, match=r"is never .* Its values are \w+, "):
        table[0](where)


def test_every_value_in_the_index_is_read_in_capitals_too(table, index):
    for name in "games", "rounds", "decisions", "discards", "wins":
        rows = getattr(index, name).collect()
        for column in rows.select(cs.string() | cs.list(cs.string())):
            values = (column.explode() if column.dtype == pl.List else column).drop_nulls()
            if column.name in ("game_id", "shard", "player", "hand") or values.is_empty():
                continue
            named = f"{name}.{column.name}"
            form = f"{{!r}} = ANY({named})" if column.dtype == pl.List else f"{named} = {{!r}}"
            right, loud = (
                table[0](" OR ".join(form.format(spell(value)) for value in set(values)))
                for spell in (str, str.upper)
            )
            assert right.any() and np.array_equal(right, loud), named


def test_a_day_stands_for_all_its_hours(table):
    select, rows = table
    day = rows[0]["date"]
    for where in (
        f"date = '{day}'",
        f"'{day}' >= date AND date >= '{day}'",
        f"date IN ('{day}')",
        f"date BETWEEN '{day}' AND '{day}'",
        f"date BETWEEN '{day} 03:00:00' AND '{day}'",
        f"date = '{day} 12:00:00'",
    ):
        assert select(where).tolist() == [row["date"] == day for row in rows], where


def test_a_bare_name_is_known_at_the_decision(table, index):
    known = {
        *index.decisions.collect_schema(),
        *("date", "room", "lobby", "hanchan", "red_fives", "open_tanyao", "ruleset"),
        *("player", "dan", "rating", "selected", "wind", "number", "honba", "sticks", "dealer"),
        *("score", "red", "tsumogiri", "forced", "declares_riichi", "waits", "wait_shape"),
        *("unseen_waits", "furiten", "least_points", "copies_seen", "walled", "against"),
        *("genbutsu", "suji", "rule_changes"),
    }
    table[0](" OR ".join(f"{name} IS NULL" for name in known))
    for name in "game", "round", "discard", "win":
        for column in set(getattr(index, f"{name}s").collect_schema()) - known:
            for where in f"{column} IS NULL", pl.col(column).is_null():
                with pytest.raises(UsageError, match=f"Name its table: .*{name}.{column}"):
                    table[0](where)


def test_a_part_of_a_value_is_read_in_capitals_too(table):
    chosen = table[0]("ends_with(tile, 'M')")
    assert chosen.any() and np.array_equal(chosen, table[0]("tile LIKE '%m'"))
