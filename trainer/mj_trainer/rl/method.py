"""Self-play, as a method of the run driver: play, learn, and end each iteration with trials."""

import math
import time
from collections import Counter
from dataclasses import asdict
from functools import partial
from statistics import fmean
from typing import Any

import torch
from torch import Tensor

from mj_agent.model.model import Model
from mj_agent.model.snapshot import Snapshot
from mj_common import cli
from mj_common.folder import DataFolder
from mj_datasets.shards.dataset import Dataset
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
from mj_trainer.rl.league import League
from mj_trainer.rl.learner import Learner
from mj_trainer.rl.settings import RlSettings
from mj_trainer.rl.start import first_model
from mj_trainer.rl.tournament import Tournament, in_a_sentence
from mj_trainer.run.feeding import Readout
from mj_trainer.run.folder import State, in_folders, within
from mj_trainer.run.method import Length, Method, Run
from mj_trainer.run.stopping import Halted
from mj_trainer.run.world import World

BEST_FILE = "best.safetensors"
_USUAL_MINUTES = 20
_BEFORE_LAST_TRIALS = 0.9  # of --minutes
_TRIAL_SHARE, _LAST_TRIAL_SHARE = 1 / 25, 1 / 5  # of an iteration's games, and of the run's
_DIVISORS = {
    **{"training_loss": "rows", "policy_change": "rows", "critic_loss": "criticised"},
    **{"variance_share": "variance", "rates_of_play": "rounds"},
}


