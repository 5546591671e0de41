"""The game as environments of PettingZoo and Gymnasium."""

from mj_common.errors import MjError

try:
    from mj_agent.envs.seat import SeatEnv, SeatVectorEnv
    from mj_agent.envs.table import TableEnv
except ModuleNotFoundError as error:
    if error.name not in ("gymnasium", "pettingzoo"):
        raise
    raise MjError("The environments need the envs extra: pip install 'mjforge[envs]'.") from error
from mj_agent.model.moves import MOVES

__all__ = ["MOVES", "SeatEnv", "SeatVectorEnv", "TableEnv"]
