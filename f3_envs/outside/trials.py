"""Short trials of a user's env, for what it does not declare, such as its main metric."""

import contextlib
import copy
import itertools
import numbers
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from f3_envs import randomness
from f3_envs.errors import F3Error, blame
from f3_envs.game import Metric
from f3_envs.outside.hosted import Hosted, Start, Turn
from f3_envs.outside.making import Maker

EPISODES, STEPS = 4, 25  # of the first trial; some envs take a tenth of a second a step
SAMPLE_STEPS = 5  # that are compared between two processes
TRIES, LONG = 4, 100  # lists of actions, and their length, before two starts are taken to play alike
MAX_STEPS = 5_000  # of the random play that chooses the main metric, in all
MAX_EPISODES = 500

_OVERRULE = {"completion": 'headline="return"', "return": 'headline="completion"'}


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
    if value is None or isinstance(value, str | bytes | int):
        return repr(value).encode()
    raise F3Error(
        f"A fingerprint is made of numbers, text, arrays, lists and dicts, not of a {type(value).__name__}."
    )


def random_play(env: Hosted, start: Start, rng: np.random.Generator, limit: int) -> Iterator[Turn]:
    """The reset, and then each step."""
    yield (turn := env.reset(start))
    for _ in range(limit):
        if not turn.ended:
            yield (turn := env.step(env.random_action(rng)))


def _episode(env: Hosted, start: Start) -> list[tuple[Any, ...]]:
    return [
        copy.deepcopy(turn[:4]) for turn in random_play(env, start, np.random.default_rng(start.seed), STEPS)
    ]


def first_trial(maker: Maker, starts: Sequence[Start]) -> tuple[Maker, list[Any]]:
    """The maker, told how to keep this env's episodes apart, and the observations of a little random play."""
    with randomness.isolated(0):
        before = randomness.capture()
        with contextlib.closing(Hosted(maker)) as env:
            played = [_episode(env, start) for start in starts]
            again = _episode(env, starts[0])
        after = randomness.capture()
    if not maker.uses_global_generators and content(before) != content({key: after[key] for key in before}):
        return first_trial(replace(maker, uses_global_generators=True), starts)
    # Where even the first sights differ, the env ignores its seed, and a new one each time would be one level.
    if content(again[0]) == content(played[0][0]) and content(again) != content(played[0]):
        with contextlib.closing(Hosted(maker)) as env:
            maker = replace(maker, remembers=content(_episode(env, starts[0])) == content(played[0]))
    return maker, [turn[0] for turn in itertools.chain(*played)]


def sample(maker: Maker, start: Start) -> bytes:
    """A few random steps in a new env, to compare with the same steps in another process."""
    with blame(f"The env {maker.name}"), contextlib.closing(Hosted(maker)) as env:
        turns = random_play(env, start, np.random.default_rng(0), SAMPLE_STEPS)
        return b"".join(content(turn[:4]) for turn in turns)


def play_alike(maker: Maker, *starts: Start) -> bool:
    """Whether the same actions and the same chance go the same way from these starts, their first sights aside."""
    with contextlib.ExitStack() as stack:
        envs = [stack.enter_context(contextlib.closing(Hosted(maker))) for _ in starts]
        for seed in range(TRIES):
            for env, start in zip(envs, starts, strict=True):
                env.reset(start)
                env.reseed(seed)
            generators = [np.random.default_rng(seed) for _ in envs]
            for _ in range(LONG):
                turns = [env.step(env.random_action(rng)) for env, rng in zip(envs, generators, strict=True)]
                if len({content(turn[:4]) for turn in turns}) > 1:
                    return False
                if turns[0].ended:
                    break
    return True


class Outcome(NamedTuple):
    """Of one episode of random play."""

    steps: int
    paid_on_the_way: bool  # other than by a last step that terminated
    last_reward: float
    reports_success: bool


class Headline(NamedTuple):
    metric: Metric
    why: str
    paid_for_wins: bool = False  # then return ranks policies as completion does, and more finely

    @property
    def reason(self) -> str:
        return (
            f"The headline is {self.metric}, because {self.why}; "
            f"GymGame(..., {_OVERRULE[self.metric]}) overrules that."
        )


def headline_from(outcomes: Iterable[Outcome], is_minigrid: bool) -> Headline:
    """It stops playing once it knows. Random play seldom wins in MiniGrid, whose rewards are known."""
    wins, steps = set(), 0
    for outcome in itertools.islice(outcomes, MAX_EPISODES):
        if outcome.reports_success:
            return Headline("completion", "the env reports is_success")
        if outcome.paid_on_the_way or (outcome.last_reward < 0 and not is_minigrid):
            return Headline(
                "return", "the env has rewards other than for a winning end, and reports no is_success"
            )
        if outcome.last_reward > 0:
            wins.add((outcome.steps, -outcome.last_reward))
        if (steps := steps + outcome.steps) >= MAX_STEPS or is_minigrid:
            break
    if not wins and not is_minigrid:
        return Headline("return", f"{steps:,} random actions earned nothing, so the env shows no goal")
    # A win may pay less for taking longer. Any other difference is a score.
    if any(a[0] == b[0] or a[1] > b[1] for a, b in itertools.pairwise(sorted(wins))):
        return Headline("return", "the env's last reward is a score, and not only a win")
    return Headline("completion", "the env's only reward is for a winning end", paid_for_wins=True)
