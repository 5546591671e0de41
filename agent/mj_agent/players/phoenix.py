"""How people play in Tenhou's top room."""

PHOENIX_RATES = {
    4: {"win": 0.211, "deal_in": 0.125, "call": 0.344, "riichi": 0.170},
    3: {"win": 0.0, "deal_in": 0.0, "call": 0.0, "riichi": 0.0},
}
"""For each player and round. Of four, in the hanchan of 2016 (blog.kobalab.net). Of three, in the
1,626 hanchan that `starter3` comes from."""