class SelfPlay(Method):
    settings_type = RlSettings
    title, unit = "Self-play", "decisions"
    less_memory = "Halve --batch-size."

    @staticmethod
    def find_dataset(settings: RlSettings, data: DataFolder) -> str | None:
        usual = str(data.shards) if (data.shards / MANIFEST).exists() else None
        return (settings.cloning.shards or usual) if settings.cloning.cloning_weight else None

    @staticmethod
    def first_model(
        target: str, settings: RlSettings, dataset: Dataset | None, world: World
    ) -> Model:
        return first_model(settings, dataset)

    @staticmethod
    def sizes(settings: RlSettings, model: Model, on_gpu: bool) -> dict[str, Any]:
        return settings.update.filled_in(model.network.cpu_rows, on_gpu)

    def __init__(self, run: Run, settings: RlSettings, model: Model, state: State | None) -> None:
        super().__init__(run, settings, model, state)
        self.settings, world = settings, run.world
        model.history[-1]["method"] = run.target
        named = settings.start.rules
        self._rules = load_rules(named) if named else usual_rules(model.players)
        self._minutes = settings.run.minutes or _USUAL_MINUTES
        self.length = Length(seconds=60 * self._minutes * _BEFORE_LAST_TRIALS)
        if settings.run.steps:
            self.length = Length(steps=settings.run.steps)
        self.compiles = self.length.compiles(settings.hardware.compile, world.device)
        self.learner = Learner(run.target, model, settings, world, self._rules, self.compiles)
        self.model = self.learner.average
        if run.dataset:
            rows, seed = settings.cloning.cloning_rows, settings.run.seed
            self.learner.cloning = Cloning(run, model, rows, seed, state)
            self.record.update(record_of(run.dataset))
        self.league = League([Snapshot.of(model, 0)])
        self.entropy = EntropyControl(dict.fromkeys(HEADS, settings.entropy.entropy_bonus))
        self.scale, self.games = ReturnScale(), 0
        if state:
            self._resume(state)

    def _resume(self, state: State) -> None:
        def start_again() -> Model:
            (model := first_model(self.settings, None)).history.append({"method": self.run.target})
            return model

        load = partial(League.load, self.run.folder.path, state.method["league"], start_again)
        self.league, saved = self.run.world.on_first(load), state.method["schedules"]
        self.entropy, self.scale = EntropyControl(**saved["entropy"]), ReturnScale(**saved["scale"])
        self.games, self.learner.updates = saved["games"], state.method["updates"]
        for name, part in self.learner.parts.items():
            if tensors := within(state.tensors, name):  # version 3 had no judge
                part.load_state_dict(tensors)

    def begin(self) -> None:
        run, settings = self.run, self.settings
        length = self.length if settings.run.steps else cli.duration(60 * self._minutes)
        run.tell(
            f"{run.folder.path}: {run.target} from {settings.start.init}, {length} on {run.world} "
            f"in {'bf16' if self.learner.bf16 else 'fp32'}"
            f"{', with moves from the shards' if self.learner.cloning else ''}."
        )
        if run.world.is_first:
            expect_compilation(*SIMULATING)
        self._actors = ActorGroup(run, settings, self._rules, self.compiles)
        self.tournament = Tournament(self.league, self._actors, run, self._rules.players)

    def step(self) -> int:
        """Learn from one rollout."""
        settings, start, share = self.settings, time.monotonic(), self.share_done()
        windows = self._gather(Snapshot.of(self.learner.model, self.run.progress.steps))
        waited = time.monotonic() - start
        is_warming = self.learner.critic and share < settings.criticism.critic_warmup
        rate = 0 if is_warming else (settings.update.learning_rate or 0) * max(1 - share, 0)
        if rate and not self.learner.updates:
            self.learner.become_teacher()  # the same policy, and now a critic worth following
        scale = self.scale.factor() if settings.rewards.scale_returns == "on" else 1
        bonuses = torch.tensor([float(self.entropy.bonuses[head]) for head in HEADS])
        sums = self.learner.learn(windows, rate, scale, bonuses.to(self.run.world.device))
        # The weights go to the actors next, so the device is waited for here in any case.
        own, rollouts = Readout(sums).values(), [window[0] for window in windows]
        own |= {
            "count/waited": waited,
            "count/acting": sum(rollout.seconds for rollout in rollouts),
            "count/tables": sum(rollout.waited for rollout in rollouts),
            "count/lag": self.run.progress.steps - fmean(each.version for each in rollouts),
        }
        totals = Counter[str]()
        for each in self.run.world.gather(own):
            totals.update(each)
        self._conclude_step(totals, rate, time.monotonic() - start)
        return int(own["count/decisions"])

    def _gather(self, newest: Snapshot) -> list[list[Rollout]]:
        def weights() -> dict[Role, Snapshot]:
            rival = self.league.pool[self._actors.random.integers(len(self.league.pool))]
            return {Role.LEARNER: newest, Role.TEACHER: self.league.teacher, Role.RIVAL: rival}

        windows, halt = [], None
        try:
            windows = self._actors.gather(weights)
        except FloatingPointError as error:
            raise self.run.diverged("The policy is") from error
        except Halted as error:
            halt = error
        if halts := list(filter(None, self.run.world.gather(halt))):
            raise halts[0]
        return windows

    def _conclude_step(self, totals: Counter[str], rate: float, seconds: float) -> None:
        count = Counter({k[6:]: value for k, value in totals.items() if k.startswith("count/")})
        values, ranks = {}, self.run.world.size
        for name, total in totals.items():
            if (panel := name.partition("/")[0]) in _DIVISORS:
                curve = name.replace("critic_loss", "training_loss")
                values[curve] = total / max(count[_DIVISORS[panel]], 1e-9)
        if not all(map(math.isfinite, values.values())):
            raise self.run.diverged("The loss is")
        for head in filter(count.get, HEADS):
            values |= self._steer(head, totals[f"entropy/{head}"] / count[head])
        values["learning_rate/rate"] = rate
        values["speed/decisions_per_second"] = count["decisions"] / seconds
        values["policy_lag/steps"] = lag = count["lag"] / ranks
        values["time_share/waiting_for_actors"] = count["waited"] / seconds / ranks
        values["time_share/actors_waiting_for_tables"] = count["tables"] / count["acting"]
        self.scale.observe(count["extreme"] / ranks)
        self.games += int(count["games"])
        self.run.log(values, step := self.run.progress.steps + 1)
        self.note = f"step {step:,}, lag {lag:.1f}"
        for trial in self.league.against_start[-1:]:
            self.note += f", rank {trial.mean_rank:.2f} against the start"
        self.phase = "" if rate else ", critic warming"
        self.note += self.phase

    def _steer(self, head: str, entropy: float) -> dict[str, float]:
        settings, control = self.settings.entropy, self.entropy
        values = {f"entropy/{head}": entropy}
        if settings.adapt_entropy == "on":
            shape = self.settings.league.iterations, settings.entropy_fall, settings.entropy_reset
            share = entropy_target(self.share_done(), *shape)
            values[f"entropy_target/{head}"] = control.steer(head, entropy, share)
        return values | {f"entropy_bonus/{head}": control.bonuses[head]}

    def log(self, now: bool) -> None:
        """Each step writes its own."""

    def evaluate_if_due(self) -> None:
        pool, steps, league = self.league.pool, self.run.progress.steps, self.settings.league
        if steps > pool[-1].version and self.share_done() >= min(len(pool) / league.iterations, 1):
            if not all(weight.isfinite().all() for weight in self.model.network.parameters()):
                raise self.run.diverged("The weights are")
            done = max(min(self.share_done(), 1) * league.iterations, 1)
            games = league.trial_games or max(round(_TRIAL_SHARE * self.games / done), 8)
            self.record.update(vars(self.run.progress), games=self.games)
            newcomer = Snapshot.of(self.model, steps)
            self.record["trials"] = self.tournament.try_out(newcomer, games, league.teacher_moves)
            if self.league.teacher is newcomer:
                self.learner.become_teacher()

    def finish(self) -> None:
        self.evaluate_if_due()
        usual = max(round(_LAST_TRIAL_SHARE * self.games), 16)
        given = self.settings.league.trial_games
        self.record["best"] = self.tournament.name_best(2 * given if given else usual)
        (self.run.progress.seconds,) = self.run.world.total(self.run.read_clock())

    def tensors(self) -> dict[str, Tensor]:
        return in_folders({name: part.state_dict() for name, part in self.learner.parts.items()})

    def save(self) -> tuple[dict[str, Any], dict[str, Any]]:
        self.record["games"], cloning = self.games, self.learner.cloning
        self.record.setdefault("trials", {})
        if not self.run.progress.finished:
            self.record["best"] = None
        kept = {"entropy": asdict(self.entropy), "scale": asdict(self.scale), "games": self.games}
        rest = {"league": self.league.save(self.run.folder.path), "schedules": kept}
        return cloning.position if cloning else {}, rest | {"updates": self.learner.updates}

    def save_models(self) -> None:
        super().save_models()
        if best := self.record.get("best"):
            self.league.save_best(best, self.run.folder.path / BEST_FILE)

    def report(self) -> dict[str, Any]:
        folder, record, best = self.run.folder, self.record, self.record["best"]
        games = max(best.get("games_to_tell", 0), 4000)
        is_latest = best["step"] == record["steps"]
        subject = "The model" if is_latest else f"The model of step {best['step']:,}"
        sentence = in_a_sentence(subject, best, self._rules.players)
        tried = folder.path if is_latest or not best["confirmed"] else folder.path / BEST_FILE
        rules = ["--rules", self.settings.start.rules] if self.settings.start.rules else []
        match = "mj-arena", tried, self.settings.start.init, "--games", games, "--seed", 1, *rules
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
