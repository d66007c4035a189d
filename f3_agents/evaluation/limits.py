"""`limits`: the ranges of an env's parameters in which a run's policy holds, alone and together."""

import collections
import contextlib
import math
import numbers
import os
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from PIL import Image

from f3_agents.agents.loading import AgentSource
from f3_agents.evaluation.behaviour import go_alike
from f3_agents.evaluation.failing import asked_rule, chosen_rule, time_limit
from f3_agents.evaluation.options import check_env_args
from f3_agents.evaluation.player import Player, Playing
from f3_agents.evaluation.reopening import reopened
from f3_agents.evaluation.search import PROBE, Search
from f3_agents.evaluation.shifts import require_same_spaces
from f3_agents.results.runs import SavedRun, read_runs
from f3_agents.storage.episodes import Episode, Episodes
from f3_agents.storage.folder import RESULT_FILE
from f3_agents.storage.limits import (
    GIFS,
    LIMITS_FORMAT,
    Limit,
    Limits,
    Point,
    Replay,
    require_room,
    save_limits,
)
from f3_agents.storage.scores import FailureRule
from f3_agents.storage.tests import STICKY, Test
from f3_envs import pictures, progress
from f3_envs.arguments import whole_number
from f3_envs.errors import F3Error, blame
from f3_envs.outside.gym_game import GymGame
from f3_envs.outside.making import PICTURES, Env
from f3_envs.outside.parameters import leaves, usual_value
from f3_envs.processes import Worker
from f3_envs.registry import GameSource, load_game
from f3_envs.runtime.slots import Slots
from f3_envs.worlds.generation import SEEDS_A_SPLIT
from f3_envs.worlds.names import Span
from f3_envs.worlds.sets import WorldSet

Values: TypeAlias = dict[str, float]  # of parameters, by names such as `attr.length`

MAX_PARAMETERS = 8
USUAL_EPISODES = 10  # that show whether a parameter does anything, and what a failure is
COMBINATIONS, WORST_EPISODES = 30, 40
MAP_POINTS, MAP_EPISODES = 60, 3
FRAMES, FRAME_RATE, FRAME_SIZE = 60, 15, 320  # a GIF shows the end of an episode
DRAWING_SECONDS = 300
OFTEN = 0.3  # a failure rate
_OURS: Values = {STICKY: 0.0, "observation_noise": 0.0, "action_delay": 0}
_STREAM = "evaluation"  # as in `f3 eval`, which can then play an episode again


class Parameter(NamedTuple):
    name: str
    low: float
    nominal: float
    high: float

    @property
    def whole(self) -> bool:
        return all(isinstance(value, int) for value in self[1:])

    def drawn(self, rng: np.random.Generator) -> float:
        if self.whole or self.low == self.high:
            return self.low + int(rng.integers(int(self.high - self.low) + 1))
        digits = 2 - math.floor(math.log10(self.high - self.low))
        return min(max(round(rng.uniform(self.low, self.high), digits), self.low), self.high)


class Failed(NamedTuple):
    """An episode, with what it takes to play it again."""

    values: Values
    test: Test
    episode: Episode


def _nested(values: Mapping[str, Any], base: Mapping[str, Any]) -> dict[str, Any]:
    """As env options, over those of `base`."""
    found = dict(base)
    for name, value in values.items():
        first, _, rest = name.partition(".")
        found[first] = _nested({rest: value}, found.get(first) or {}) if rest else value
    return found


