"""mjai's words for tiles and for the ways in which a round ends."""

from mj_engine.rules.events import Ending

WINDS = ("E", "S", "W", "N")
TILE_NAMES = (
    *(f"{rank}{suit}" for suit in "mps" for rank in range(1, 10)),
    *WINDS,
    *("P", "F", "C"),
    *("5mr", "5pr", "5sr"),
    "?",
)
"""By tile, UNKNOWN included."""
TILE_BY_NAME = {name: tile for tile, name in enumerate(TILE_NAMES)}

REASONS = {
    Ending.EXHAUSTED: "fanpai",
    Ending.NAGASHI: "nagashimangan",
    Ending.NINE_TERMINALS: "kyushukyuhai",
    Ending.FOUR_WINDS: "sufonrenta",
    Ending.FOUR_RIICHI: "suchareach",
    Ending.FOUR_KANS: "sukaikan",
    Ending.TRIPLE_RON: "sanchaho",
}
ENDING_BY_REASON = {reason: ending for ending, reason in REASONS.items()}

EAST_ONLY = 4
"""The `kyoku_first` of an east-only game; a hanchan's is 0."""
