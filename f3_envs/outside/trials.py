"""Short trials of a user's env, for what it does not declare, such as its main metric."""

import contextlib
import copy
import datetime
import itertools
import numbers
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import PurePath
from typing import Any, NamedTuple

import numpy as np

from f3_envs import randomness
from f3_envs.errors import F3Error, blame
from f3_envs.game import Metric
from f3_envs.outside.hosted import Hosted, Start, Transition
from f3_envs.outside.making import Maker

EPISODES, STEPS = 4, 25  # of the first trial; some envs take a tenth of a second a step
SAMPLE_STEPS = 5  # that are compared between two processes
TRIES, LONG = 4, 100  # lists of actions, and their length, before two starts are taken to play alike
MAX_STEPS = 5_000  # of the random play that chooses the main metric, in all
MAX_EPISODES = 500


def content(value: Any) -> bytes:
    """Equal for equal values, in any process."""
    if isinstance(value, Mapping):
        return content(sorted(value.items(), key=lambda item: str(item[0])))
    if isinstance(value, set | frozenset):
        return b"{%b}" % b",".join(sorted(map(content, value)))
    if isinstance(value, list | tuple):
        return b"[%b]" % b",".join(map(content, value))
    if isinstance(value, np.ndarray | np.generic | numbers.Number) and np.asarray(value).dtype != object:
        return repr(np.asarray(value).shape).encode() + np.asarray(value).tobytes()
    if value is None or isinstance(value, str | bytes | int | range | datetime.date | PurePath):
        return repr(value).encode()
    raise F3Error(
        f"A fingerprint is made of numbers, text, arrays, lists and dicts, not of a {type(value).__name__}."
    )


def random_play(env: Hosted, start: Start, rng: np.random.Generator, limit: int) -> Iterator[Transition]:
    """The reset, and then each step."""
    yield (step := env.reset(start))
    for _ in range(limit):
        if not step.ended:
            yield (step := env.step(env.random_action(rng)))


def _episode(env: Hosted, start: Start, steps: int = STEPS) -> list[tuple[Any, ...]]:
    transitions = random_play(env, start, np.random.default_rng(start.seed), steps)
    return [copy.deepcopy(step[:4]) for step in transitions]


def sample(maker: Maker, start: Start, resets: int = 0, steps: int = STEPS) -> bytes:
    """Random play in a new env, which has been reset so many times before and has played no step."""
    with blame(f"The env {maker.name}"), contextlib.closing(Hosted(maker)) as env:
        for _ in range(resets):
            env.reset(start)
        return content(_episode(env, start, steps))


def _refuse_contexts_in_turn(maker: Maker, start: Start) -> None:
    """Each scored episode has a new env, and would meet only the first. The very first reset may set things up."""
    second = sample(maker, start, resets=1)
    if second != sample(maker, start, resets=2) and second == sample(maker, start, resets=1):
        raise F3Error(
            f"{maker.name} plays differently after each reset with the same seed, as if it took its contexts or "
            "levels in turn. Scoring would meet only the first. Let the seed choose, or make each one a level: "
            'GymGame(make, name, levels={"train": [{"env_args": {...}}, ...], "test": [...]}).'
        )


def first_trial(maker: Maker, starts: Sequence[Start]) -> tuple[Maker, list[Any]]:
    """The maker, told how to keep this env's episodes apart, and the observations of a little random play."""
    with randomness.isolated(0):
        before = randomness.capture()
        with contextlib.closing(Hosted(maker)) as env:
            played = [_episode(env, start) for start in starts]
            # One repeat might fall on a cycle's first context.
            repeats = [_episode(env, starts[0]) for _ in range(2)]
        after = randomness.capture()
    if not maker.uses_global_generators and content(before) != content({key: after[key] for key in before}):
        return first_trial(replace(maker, uses_global_generators=True), starts)
    if changed := [again for again in repeats if content(again) != content(played[0])]:
        _refuse_contexts_in_turn(maker, starts[0])
        # If even the first observations differ, the env ignores its seed, and new envs would all be one level.
        if content(changed[0][0]) == content(played[0][0]):
            maker = replace(maker, remembers=sample(maker, starts[0]) == content(played[0]))
    return maker, [step[0] for step in itertools.chain(*played)]


def _reseeded_play(env: Hosted, start: Start, seed: int, steps: int) -> bytes:
    next(transitions := random_play(env, start, np.random.default_rng(seed), steps))
    env.reseed(seed)
    return b",".join(content(step[:4]) for step in transitions)


def play_alike(maker: Maker, *starts: Start) -> bool:
    """Whether the same actions and the same chance go the same way from these starts, after the reset."""
    with contextlib.closing(Hosted(maker)) as env:
        return all(
            len({_reseeded_play(env, start, seed, steps) for start in starts}) == 1
            for steps in (SAMPLE_STEPS, LONG)  # most differences show at once
            for seed in range(TRIES)
        )


class MainMetric(NamedTuple):
    metric: Metric
    why: str
    paid_for_wins: bool = False  # then return ranks policies as completion does, and more finely

    @property
    def reason(self) -> str:
        other = "return" if self.metric == "completion" else "completion"
        fix = f'To change it, use GymGame(..., headline="{other}").'
        return f"The main metric is {self.metric}, because {self.why}. {fix}"


def main_metric_from(env: Hosted, starts: Iterable[Start], time_limit: int, is_minigrid: bool) -> MainMetric:
    """It stops playing once it knows. Random play seldom wins in MiniGrid, whose rewards are known."""
    rng, wins, steps = np.random.default_rng(0), set(), 0
    for start in starts:
        transitions = list(random_play(env, start, rng, min(time_limit, MAX_STEPS)))
        if any(step.info.keys() & {"is_success", "success"} for step in transitions):
            return MainMetric("completion", "the env reports success")
        paid_on_the_way = any(step.reward and not step.terminated for step in transitions)
        if paid_on_the_way or (transitions[-1].reward < 0 and not is_minigrid):
            why = "the env pays rewards for more than a win, and does not report success"
            return MainMetric("return", why)
        if transitions[-1].reward > 0:
            wins.add((len(transitions), -transitions[-1].reward))
        if (steps := steps + len(transitions) - 1) >= MAX_STEPS or is_minigrid:
            break
    if not wins and not is_minigrid:
        return MainMetric("return", f"{steps:,} random actions earned nothing, so the env shows no goal")
    # A win may pay less for taking longer. Any other difference is a score.
    if any(a[0] == b[0] or a[1] > b[1] for a, b in itertools.pairwise(sorted(wins))):
        return MainMetric("return", "the env's last reward is a score, and not only a win")
    return MainMetric("completion", "the env pays a reward only for a win", paid_for_wins=True)
