"""PPO from top to bottom, with IMPALA, Satori's method and `value` where they differ from it.

`learn` works out a rollout's rewards and advantages, picks its rows, and updates the critic and the
policy on them. All of that stays on the device, in fixed shapes. Beside the tables' buffers and the
`move`, a cell comes to have:

    learns    the learner made the move, and no opponent
    teaches   and the policy is to learn from it
    old       its log-probability under the weights that played
    earned    each seat's reward, if a round ended just before
    value     the return that the critic expects
    luck      of the draws until the seat's next decision; `worth` is the critic's price for it
    target    what the critic is fitted to
    gain      what the policy is pushed by: the advantage, or with no critic the return
"""

import copy
import math
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad

from mj_agent import Model
from mj_agent.model import graphs
from mj_agent.model.graphs import Named, Step
from mj_agent.model.hardware import in_bf16
from mj_agent.model.policy import Policy, choice_of, deciding_heads, legal_masks, policy_of
from mj_agent.networks.contract import HEAD_OF, Outputs
from mj_datasets.loading.packed import action_fields
from mj_engine import FEATURES, HIDDEN, Choice, Rules
from mj_trainer.losses import ForecastLosses, summed
from mj_trainer.rl import experience, mathematics
from mj_trainer.rl.cloning import Cloning
from mj_trainer.rl.controls import HEADS, RETURN_LIMIT
from mj_trainer.rl.critic import CRITICS
from mj_trainer.rl.experience import Rollout, Timeline, flat, in_batches, joined, split
from mj_trainer.rl.rewards import Judge, rewards_of, rounds_in
from mj_trainer.rl.settings import RlSettings
from mj_trainer.run.folder import in_folders, within
from mj_trainer.run.optimizer import Optimizer, average_decay, freeze_unreached, update_average
from mj_trainer.run.settings import POINTS
from mj_trainer.run.world import World

_AVERAGED_SHARE = 1 / 4  # of the updates so far: most of each one is noise, which a mean cancels
_POLICY_SHARE = 0.4  # of the rows, which is about how many are in doubt
_DOUBTFUL_SHARE = 1 / 4  # of the rows, whose ratios may be far enough from 1 to cut a trace
_TAUGHT_SHARE = 1 / 4  # of the policy's rows: the pull towards the teacher has little noise
_FOR_THE_POLICY = "features", "actions", "move", "old", "gain", "memory"
_FOR_FORECASTS = "hidden", "round_change", "won", "dealt_in", "has_ended"
_SHANTEN = FEATURES.scalar_bytes["shanten"][0]


