"""How people play in Tenhou's top room."""

PHOENIX_RATES = {
    4: {"win": 0.211, "deal_in": 0.125, "call": 0.344, "riichi": 0.170},
    3: {"win": 0.285, "deal_in": 0.145, "call": 0.251, "riichi": 0.250},
}
"""For each player and round. Of four, in the hanchan of 2016 (blog.kobalab.net). Of three, in the
1,626 hanchan that `starter3` comes from."""

PHOENIX_LEAKS = {
    "efficiency": {4: 0.001, 3: 0},  # of three: measured below 0, within its noise
    "pushing": {4: 0.0013, 3: 0.0041},
    "folding": {4: 0.0016, 3: 0.0018},
    "calling": {4: 0.0022, 3: 0.0006},
    "riichi": {4: 0.0027, 3: 0.0049},
    "winning": {4: 0.0005, 3: 0.0009},
}
"""The places that the included coaches say they lose in a round. docs/coach.md has the method."""
