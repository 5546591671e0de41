"""Two features of your own. Any dataset gains them as it is read, and so does every game in play.

export MJ_PLUGINS=examples/feature.py
mj-train all --name with
mj-train all --name without --without early_discard,open_hands
mj-eval data/runs/with data/runs/without
"""

import numpy as np

from mj_engine import EventType, Plane, Scalar, Seen, register_feature

RED_FIVES = {34: 4, 35: 13, 36: 22}  # their kinds


@register_feature(Scalar("open_hands", "Opponents who have called twice or more", 3, bins=(1, 2)))
def open_hands(seen: Seen) -> np.ndarray:
    return (seen.feature("calls")[:, 1:] >= 2).sum(axis=1)


@register_feature(Plane("early_discard", "Discarded before anybody's call", seats=4))
def early_discard(seen: Seen) -> np.ndarray:
    type = seen.history["type"]
    is_call = (type >= EventType.CHI_LOW) & (type <= EventType.OPEN_KAN)
    rows, places = np.nonzero((type == EventType.DISCARD) & (is_call.cumsum(axis=1) == 0))
    discards = seen.history[rows, places]
    kinds = np.array([*range(34), *RED_FIVES.values()])[discards["tile"]]
    planes = np.zeros((len(seen), 4, 34), bool)
    planes[rows, discards["seat"], kinds] = True
    return planes
