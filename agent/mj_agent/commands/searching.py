"""The flags that mj-review and mj-ask share."""

from dataclasses import dataclass
from typing import Annotated

import tyro

from mj_agent.search.effort import Effort
from mj_agent.search.worth import PLACE, check_value
from mj_common import cli, language


@tyro.conf.configure(tyro.conf.DisallowNone)
@dataclass(kw_only=True)
class SearchOptions(cli.DataOptions):
    seconds: Annotated[float | None, tyro.conf.arg(metavar="S")] = None
    """The time for playouts, for each game or question. 0 gives the model's opinion at once."""
    playouts: Annotated[int | None, tyro.conf.arg(metavar="N")] = None
    """Or their number, which always gives the same answer. By default 80,000 for a game and
    10,000 for a question: about 20 and 3 seconds on two cores."""
    value: Annotated[str, tyro.conf.arg(metavar="LADDER|NUMBERS")] = PLACE
    """What each place is worth, as in 90,45,0,-135, phoenix:7 or jade:master2."""
    coach: Annotated[str | None, tyro.conf.arg(metavar="FILE")] = None
    """A coach of your own, to deal and play the playouts."""
    device: str = "auto"
    """For the playouts: auto, cpu, cuda or cuda:N."""
    lang: Annotated[str | None, tyro.conf.arg(metavar="en|ja|zh")] = None
    """The language of all that is not JSON. By default the locale's."""

    def __post_init__(self) -> None:
        language.speak(self.lang)
        self.effort = Effort(self.seconds, self.playouts)
        check_value(self.value)
