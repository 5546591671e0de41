"""The coach's costs and reasons for a question."""

from dataclasses import replace

import numpy as np

from mj_agent.asking.question import Question
from mj_agent.coach.coach import Coach
from mj_agent.coach.judgement import Judgement, judge
from mj_agent.coach.red_fives import with_twins
from mj_agent.coach.situation import Situation
from mj_agent.model.policy import Prediction, ron_risks
from mj_engine.drivers.position import Position, table_of
from mj_engine.features.rows import Rows


def judge_question(
    question: Question, filled: Position, rows: Rows, prediction: Prediction, coach: Coach
) -> tuple[list[Judgement], str]:
    """Costs are means over the filled-in `rows`. Reasons name only tiles that the asker gave."""
    appraisal = coach.appraise(rows.features, rows.actions)
    forecast = appraisal.prediction if prediction.waits is None else prediction
    assert appraisal.prediction.win is not None
    tables = table_of(replace(question.known, wall=filled.wall))
    tables["round"]["seats"]["riichi"][0, list(question.riichi)] = True
    tables["round"]["interrupted"] |= any(filled.rivers[0])  # so no double riichi
    risks = np.mean(ron_risks(forecast, rows.features), axis=0)
    situation = Situation(tables, 0, risks, float(appraisal.prediction.win.mean()))
    opponents = enumerate(situation.opponents, 1)
    situation.unknown_rivers = [o.name for at, o in opponents if at not in question.rivers_given]
    costs = with_twins(situation, appraisal.costs(*range(len(rows.actions))))
    return judge(situation, costs), situation.standings.advice