@dataclass
class _Trials:
    """Plays the policy at settings of the parameters, each time on worlds and seeds that are drawn anew."""

    player: Player
    split: str
    rng: np.random.Generator
    nominal: Values = field(default_factory=dict)
    rule: FailureRule = field(default_factory=lambda: FailureRule(kind="incomplete"))
    played: list[Point] = field(default_factory=list)
    failed: list[Failed] = field(default_factory=list)

    def options(self, values: Values) -> dict[str, Any]:
        return _nested(self.nominal | values, self.player.env_args)

    def episodes(self, values: Values, count: int, record: bool = False) -> tuple[Test, Episodes]:
        game, tiers = self.player.game, list(self.player.trained_sample(1).by_tier())
        tiers = [tier for tier in tiers if tier in game.tiers] or [game.usual_tier]
        drawn = self.rng.integers(game.world_count(self.split) or SEEDS_A_SPLIT, size=count).tolist()
        times = collections.Counter(str(Span(str(self.rng.choice(tiers)), self.split, k, k)) for k in drawn)
        seed = int(self.rng.integers(2**31))
        test = Test(
            name=_STREAM, stream=_STREAM, seed=seed, worlds=list(times), env_args=self.options(values)
        )
        playing = Playing(self.player, test, record)
        places = [
            (k, repeat) for k, world in enumerate(playing.worlds) for repeat in range(times[world.name])
        ]
        with progress.heard_by(progress.NOBODY):
            return test, Episodes.of(playing.play(places))

    def point(self, values: Values, count: int) -> Point:
        test, played = self.episodes(values, count)
        failed = self.rule.failed(played, time_limit(self.player, test.env_args))
        self.failed += [Failed(values, test, episode) for episode in played.take(failed)]
        mean = float(played["return"].mean())
        self.played.append(Point(values=values, episodes=count, failures=int(failed.sum()), mean_return=mean))
        return self.played[-1]

    def search(self, parameter: Parameter, max_failures: float) -> Search:
        def failures(value: float, count: int) -> int:
            return self.point({} if value == parameter.nominal else {parameter.name: value}, count).failures

        return Search(failures, max_failures, parameter.whole)

    def total(self, values: Values) -> Point:
        """Of all that has been played at a setting."""
        own = [point for point in self.played if point.values == values]
        count = sum(point.episodes for point in own)
        mean = sum(point.mean_return * point.episodes for point in own) / count
        return Point(values=values, episodes=count, failures=sum(p.failures for p in own), mean_return=mean)

    def change_nothing(self, usual: Episodes, *settings: Values) -> bool:
        """Whether the actions of episodes that were played without any setting go the same way at each of these."""
        game, worlds = self.player.game, WorldSet(self.player.game, ())
        own = self.player.env_args
        return all([go_alike(worlds, usual, game, own, _nested(values, own)) for values in settings])


def _look_at_env(player: Player, look: Callable[[Env], Any]) -> Any:
    """None for one of our own games."""
    if not isinstance(player.game, GymGame):
        return None
    with contextlib.closing(player.game.engine(**player.env_args).maker()) as env:
        return look(env)


def _nominal(trials: _Trials, name: str, usual: Episodes) -> float:
    """A guess, which counts only if the env plays with it as it does without."""
    player = trials.player
    guess = dict(leaves(_OURS | player.env_args)).get(tuple(name.split(".")))
    if guess is None:
        guess = _look_at_env(player, lambda env: usual_value(env, name))
    if isinstance(guess, numbers.Real) and not isinstance(guess, bool):
        guess = int(guess) if isinstance(guess, numbers.Integral) else float(guess)
        if trials.change_nothing(usual.take(slice(2)), {name: guess}):
            return guess
    raise F3Error(
        f"{player.game.name} does not show which number {name} usually is. Give that nominal value between the "
        f"two ends, as in --vary {name}=LOW..NOMINAL..HIGH."
    )


def _parameter(trials: _Trials, name: str, given: Sequence[float], usual: Episodes) -> Parameter:
    player = trials.player
    is_numbers = isinstance(given, Sequence) and all(
        isinstance(v, int | float) and math.isfinite(v) for v in given
    )
    if not (is_numbers and len(given) in (2, 3) and given[0] < given[-1]):
        raise F3Error(
            f"Give the range of {name} as LOW..HIGH or as LOW..NOMINAL..HIGH, with the lower end first."
        )
    if name in (*player.game.interface, "campaign", "threads"):
        raise F3Error(f"{name} is no parameter of the task, so it has no limits.")
    ends = [{name: given[0]}, {name: given[-1]}]
    for values in ends:
        changes = check_env_args(_nested(values, player.env_args))
        require_same_spaces(player.game, Test(name=name, env_args=changes), player.env_args)
    nominal = given[1] if len(given) == 3 else _nominal(trials, name, usual)
    if not given[0] <= nominal <= given[-1]:
        raise F3Error(
            f"The range of {name} must include its nominal value, {nominal:g}, where the search begins."
        )
    if trials.change_nothing(usual, *ends):
        raise F3Error(
            f"{name} changed none of {len(usual)} episodes, at {given[0]:g} or at {given[-1]:g}, so the env may be "
            "ignoring it or setting it again in reset(). Vary what the env reads, or widen the range."
        )
    return Parameter(name, given[0], nominal, given[-1])


def _limit(trials: _Trials, parameter: Parameter, max_failures: float, holds: bool) -> Limit:
    name, search, ends = (
        parameter.name,
        trials.search(parameter, max_failures),
        (parameter.low, parameter.high),
    )
    low, high = [search.edge(parameter.nominal, end) if holds else None for end in progress.in_turn(ends)]
    values = sorted({point.values[name] for point in trials.played if name in point.values})
    points = [trials.total({name: value}) for value in values]
    return Limit(name=name, nominal=parameter.nominal, low=low, high=high, searched=ends, points=points)