class Learner:
    """It reports sums over rows, named `panel/curve`, with the counts to divide them by."""

    def __init__(
        self,
        model: Model,
        settings: RlSettings,
        world: World,
        rules: Rules = Rules(),
        compiled: bool = False,
    ) -> None:
        self.model, self.bf16 = model, model.uses_bf16(settings.precision)
        self._algorithm, self._settings, self._world = settings.target, settings, world
        self._weights = {"hidden": settings.hidden_weight, "value": settings.value_weight}
        taught = [name for name, head in HEAD_OF.items() if self._weights.get(head)]
        self._forecasts = [name for name in model.forecasts if name in (*taught, *model.extras)]
        self._discards_only = settings.learn != "all"
        if self._discards_only:
            self._forecasts = []
            model.network.learn_only_discards()
        freeze_unreached(model, self._forecasts)
        self.average, self.teacher = copy.deepcopy(model), copy.deepcopy(model)
        """The moving average of the weights is the model that is tried and saved."""
        self.judge = Judge(rules, settings.place_values(model.players)).to(world.device)
        self._count = math.ceil((settings.rollout or 1) / (settings.batch_size or 1))
        """Of the updates in a pass. It is the same on every rank, whatever their actors bring."""
        self.cloning: Cloning | None = None
        self.updates, self._losses = 0, ForecastLosses(model, HIDDEN)
        optimizer = partial(Optimizer, world=world, clip=settings.clip, bf16=self.bf16)
        self.parts: dict[str, Any] = {
            "weights": model.network,
            "average": self.average.network,
            "teacher": self.teacher.network,
            "optimizer": optimizer(model.network, muon=settings.optimizer == "muon"),
            "judge": self.judge,
            "judge_optimizer": optimizer(self.judge),
        }
        """With `updates` they are all that a resumed run needs."""
        self.critic: Any = None
        if settings.critic != "none":
            critic = partial(CRITICS[settings.critic], width=settings.critic_width)
            self.critic, of_teacher = (critic(m).to(world.device) for m in (model, self.teacher))
            stepper = optimizer(self.critic, muon=settings.critic == "facts")
            self.parts |= {"critic": self.critic, "teacher_critic": of_teacher}
            self.parts["critic_optimizer"] = stepper
            self._estimate = graphs.compiled(self.critic.forward) if compiled else self.critic
        self._update_policy = self._update_by(self._policy_loss, "optimizer", compiled)
        self._update_critic = self._update_by(self._critic_loss, "critic_optimizer", compiled)

    def learn(
        self, windows: Sequence[Sequence[Rollout]], rate: float, scale: float, bonuses: Tensor
    ) -> Named:
        """From the first rollout of each window. The others show what came of its last moves.

        At a `rate` of 0 the policy stays. `scale` multiplies rewards, and `bonuses` weight each
        head's entropy.
        """
        settings, scalar = self._settings, self._world.scalar
        parts = [self._targets([self._appraised(each) for each in one], scale) for one in windows]
        cells = {name: joined([part[name] for part in parts], 1) for name in parts[0]}
        if self.critic and self._algorithm == "ppo":
            cells["gain"] = mathematics.standardised(cells["gain"], cells["learns"])
        elif self._algorithm == "value":
            cells["gain"] = cells["gain"] * (POINTS / scale / settings.logit_points)
        rows = flat(cells)
        self.judge.fit(rows["news"][rounds_in(cells["news"])], self.parts["judge_optimizer"])
        for_critic = {"rate": scalar(settings.critic_learning_rate)}
        for_critic["follows"] = scalar(self.updates > 0)  # the teacher's critic, once that is warm
        for_policy = {"rate": scalar(rate), "bonuses": bonuses}
        reports = [experience.rates_of_play(rows)]
        for _ in range(settings.passes if self._algorithm != "impala" else 1):
            for batch in split(rows, self._count) if self.critic else ():
                earlier = next(split(batch, 2))  # moves close in time share most of their returns
                reports.append(self._update_critic(earlier | for_critic))
            for batch in self._policy_batches(cells) if rate else ():
                reports.append(self._update_policy(batch | for_policy))
                decay = average_decay(settings.average, self.updates, _AVERAGED_SHARE)
                update_average(self.average.network, self.model.network, scalar(decay))
                self.updates += 1
        names = dict.fromkeys(name for each in reports for name in each)
        sums = {n: torch.stack([each[n] for each in reports if n in each]).sum() for n in names}
        return sums | {"count/extreme": mathematics.extreme(rows["returns"] / scale)}

    @torch.no_grad()
    def _appraised(self, rollout: Rollout) -> Named:
        """Its arrays on the device. When it first comes, they gain the rewards and the values."""
        if "earned" not in (cells := rollout.arrays):
            cells |= {name: each.to(self._world.device) for name, each in cells.items()}
            cells["earned"] = rewards_of(cells["news"], self.judge, self._settings)
            cells["old"] = self._log_probs(cells["log_probs"].unbind(2), cells["move"])
            cells["shanten"] = cells["features"][..., _SHANTEN].float()
            cells["teaches"] = cells["learns"]
            if self._discards_only:
                kinds = action_fields(cells["actions"])["legal_discards"]
                is_discard = choice_of(cells["move"]) == Choice.DISCARD.value
                cells["teaches"] = cells["learns"] & is_discard & (kinds & (kinds - 1) != 0)
            if self.critic:
                cells |= in_batches(self._estimate, cells, self._count)
        return cells

    @torch.no_grad()
    def _targets(self, window: Sequence[Named], scale: float) -> Named:
        """The first rollout's cells, with what the critic and the policy are to learn from each."""
        cells, settings = window[0], self._settings

        def whole(name: str) -> Tensor:
            return joined([each[name] for each in window], 0)

        whole_games = settings.reward == "placement"
        line = Timeline(whole("actions"), whole("news"), self.model.players, whole_games)
        progress = (whole("shanten") - line.later(whole("shanten"))) * line.round_goes_on
        shaping = progress * (settings.shanten_bonus / POINTS)
        rewards = scale * (line.earned(whole("earned")) + shaping)
        # Time passes only from one decision that teaches to the next.
        passes = line.later(whole("teaches"))
        discounts = line.in_turn(torch.where(passes, settings.discount, 1) * line.goes_on)
        returns = line.by_time(mathematics.discounted_returns(line.in_turn(rewards), discounts))
        found = line.outcomes() | {"returns": returns, "gain": returns}
        if self.critic:
            if settings.scale_returns == "on":
                rewards = rewards.clamp(-RETURN_LIMIT, RETURN_LIMIT)
            values, luck = whole("value"), line.luck()
            lucky = (whole("worth") * luck).sum(2)
            # Where the outcome is not known yet, the value stands in for it.
            rewards = torch.where(line.is_known, rewards - lucky, values)
            sequences = line.in_turn(rewards), discounts, pad(line.in_turn(values), (0, 0, 0, 1))
            advantages = line.by_time(mathematics.gae(*sequences, settings.trace))
            # The value and the luck together are fitted to the return, less the later luck.
            found |= {"luck": luck, "target": values + lucky + advantages, "gain": advantages}
            if self._algorithm == "impala":
                ratios = torch.zeros_like(values)  # which cuts the trace at the rollout's end
                ratios[: len(cells["old"])] = self._ratios(cells)
                trace = line.in_turn(ratios), settings.vtrace_trace
                gain = line.by_time(mathematics.vtrace_advantages(*sequences, *trace))
                upgo = line.by_time(mathematics.upgo_returns(*sequences, settings.trace)) - values
                # Without the move's own ratio, which each update takes afresh.
                found["gain"] = gain / ratios.clamp(1e-9, 1) + settings.upgo_weight * upgo
        return cells | {name: each[: len(cells["old"])] for name, each in found.items()}

    def _policy_batches(self, cells: Named) -> Iterator[Named]:
        """Most moves were all but certain and teach next to nothing, so a few stand for them all.

        A network with memory takes whole tables, with each seat's rows in turn.
        """
        (steps, tables), rows, count = cells["move"].shape, flat(cells), self._count
        if self.model.network.memory_shape:
            turns = action_fields(cells["actions"])["seat"].argsort(dim=0, stable=True)
            order = torch.randperm(tables, device=turns.device).repeat(count)
            order = order[: count * math.ceil(tables / count)]
            picked = (turns[:, order] * tables + order).T.flatten()
            weights = rows["teaches"][picked].float()
        else:
            certainty = self._settings.certainty
            size = int((_POLICY_SHARE if certainty < 1 else 1) * steps * tables / count) or 1
            chances = rows["old"].exp()
            picked, weights = mathematics.thinned(chances, rows["teaches"], certainty, count * size)
        names = [n for n in _FOR_THE_POLICY + _FOR_FORECASTS * bool(self._forecasts) if n in rows]
        for some, weighted in zip(picked.chunk(count), weights.chunk(count), strict=True):
            batch = {name: rows[name].index_select(0, some) for name in names}
            if "memory" in batch:
                batch["timeline"] = torch.arange(len(some), device=some.device).view(-1, steps).T
            if self.cloning:
                cloned, self.cloning.position = next(self.cloning.batches)
                batch |= in_folders({"cloned": cloned})
            yield batch | {"weights": weighted}

    def _policy_loss(self, batch: Named) -> tuple[Tensor, Named]:
        settings, weights = self._settings, batch["weights"]
        legal = legal_masks(action_fields(batch["actions"]))
        outputs, policy = self._policy(self.model, batch, legal, self._forecasts)
        log_probs = self._log_probs(policy.of(batch["move"]), batch["move"])
        deciding = deciding_heads(legal, batch["move"])
        with torch.set_grad_enabled(bool(settings.entropy_bonus) or settings.adapt_entropy == "on"):
            entropies = policy.entropy() * deciding
        if self._algorithm == "impala":
            ratios = (log_probs.detach() - batch["old"]).exp()
            losses = -log_probs * ratios.clamp(max=1) * batch["gain"]
        elif self._algorithm == "value":
            given = batch["old"], entropies.sum(1), batch["gain"], settings.temperature
            losses = mathematics.value_loss(log_probs, *given)
        else:
            loss = mathematics.clipped_loss if self.critic else mathematics.satori_loss
            losses = loss(log_probs, batch["old"], batch["gain"], settings.clip_ratio)
        deciding, entropies = deciding * weights[:, None], (entropies * weights[:, None]).sum(0)
        parts = {"policy": (losses * weights).sum()}
        total = parts["policy"] - (batch["bonuses"] * entropies).sum()
        if settings.teacher_weight:
            some = len(weights) if "memory" in batch else max(int(_TAUGHT_SHARE * len(weights)), 1)
            with torch.no_grad():
                _, taught = self._policy(self.teacher, batch, [each[:some] for each in legal])
            distance = (taught.divergence(policy) * deciding[:some]).sum()
            parts["teacher"] = distance * len(weights) / some
            total = total + settings.teacher_weight * parts["teacher"]
        if self._forecasts:
            known = experience.labels(batch, legal)
            for name, loss_of_head in summed(self._losses(outputs, known), known).items():
                parts[name], total = loss_of_head, total + self._weights.get(name, 1) * loss_of_head
        rows = weights.sum().clamp(min=1)
        if self.cloning:
            with in_bf16(self._world.device, self.bf16):
                parts["cloning"] = self.cloning.loss(within(batch, "cloned")) * rows
            total = total + settings.cloning_weight * parts["cloning"]
        sums = in_folders({"training_loss": parts}) | {"count/rows": rows}
        sums["policy_change/log_ratio"] = ((log_probs - batch["old"]).abs() * weights).sum()
        for head, entropy, counted in zip(HEADS, entropies, deciding.sum(0), strict=True):
            sums[f"entropy/{head}"], sums[f"count/{head}"] = entropy, counted
        return total / rows, sums

    def _critic_loss(self, batch: Named) -> tuple[Tensor, Named]:
        def distance(found: Tensor, wanted: Tensor) -> Tensor:
            return (self.critic.loss(found, wanted, reduction="none") * batch["learns"]).sum()

        values, worth = self.critic(batch).values()
        total = distance(values + (worth * batch["luck"]).sum(1), batch["target"])
        sums = {"critic_loss/critic": total, "count/criticised": batch["learns"].sum()}
        if weight := self._settings.teacher_value_weight:
            with torch.no_grad():
                expected = self.parts["teacher_critic"](batch)["value"]
            sums["critic_loss/teacher_value"] = distance(values, expected) * batch["follows"]
            total = total + weight * sums["critic_loss/teacher_value"]
        lucky = (batch["worth"] * batch["luck"]).sum(1)
        for name, error in {
            "count/variance": batch["returns"] - batch["returns"].mean(),
            "variance_share/left_by_the_critic": batch["returns"] - batch["value"],
            "variance_share/in_the_advantages": batch["target"] - batch["value"] - lucky,
        }.items():
            sums[name] = (error.square() * batch["learns"]).sum()
        return total / len(values), sums

    def _update_by(self, loss_of: Any, optimizer: str, compiled: bool) -> Step:
        loss_of = graphs.compiled(loss_of) if compiled else loss_of

        def update(batch: Named) -> Named:
            loss, sums = loss_of(batch)
            loss.backward()
            self.parts[optimizer].step(batch["rate"])
            return {name: each.detach() for name, each in sums.items()}

        return self._world.replayed(update, self.model.network)

    def _policy(
        self, model: Model, batch: Named, legal: Sequence[Tensor], wanted: Sequence[str] = ()
    ) -> tuple[Outputs, Policy]:
        """On as many of the first rows as are `legal`'s."""
        rows, restarts = len(legal[0]), None
        if "timeline" in batch:  # a round begins with a blank memory
            is_blank = (batch["memory"] == 0).flatten(1).all(1)
            seat = action_fields(batch["actions"])["seat"]
            restarts = is_blank | (seat != seat.roll(1))
        remembered = batch.get("memory"), batch.get("timeline"), restarts
        with in_bf16(self._world.device, self.bf16):
            outputs = model.network(model.reader()(batch["features"][:rows], wanted, *remembered))
        return outputs, policy_of(outputs.choices, outputs.tiles, legal, self._settings.temperature)

    def _log_probs(self, parts: Sequence[Tensor], moves: Tensor) -> Tensor:
        """Of the part of each move that rewards teach."""
        of_choices, of_tiles = parts
        if self._discards_only:
            return of_tiles * (choice_of(moves) == Choice.DISCARD.value)
        return of_choices + of_tiles

    def _ratios(self, cells: Named) -> Tensor:
        """Of each move's probability now to that when it was made. A likely one counts as 1."""
        rows, ratios = flat(cells), torch.ones_like(cells["old"]).flatten()
        size = max(int(_DOUBTFUL_SHARE * len(ratios)), self._count)
        for some in rows["old"].topk(size, largest=False).indices.tensor_split(self._count):
            batch = {name: rows[name][some] for name in _FOR_THE_POLICY if name in rows}
            legal = legal_masks(action_fields(batch["actions"]))
            _, policy = self._policy(self.model, batch, legal)
            now = self._log_probs(policy.of(batch["move"]), batch["move"])
            ratios[some] = (now - batch["old"]).exp()
        return ratios.view_as(cells["old"])

    def become_teacher(self) -> None:
        self.teacher.network.load_state_dict(self.average.network.state_dict())
        if self.critic:
            self.parts["teacher_critic"].load_state_dict(self.critic.state_dict())
