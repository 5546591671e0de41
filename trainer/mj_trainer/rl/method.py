"""Self-play, as a method of the run driver: play, learn, and end each iteration with trials."""

import math
import time
from collections import Counter
from dataclasses import asdict
from functools import partial
from statistics import fmean
from typing import Any

import torch

from mj_agent import Model
from mj_agent.model.checkpoint import Snapshot
from mj_common import cli
from mj_common.curves import HIGH, LOW
from mj_datasets.shards.manifest import MANIFEST
from mj_engine.drivers.warm_up import SIMULATING, expect_compilation
from mj_engine.rules.ruleset import usual_rules
from mj_etl.formats import load_rules
from mj_trainer.evaluation.overlap import record_of
from mj_trainer.rl.actor import Role
from mj_trainer.rl.actor_group import ActorGroup
from mj_trainer.rl.cloning import Cloning
from mj_trainer.rl.controls import HEADS, EntropyControl, ReturnScale, entropy_target
from mj_trainer.rl.experience import Rollout
from mj_trainer.rl.league import League, games_to_tell, in_a_sentence
from mj_trainer.rl.learner import Learner
from mj_trainer.rl.settings import RlSettings
from mj_trainer.rl.start import first_model
from mj_trainer.run.folder import State
from mj_trainer.run.method import Halted, Run

BEST_FILE = "best.safetensors"
_USUAL_MINUTES = 20
_BEFORE_LAST_TRIALS = 0.9  # of --minutes
_TRIAL_SHARE, _LAST_TRIAL_SHARE = 1 / 25, 1 / 5  # of an iteration's games, and of the run's
_DIVISORS = {
    **{"training_loss": "rows", "policy_change": "rows", "critic_loss": "criticised"},
    **{"variance_share": "variance", "rates_of_play": "rounds"},
}


