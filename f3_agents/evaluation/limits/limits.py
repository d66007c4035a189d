"""`limits`: the ranges of an env's parameters in which a run's policy holds, alone and together."""

import math
import numbers
import os
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from f3_agents.agents.loading import AgentSource
from f3_agents.evaluation.failing import asked_rule, chosen_rule
from f3_agents.evaluation.limits.search import PROBE
from f3_agents.evaluation.limits.trials import Parameter, Trials, Values, nested
from f3_agents.evaluation.limits.worst import drawn_gifs, replay_of, worst_episodes
from f3_agents.evaluation.options import check_env_args
from f3_agents.evaluation.player import look_at_env
from f3_agents.evaluation.reopening import reopened
from f3_agents.evaluation.shifts import require_same_spaces
from f3_agents.results.runs import read_runs
from f3_agents.storage.episodes import Episodes
from f3_agents.storage.files import json_bytes
from f3_agents.storage.folder import RESULT_FILE
from f3_agents.storage.limits import GIFS, LIMITS_FILE, LIMITS_FOLDER, LIMITS_FORMAT, Limit, Limits, Point
from f3_agents.storage.outputs import require_ours, write_outputs
from f3_agents.storage.tests import STICKY, Test
from f3_envs import progress
from f3_envs.arguments import whole_number
from f3_envs.errors import F3Error
from f3_envs.game import leaves
from f3_envs.outside.parameters import usual_value
from f3_envs.registry import GameSource

MAX_PARAMETERS = 8
USUAL_EPISODES = 10  # that show whether a parameter does anything, and what a failure is
COMBINATIONS, WORST_EPISODES = 30, 40
MAP_POINTS, MAP_EPISODES = 60, 3
_OURS: Values = {STICKY: 0.0, "observation_noise": 0.0, "action_delay": 0}


def _nominal(trials: Trials, name: str, usual: Episodes) -> float:
    """A guess, which counts only if the env plays with it as it does without."""
    player = trials.player
    guess = dict(leaves(_OURS | player.env_args)).get(tuple(name.split(".")))
    if guess is None:
        guess = look_at_env(player.game, player.env_args, lambda env: usual_value(env, name))
    if isinstance(guess, numbers.Real) and not isinstance(guess, bool):
        guess = int(guess) if isinstance(guess, numbers.Integral) else float(guess)
        if trials.change_nothing(usual.take(slice(2)), {name: guess}):
            return guess
    raise F3Error(
        f"{player.game.name} does not show the nominal (unchanged) value of {name}. Give that value between the "
        f"two ends, as in --vary {name}=LOW..NOMINAL..HIGH."
    )


def _parameter(trials: Trials, name: str, given: Sequence[float], usual: Episodes) -> Parameter:
    player = trials.player
    is_numbers = isinstance(given, Sequence) and all(isinstance(value, int | float) for value in given)
    if not (is_numbers and all(map(math.isfinite, given)) and len(given) in (2, 3) and given[0] < given[-1]):
        raise F3Error(
            f"Give the range of {name} as LOW..HIGH or as LOW..NOMINAL..HIGH, with the lower end first."
        )
    if name in (*player.game.interface, "campaign", "threads"):
        raise F3Error(f"{name} is not a parameter of the task, so --vary cannot change it.")
    ends = [{name: given[0]}, {name: given[-1]}]
    for values in ends:
        changes = check_env_args(nested(values, player.env_args))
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
    return Parameter(name, given[0], nominal, given[-1], all(isinstance(v, int) for v in (*given, nominal)))


def _limit(trials: Trials, parameter: Parameter, max_failures: float, holds: bool) -> Limit:
    name, ends = parameter.name, (parameter.low, parameter.high)
    search = trials.search(parameter, max_failures)
    low, high = [search.edge(parameter.nominal, end) if holds else None for end in progress.in_turn(ends)]
    values = sorted({point.values[name] for point in trials.played if name in point.values})
    points = [trials.total({name: value}) for value in values]
    return Limit(name=name, nominal=parameter.nominal, low=low, high=high, searched=ends, points=points)


def _sampled(trials: Trials, parameters: Sequence[Parameter], count: int, episodes: int) -> list[Point]:
    return [
        trials.point({own.name: own.drawn(trials.rng) for own in parameters}, episodes)
        for _ in progress.in_turn(range(count))
    ]


def _combined(
    trials: Trials, parameters: Sequence[Parameter], found: Sequence[Limit], episodes: int
) -> tuple[list[Point], Point, list[Point]]:
    """Settings within all the limits, the worst of those, and the map."""
    pairs = zip(parameters, found, strict=True)
    within = [own._replace(low=limit.low or 0, high=limit.high or 0) for own, limit in pairs]
    plans = [(within, COMBINATIONS, episodes), (parameters[:2], MAP_POINTS, MAP_EPISODES)]
    together, mapped = [_sampled(trials, *plan) for plan in progress.in_turn(plans)]
    worst = max(together, key=lambda point: (point.rate, -point.mean_return))
    # The worst of many samples was partly unlucky, so it is measured again.
    return together, trials.point(worst.values, WORST_EPISODES), mapped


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
    require_ours(saved.folder / LIMITS_FOLDER, [LIMITS_FILE, *GIFS])
    player = reopened(saved, agent, env, verify=True)
    splits = ("validation", "train") if saved.scores and not saved.tested else ("test", "validation", "train")
    split = next(split for split in splits if player.game.world_count(split) != 0)
    trials = Trials(player, split, np.random.default_rng(whole_number("--seed", seed, 0)))
    _, usual = trials.episodes({}, USUAL_EPISODES, record=True)
    parameters = [_parameter(trials, name, given, usual) for name, given in vary.items()]
    if not (rule := rule or (saved.scores and saved.scores.failure) or chosen_rule(player, usual)):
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

    failures = [failed for _, failed in zip(GIFS, worst_episodes(trials, parameters, worst), strict=False)]
    gifs, not_drawn = drawn_gifs(player, env or saved.result.env, failures)
    named = [os.fspath(run)]
    for flag, source in (("--env", env), ("--agent", agent)):
        named += [flag, source if isinstance(source, str) else "FILE.py:NAME"] * bool(source)
    result = Limits(
        format=LIMITS_FORMAT,
        agent=saved.label,
        env=saved.result.env,
        weights_sha256=saved.result.weights_sha256,
        return_name=player.game.return_name,
        failure=rule,
        max_failures=max_failures,
        nominal=trials.total({}),
        limits=found,
        together=together,
        worst=worst,
        map=mapped,
        replays=[
            replay_of(failed, trials.nominal, named, name if gifs else None)
            for name, failed in zip(GIFS, failures, strict=False)
        ],
        not_drawn=not_drawn,
        episodes=sum(point.episodes for point in trials.played),
    )
    write_outputs(saved.folder / LIMITS_FOLDER, gifs | {LIMITS_FILE: json_bytes(result.to_dict())})
    return result
