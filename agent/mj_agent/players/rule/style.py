"""The numbers in the rules of thumb."""

FOLD_SHANTEN = 2
"""Against a riichi, give up a hand this far from tenpai."""
CHEAP_FOLD_SHANTEN = 1
"""The same for a cheap hand."""
PUSH_DORA = 2
"""A hand with fewer dora than this is cheap."""
DORA_WORTH = 3
"""Accepted tiles that it gives up to keep a dora."""
DANGER_COST = 2
"""When pushing: accepted tiles that it gives up for each step of `riichi_danger`."""
DAMA_HAN = 5
"""No riichi if every wait is worth this many han without it."""
SIMPLES_STRAYS = 1
"""Call towards all simples with at most this many terminals and honours."""
FLUSH_STRAYS = 1
"""Call towards a flush with at most this many tiles of other suits."""
CALL_SHANTEN = 2
"""Open a hand for all simples only if that leaves this shanten or less."""
HOPEFUL_SHANTEN = 2
"""Nine terminals that are this near to a win are played out."""