class SelfPlay(Run):
    settings: RlSettings
    settings_type = RlSettings
    title, unit = "Self-play", "decisions"
    less_memory = "Halve --batch-size."
    first_model = staticmethod(first_model)

    def find_dataset(self, settings: RlSettings) -> str | None:
        usual = str(self.data.shards) if (self.data.shards / MANIFEST).exists() else None
        return (settings.shards or usual) if settings.cloning_weight else None

    def prepare(self, model: Model) -> None:
        settings, world = self.settings, self.world
        model.history[-1]["method"] = settings.target
        self._rules = load_rules(settings.rules) if settings.rules else usual_rules(model.players)
        self._minutes = 0 if settings.steps else settings.minutes or _USUAL_MINUTES
        self.last_step = settings.steps or math.inf
        self.last_second = 60 * self._minutes * _BEFORE_LAST_TRIALS or math.inf
        self.learner = Learner(model, settings, world, self._rules, self.compiles)
        self.model, self.parts = self.learner.average, self.learner.parts
        if self.dataset:
            self.learner.cloning = Cloning(model, self.dataset, settings, world)
            self.held.callback(self.learner.cloning.batches.close)
            self.record.update(record_of(self.dataset))
        self.league = League([Snapshot.of(model, 0)])
        self.entropy = EntropyControl(dict.fromkeys(HEADS, settings.entropy_bonus))
        self.scale, self.games = ReturnScale(), 0

    def resume(self, state: State) -> None:
        super().resume(state)
        start_again, saved = partial(first_model, self.settings, None), state.method["schedules"]
        load = partial(League.load, self.folder.path, state.method["league"], start_again)
        self.league = self.world.on_first(load)
        self.entropy, self.scale = EntropyControl(**saved["entropy"]), ReturnScale(**saved["scale"])
        self.games, self.learner.updates = saved["games"], state.method["updates"]
        if cloning := self.learner.cloning:
            cloning.stream.load_state_dict(state.stream)
            cloning.position = cloning.stream.state_dict()

    def begin(self) -> None:
        what = f"{self.settings.target} from {self.settings.init}"
        what += ", with moves from the shards" if self.dataset else ""
        self.announce(what, self._minutes, self.learner.bf16)
        if self.world.is_first:
            expect_compilation(*SIMULATING)
        self._actors = ActorGroup(self, self._rules)

    def step(self) -> int:
        """Learn from one rollout."""
        self._end_iteration_if_due()
        settings, start, share = self.settings, time.monotonic(), self.share_done()
        windows = self._gather(Snapshot.of(self.learner.model, self.progress.steps))
        waited = time.monotonic() - start
        is_warming = self.learner.critic and share < settings.critic_warmup
        rate = 0 if is_warming else (settings.learning_rate or 0) * max(1 - share, 0)
        if rate and not self.learner.updates:
            self.learner.become_teacher()  # the same policy, and now a critic worth following
        scale = self.scale.factor() if settings.scale_returns == "on" else 1
        bonuses = torch.tensor([float(self.entropy.bonuses[head]) for head in HEADS])
        sums = self.learner.learn(windows, rate, scale, bonuses.to(self.world.device))
        rollouts = [window[0] for window in windows]
        timings = {
            "count/waited": waited,
            "count/acting": sum(rollout.seconds for rollout in rollouts),
            "count/tables": sum(rollout.waited for rollout in rollouts),
            "count/lag": self.progress.steps - fmean(each.version for each in rollouts),
        }
        # The weights go to the actors next, so the device is waited for here in any case.
        self._conclude_step(self.world.summed(sums | timings), rate, time.monotonic() - start)
        return int(sums["count/decisions"])

    def _gather(self, newest: Snapshot) -> list[list[Rollout]]:
        def weights() -> dict[Role, Snapshot]:
            rival = self.league.pool[self._actors.random.integers(len(self.league.pool))]
            return {Role.LEARNER: newest, Role.TEACHER: self.league.teacher, Role.RIVAL: rival}

        windows, halt = [], None
        try:
            windows = self._actors.gather(weights)
        except FloatingPointError as error:
            raise self.diverged("The policy is") from error
        except Halted as error:
            halt = error
        if halts := list(filter(None, self.world.gather(halt))):
            raise halts[0]
        return windows

    def _conclude_step(self, totals: Counter[str], rate: float, seconds: float) -> None:
        count = Counter({k[6:]: value for k, value in totals.items() if k.startswith("count/")})
        values, settings, ranks = {}, self.settings, self.world.size
        for name, total in totals.items():
            if (panel := name.partition("/")[0]) in _DIVISORS:
                curve = name.replace("critic_loss", "training_loss")
                values[curve] = total / max(count[_DIVISORS[panel]], 1e-9)
        if not all(map(math.isfinite, values.values())):
            raise self.diverged("The loss is")
        for head in filter(count.get, HEADS):
            values[f"entropy/{head}"] = entropy = totals[f"entropy/{head}"] / count[head]
            if settings.adapt_entropy == "on":
                shape = settings.iterations, settings.entropy_fall, settings.entropy_reset
                share = entropy_target(self.share_done(), *shape)
                values[f"entropy_target/{head}"] = self.entropy.steer(head, entropy, share)
            values[f"entropy_bonus/{head}"] = self.entropy.bonuses[head]
        values["learning_rate/rate"] = rate
        values["speed/decisions_per_second"] = count["decisions"] / seconds
        values["policy_lag/steps"] = lag = count["lag"] / ranks
        values["time_share/waiting_for_actors"] = count["waited"] / seconds / ranks
        values["time_share/actors_waiting_for_tables"] = count["tables"] / count["acting"]
        self.scale.observe(count["extreme"] / ranks)
        self.games += int(count["games"])
        self.log(values, step := self.progress.steps + 1)
        self.note = f"step {step:,}, lag {lag:.1f}"
        for trial in self.league.against_start[-1:]:
            self.note += f", rank {trial.mean_rank:.2f} against the start"
        self.phase = "" if rate else ", critic warming"
        self.note += self.phase

    def _end_iteration_if_due(self) -> None:
        league, steps, share = self.league, self.progress.steps, self.share_done()
        iterations = self.settings.iterations
        if steps <= league.pool[-1].version or share < min(len(league.pool) / iterations, 1):
            return
        if not all(weight.isfinite().all() for weight in self.model.network.parameters()):
            raise self.diverged("The weights are")
        done = max(min(share, 1) * iterations, 1)
        games = self.settings.trial_games or max(round(_TRIAL_SHARE * self.games / done), 8)
        self.record.update(vars(self.progress), games=self.games)
        newcomer = Snapshot.of(self.model, steps)
        verdicts = league.try_out(newcomer, self._actors.trial, games)
        league.admit(newcomer, verdicts, self.settings.teacher_moves)
        self.record["trials"], values = {}, dict[str, float]()
        for name, verdict in verdicts.items():
            self.tell(f"Step {steps:,}: mean rank against the {name} {verdict}.")
            self.record["trials"][name] = asdict(verdict)
            ends = {"": verdict.mean_rank, LOW: verdict.low, HIGH: verdict.high}
            values |= {f"mean_rank/{name}{end}": value for end, value in ends.items()}
        self.log(values)
        if league.teacher is newcomer:
            self.tell(f"Step {steps:,} is the new teacher.")
            self.learner.become_teacher()

    def finish(self) -> None:
        self._end_iteration_if_due()
        usual = max(round(_LAST_TRIAL_SHARE * self.games), 16)
        games = 2 * (self.settings.trial_games or 0) or usual
        self.record["best"] = self.league.name_best(self._actors.trial, games)
        self.progress.seconds += self.world.on_first(self.lap)

    def save(self) -> tuple[dict[str, Any], dict[str, Any]]:
        self.record["games"], cloning = self.games, self.learner.cloning
        self.record.setdefault("trials", {})
        if not self.progress.finished:
            self.record["best"] = None
        kept = {"entropy": asdict(self.entropy), "scale": asdict(self.scale), "games": self.games}
        rest = {"league": self.league.save(self.folder.path), "schedules": kept}
        return cloning.position if cloning else {}, rest | {"updates": self.learner.updates}

    def save_models(self) -> None:
        super().save_models()
        if best := self.record.get("best"):
            self.league.save_best(best, self.folder.path / BEST_FILE)

    def report(self) -> dict[str, Any]:
        folder, record, best = self.folder, self.record, self.record["best"]
        games = games_to_tell(best)
        is_latest = best["step"] == record["steps"]
        subject = "The model" if is_latest else f"The model of step {best['step']:,}"
        sentence = in_a_sentence(subject, best, self._rules.players)
        tried = folder.path if is_latest or not best["confirmed"] else folder.path / BEST_FILE
        rules = ["--rules", self.settings.rules] if self.settings.rules else []
        match = "mj-arena", tried, self.settings.init, "--games", games, "--seed", 1, *rules
        cli.say(
            f"Trained for {record['steps']:,} steps on {record['samples']:,} decisions from "
            f"{record['games']:,} games in {cli.duration(record['seconds'])}.\n"
            f"Model:  {folder.checkpoint}\nBest:   {folder.path / BEST_FILE}\n"
            f"Curves: {folder.path / 'curves.png'}\nNext:   {cli.command_line(*match)}\n"
            f"{sentence}"
        )
        figures = ("steps", "samples", "games", "seconds", "trials")
        return {
            **{name: record[name] for name in figures},
            "best": {"checkpoint": folder.path / BEST_FILE, **best},
            "verdict": sentence,
        }