def _sampled(trials: _Trials, parameters: Sequence[Parameter], count: int, episodes: int) -> list[Point]:
    return [
        trials.point({own.name: own.drawn(trials.rng) for own in parameters}, episodes)
        for _ in progress.in_turn(range(count))
    ]


def _combined(
    trials: _Trials, parameters: Sequence[Parameter], found: Sequence[Limit], episodes: int
) -> tuple[list[Point], Point, list[Point]]:
    """Settings within all the limits, the worst of those, and the map."""
    within = [Parameter(own.name, own.low or 0, own.nominal, own.high or 0) for own in found]
    within = [
        own if asked.whole else own._replace(low=float(own.low))
        for own, asked in zip(within, parameters, strict=True)
    ]
    plans = [(within, COMBINATIONS, episodes), (parameters[:2], MAP_POINTS, MAP_EPISODES)]
    together, mapped = [_sampled(trials, *plan) for plan in progress.in_turn(plans)]
    worst = max(together, key=lambda point: (point.rate, -point.mean_return))
    return (
        together,
        trials.point(worst.values, WORST_EPISODES),
        mapped,
    )  # again, since the worst was partly unlucky


def _gif(env: GameSource, options: dict[str, Any], episode: Episode) -> bytes:
    game = load_game(env)
    actions, every = episode.actions or (), math.ceil(game.render_fps / FRAME_RATE)
    drawn, frames = range(len(actions), 0, -every)[:FRAMES], []
    with contextlib.closing(Slots(WorldSet(game.under(options), episode.world), 1, **options)) as slots:
        slots.seed(0, episode.seed)
        slots.start(slots.all, [slots.lookup(0)])
        for step, action in enumerate(actions, 1):
            slots.step(slots.all, slots.checked_actions([action], slots.all))
            if step in drawn:
                frames.append(
                    pictures.enlarged(slots.engine.render(slots.levels[0], slots.states[0]), FRAME_SIZE)
                )
                frames[-1].thumbnail((FRAME_SIZE, FRAME_SIZE), Image.Resampling.BOX)
    return pictures.gif(frames, game.render_fps / every)


def _drawn(player: Player, source: GameSource, worst: Sequence[Failed]) -> tuple[dict[str, bytes], str]:
    """The GIFs, or why there are none. Another process draws, since OpenGL without a screen can end its process."""
    if not worst:
        return {}, ""
    if _look_at_env(player, lambda env: PICTURES not in env.metadata.get("render_modes", ())):
        return {}, f"{player.game.name} has no render mode {PICTURES!r}."
    gifs = {}
    try:
        with blame("Drawing"), contextlib.closing(Worker(Path(os.devnull))) as worker:
            for name, (_, test, episode) in zip(GIFS, worst, strict=False):
                worker.submit(_gif, source, test.env_args, episode)
                if not worker.wait(DRAWING_SECONDS):
                    raise F3Error(f"Drawing one episode took more than {DRAWING_SECONDS} seconds.")
                gifs[name] = worker.result()
    except F3Error as error:
        fix = " Without a screen, MuJoCo needs MUJOCO_GL=egl or MUJOCO_GL=osmesa."
        return {}, str(error) + fix * ("mujoco" in sys.modules)
    return gifs, ""


def _worst(trials: _Trials, parameters: Sequence[Parameter], first: Point | None) -> Iterator[Failed]:
    """The worst episode of the `first` setting, and then of the nearest that often failed in each other direction.

    Each is played again alone, as its command will play it, since a network rounds otherwise in a batch.
    """
    spans, kinds = {own.name: own.high - own.low for own in parameters}, collections.defaultdict(list)

    def place(failed: Failed) -> tuple[bool, bool, float, float]:
        distance = max((abs(v - trials.nominal[k]) / spans[k] for k, v in failed.values.items()), default=0)
        is_first, is_rare = first and first.values == failed.values, trials.total(failed.values).rate < OFTEN
        return not is_first, is_rare, distance, failed.episode.total_reward

    for failed in sorted(trials.failed, key=place):
        sides = tuple((name, value > trials.nominal[name]) for name, value in failed.values.items())
        kinds["together" if len(sides) > 1 else sides or failed.episode.seed].append(failed)
    for own in kinds.values():
        for values, test, episode in own[:5]:
            again = trials.player.play(test.replace(worlds=[episode.world]), record=True)
            if trials.rule.failed(again, time_limit(trials.player, test.env_args)).all():
                yield Failed(values, test, next(iter(again)))
                break


