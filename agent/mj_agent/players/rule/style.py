"""The numbers in the rules of thumb."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Style:
    """`benchmarks/rule_styles.py` plays these defaults against their neighbours."""

    fold_shanten: int = 2
    """Against a riichi, give up a hand this far from tenpai."""
    push_dora: int = 2
    """With fewer dora than this, give up one step nearer as well."""
    dora_worth: int = 3
    """Accepted tiles that it gives up to keep a dora."""
    danger_cost: int = 2
    """When pushing: accepted tiles that it gives up for each step of `riichi_danger`."""
    quiet_han: int = 5
    """No riichi if every wait is worth this many han without it."""
    simples_strays: int = 1
    """Call towards all simples with at most this many terminals and honours."""
    flush_strays: int = 1
    """Call towards a flush with at most this many tiles of other suits."""
    call_shanten: int = 2
    """Open a hand for all simples only if that leaves this shanten or less."""