def _replay(failed: Failed, nominal: Values, run: Sequence[str], gif: str | None) -> Replay:
    """`f3 watch` needs an env that draws, and `f3 eval` only prints the outcome."""
    values, test, episode = failed
    command = ["watch" if gif else "eval", *run, "--worlds", episode.world]
    command += ["--seed", str(episode.seed)] if gif else ["--seed", str(test.seed), "--episodes", "1"]
    for name, value in (nominal | values).items():
        command += ["--sticky", str(value)] if name == STICKY else ["--env-arg", f"{name}={value}"]
    return Replay(
        values=values, steps=episode.steps, total_reward=episode.total_reward, command=command, gif=gif
    )


def _trials(run: SavedRun, agent: AgentSource | None, env: GameSource | None, seed: int) -> _Trials:
    player = reopened(run, agent, env, verify=True).player
    splits = ("validation", "train") if run.scores and not run.tested else ("test", "validation", "train")
    split = next(split for split in splits if player.game.world_count(split) != 0)
    return _Trials(player, split, np.random.default_rng(whole_number("--seed", seed, 0)))


def limits(
    run: str | os.PathLike[str],
    vary: Mapping[str, Sequence[float]],
    *,
    env: GameSource | None = None,
    agent: AgentSource | None = None,
    fail_below: float | None = None,
    max_failures: float = 0.1,
    seed: int = 0,
) -> Limits:
    """Search for the range of each parameter in which at most `max_failures` of the episodes fail, and save it.

    `vary` has each parameter's (low, high), or (low, nominal, high). An episode fails if its return is under
    `fail_below`, and without that by the rule of the run's scores. `agent` and `env` are as in `evaluate`.
    """
    if not 0 < len(vary) <= MAX_PARAMETERS:
        raise F3Error(f"Name 1 to {MAX_PARAMETERS} parameters, as in --vary mass=0.5..2.")
    if not 0.001 <= max_failures <= 0.5:
        raise F3Error(f"--max-failures is a share of episodes from 0.001 to 0.5, not {max_failures!r}.")
    if not (file := Path(run) / RESULT_FILE).is_file():
        raise F3Error(
            f"{run} is not the folder of one finished run. Name the --out of `f3 train` or `f3 import`."
        )
    saved, rule = next(read_runs(file)), asked_rule(fail_below)
    require_room(saved.folder)
    trials = _trials(saved, agent, env, seed)
    _, usual = trials.episodes({}, USUAL_EPISODES, record=True)
    parameters = [_parameter(trials, name, given, usual) for name, given in vary.items()]
    if not (rule := rule or (saved.scores and saved.scores.failure) or chosen_rule(trials.player, usual)):
        raise F3Error(
            "This policy does no better than random play, so say what a failure is with --fail-below."
        )
    trials.nominal, trials.rule = {own.name: own.nominal for own in parameters}, rule

    search = trials.search(parameters[0], max_failures)
    holds = search.holds(parameters[0].nominal)
    found, together, mapped, worst = list[Limit](), list[Point](), list[Point](), None
    for parameter in progress.in_turn([*parameters, None] if holds and len(parameters) > 1 else parameters):
        if parameter:
            found.append(_limit(trials, parameter, max_failures, holds))
        else:
            together, worst, mapped = _combined(trials, parameters, found, search.episodes(PROBE))

    failures = [failed for _, failed in zip(GIFS, _worst(trials, parameters, worst), strict=False)]
    gifs, not_drawn = _drawn(trials.player, env or saved.result.env, failures)
    named = [os.fspath(run)]
    for flag, source in (("--env", env), ("--agent", agent)):
        named += [flag, source if isinstance(source, str) else "FILE.py:NAME"] * bool(source)
    result = Limits(
        format=LIMITS_FORMAT,
        agent=saved.label,
        env=saved.result.env,
        weights_sha256=saved.result.weights_sha256,
        failure=rule,
        max_failures=max_failures,
        nominal=trials.total({}),
        limits=found,
        together=together,
        worst=worst,
        map=mapped,
        replays=[
            _replay(failed, trials.nominal, named, name if gifs else None)
            for name, failed in zip(GIFS, failures, strict=False)
        ],
        not_drawn=not_drawn,
        episodes=sum(point.episodes for point in trials.played),
    )
    save_limits(saved.folder, result, gifs)
    return result
