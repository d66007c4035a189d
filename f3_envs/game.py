"""What a game gives to the shared env, vector env and world machinery."""

import functools
import pkgutil
import sys
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Literal, NamedTuple, Self, TypeAlias

from gymnasium import spaces

from f3_envs.arrays import Array, Bools, Bytes, Doubles, Ints
from f3_envs.errors import F3Error
from f3_envs.seeds import derive_seed
from f3_envs.sources import files_digest, is_users, module_file, source_files

TIERS = ("easy", "medium", "hard")
CUSTOM_TIER = "custom"  # a level from a file that states no tier
NOVEL_TIER = "novel"  # test worlds unlike any in the three tiers
EACH_EPISODE = "random"  # the value of an option that is drawn anew for each episode
ADAPT, ADAPT_LEVELS = "adapt", 5  # the test that plays campaigns
SIBLING = "sibling"  # the option that puts another registered env in the place of an outside one
MAX_POINTS = 50  # of a shift's curve
OUTSIDE = "is outside its space"
NO_TIERS = "all"  # the one tier of a game that has none; its worlds' names leave it out

Metric: TypeAlias = Literal["completed", "completion", "progress", "rhae", "return"]
METRIC_NAMES = {"completion": "completion", "progress": "progress", "rhae": "RHAE", "return": "return"}
ViewKind: TypeAlias = Literal["grid", "tiles", "plain"]


def heading(metric: Metric) -> str:
    return METRIC_NAMES[metric][0].upper() + METRIC_NAMES[metric][1:]


class Preset(NamedTuple):
    """How many worlds a preset plan takes."""

    train: tuple[int, ...] = ()  # generated ones, for each tier in turn
    validation: tuple[int, ...] = ()
    authored: int = 0  # the first authored ones, for training
    authored_validation: int = 0  # those after them
    tested_tiers: int | None = None  # the first ones, or all. Each gives its first 100 test worlds


SCARCE = Preset((100, 100), (18, 18), tested_tiers=2)


class Shift(NamedTuple):
    """A change at test time only: other env options, other worlds, or both."""

    env_args: Mapping[str, Any] = {}
    worlds: tuple[str, ...] = ()  # by default, a sample of the unseen ones
    curve: tuple[str, str, Any] | None = None  # that it is one point of: its name, the option and the value


def leaves(table: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    """Each value in nested tables, after the keys that lead to it."""
    if not isinstance(table, Mapping):
        yield path, table
        return
    for key, value in table.items():
        yield from leaves(value, (*path, key))


def _with(table: Mapping[str, Any], path: Sequence[str], value: Any) -> dict[str, Any]:
    return {**table, path[0]: _with(table[path[0]], path[1:], value) if path[1:] else value}


def shifts_along(name: str, env_args: Mapping[str, Any]) -> dict[str, Shift]:
    """One shift, or one for each value of an option that is a list. A list of one value stands for that value."""
    lists = {path: value for path, value in leaves(env_args) if isinstance(value, list)}
    for path in [path for path, values in lists.items() if len(values) == 1]:
        env_args = _with(env_args, path, lists.pop(path)[0])
    if not lists:
        return {name: Shift(env_args)}
    (path, values), option = next(iter(lists.items())), ".".join(next(iter(lists)))
    if len(lists) > 1 or not 0 < len(values) <= MAX_POINTS:
        raise F3Error(
            f"In the shift {name}, only one option may be a list, of 1 to {MAX_POINTS} values. For a value that is "
            "itself a list, write [[1, 2]]."
        )
    return {
        f"{name} ({option}={value})": Shift(_with(env_args, path, value), curve=(name, option, value))
        for value in values
    }


class Doubt(NamedTuple):
    """That a game's worlds are told apart rightly."""

    text: str
    too_many: bool  # whether one level may count as several, or else several as one


STICKY = Shift({"sticky": 0.25})
NOVEL = Shift(worlds=(f"{NOVEL_TIER}/test/0..99",))


@dataclass(frozen=True, eq=False)
class Level:
    """A world's content, without a name."""

    data: Bytes  # all that the kernels read: flat, and at most `Game.level_size` long
    digest: str  # 32 hex digits; the world's identity
    tier: str
    solution: tuple[int, ...] | None = None  # the generator's proof, under default options
    title: str = ""

    @property
    def glimpse(self) -> str:
        """A digest that tells levels apart as well, and may be much quicker to take. Training records this."""
        return self.digest


class Engine(ABC):
    """A game's kernels, bound to one env's options.

    The batch methods take one row of `levels` (uint8) and of `states` (int64, starting with the header in
    `f3_envs.runtime.episode`) for each slot, and touch only the rows listed in `slots`. The caller has checked the
    actions, and never steps an episode that has ended. Only an outside env's spaces are other than a Box of
    observations and Discrete actions.
    """

    observation_space: spaces.Box
    action_space: "spaces.Discrete[Any]"
    state_size: int
    time_limit: int | None = None  # by default, where its options change the game's
    start_shift = 0  # if it is set, an episode does not begin at the level's own start
    training = False  # whether an agent learns from its episodes. If not, they are scored
    info_fields: ClassVar[Mapping[str, int]] = {}  # extra keys of every `info`, and their state fields
    lasting_fields: ClassVar[Sequence[int]] = ()  # of the state: those that hold through a campaign

    @abstractmethod
    def reset(self, levels: Bytes, states: Ints, slots: Ints, seeds: Ints) -> None:
        """Start an episode in each slot. `seeds[k]` belongs to `slots[k]`."""

    @abstractmethod
    def step(
        self,
        levels: Bytes,
        states: Ints,
        slots: Ints,
        actions: Ints,
        rewards: Doubles,
        sticky: int,
        time_limit: int,
    ) -> None:
        """Play `actions[slot]` and write `rewards[slot]`, between `begin_step` and `end_step`."""

    @abstractmethod
    def observe(self, levels: Bytes, states: Ints, slots: Ints, out: Array) -> None:
        """Write all of `out[slot]`, which comes uninitialised."""

    @abstractmethod
    def render(self, level: Bytes, state: Ints) -> Bytes:
        """An RGB picture of one slot, as a player sees it."""

    @abstractmethod
    def overview(self, level: Level) -> Bytes:
        """An RGB picture of a whole world at its start."""

    @abstractmethod
    def solve(self, level: Level) -> Sequence[int]:
        """Actions that win from the start, chance events aside. Raises `Unsolved`."""

    def reference(self, level: Level) -> int | None:
        """The proven fewest actions from the level's own start, or None."""
        return None

    def reference_from(self, level: Level, state: Ints) -> int | None:
        """`reference` for the episode that begins in this state, which may not be the level's own start."""
        return self.reference(level)

    def colour_meanings(self) -> dict[int, str]:
        """The role of each colour that can appear, in a game whose observations are colours."""
        return {}

    def action_masks(self, levels: Bytes, states: Ints) -> Bools | None:
        """For each slot, the actions that are worth offering, going by what is visible. None if all always are."""
        return None

    def render_sight(self, level: Bytes, state: Ints) -> Bytes:
        """`render`, with an outline of the part that the agent observes."""
        raise F3Error("--sight is for Skyline Run, where the agent sees only a part of the picture.")

    def mishap(self, level: Bytes, before: Ints, after: Ints) -> tuple[int, int] | None:
        """The pixel in `overview` at which a step went wrong, as `Game.mishaps` says, if it did."""
        return None

    def misfit(self, slot: int, obs: Array) -> str:
        """Why a slot's observation does not fit the space that the game declares. Empty if it fits."""
        return "" if self.observation_space.contains(obs) else OUTSIDE

    def configure(self, time_limit: int, threads: int) -> None:
        """Called once, before play. For an engine that is not compiled, and so sees to these itself."""
        return None

    def own_info(self, slot: int) -> dict[str, Any]:
        """The `info` of an outside env's last reset or step."""
        return {}

    def own_rewards(self, slots: Ints, rewards: Doubles) -> Doubles:
        """These slots' last rewards as training gives them, where `step` wrote a score that differs."""
        return rewards[slots]

    def histories(self, slots: Ints) -> list[Array] | None:
        """For `replay`, in an engine whose episodes are more than their rows: each one's actions so far."""
        return None

    def replay(self, levels: Bytes, states: Ints, slots: Ints, histories: Sequence[Any]) -> None:
        """Bring these slots' episodes to where their rows, which were copied in, say that they are."""
        return None

    def close(self) -> None:
        return None


class Unsolved(F3Error):
    """The solver proved that a level cannot be won, or reached its limit. The message says which."""


class Game(ABC):
    """A game's worlds (authored, generated and read from text), and all that other code may know of it."""

    name: str  # as in the env id: "IceSlide"
    tiers: tuple[str, ...] = TIERS  # any beyond TIERS has only a test split
    shift_tiers: tuple[str, ...] = ()  # more of those, which no preset tests on
    authored_names: tuple[str, ...] = ()
    level_size: int
    time_limit: int  # actions in an episode, by default
    render_fps: int = 8
    draw_limit: int = 1000  # candidates drawn for one generated world before giving up

    family: str = "other"  # what `run.family` tells an agent
    view: ViewKind = "plain"  # what the zoo takes its observations for
    compiled = True  # its worlds are proved and split by content, and an episode is one row of numbers
    has_siblings = False  # whether its levels carry their own rules, so that a campaign needs `sibling`
    follows_seed = True
    exclusive = False  # whether a process can hold only one of its envs
    doubt: Doubt | None = None
    changes: Mapping[str, Any] = {}  # the arguments that `under` made it with
    twins_are_copies = False  # whether twins play alike, so that a plan with one in two splits is refused
    discrete_actions = True
    headline: Metric = "completion"
    headline_reason: str = ""  # where it was guessed: what was chosen, why, and how to overrule it
    return_name: str = "return"  # in headings: the key of `info`, where that number takes its place
    reward_threshold: float | None = None  # the return at which an outside env counts as solved
    detail: Metric = "progress"  # the score that stands beside completion
    selects_by: tuple[Metric, ...] = ("completed", "progress", "rhae")  # a later one breaks ties
    presets: Mapping[str, Preset] = {
        "single": Preset(authored=1),
        "generalization": Preset((4, 3, 1), (2, 2, 1), authored=2),
        "procedural": Preset((5000, 3000, 1000), (12, 12, 12)),
        "scarce": SCARCE,
    }
    shifts: Mapping[str, Shift] = {"sticky": STICKY}  # the standard ones

    # The roles of its options. Every game also has `sticky`, `time_limit` and `threads`.
    interface: Mapping[str, Any] = {}  # those that a policy is made for, with their defaults
    training_options: tuple[str, ...] = ()  # those that an agent may set for its training alone
    start_options: tuple[str, ...] = ("checkpoint_starts", "start_shift")  # those that move the start
    unjudged_options: tuple[str, ...] = ()  # those that judging never takes, as it takes no `start_options`
    additive_options: tuple[str, ...] = ()  # tables, in which a change to one key leaves the others
    risky_options: tuple[str, ...] = ()  # those under which a proved world may not be winnable
    ignored_options: tuple[str, ...] = ("obs_mode", "full_action_space", "flatten")  # unless in `interface`

    start_shift = 0  # how far the audit moves the start; 0 if it cannot be moved
    mishaps = ""  # what `Engine.mishap` finds, in words; empty if nothing

    _made_in: str  # the module that made this object

    def __new__(cls, *arguments: Any, **keywords: Any) -> Self:
        game = super().__new__(cls)
        game._made_in = sys._getframe(1).f_globals.get("__name__", "")
        return game

    def __reduce__(self) -> tuple[Any, ...]:
        """A game is pickled by name, like a class."""
        for name, value in vars(sys.modules[self._made_in]).items():
            if value is self:
                return pkgutil.resolve_name, (f"{self._made_in}:{name}",)
        raise F3Error(f"{self.name} cannot be pickled. Make it at the top level of a module.")

    def __deepcopy__(self, memo: object) -> Self:
        return self

    @property
    def own_id(self) -> str:
        """Its env id, unless it is one of the suite's games."""
        return f"User/{self.name}-v0"

    @property
    def training_tiers(self) -> tuple[str, ...]:
        """The tiers that have all three splits."""
        return tuple(tier for tier in self.tiers if tier in (*TIERS, NO_TIERS))

    @property
    def usual_tier(self) -> str:
        return self.training_tiers[len(self.training_tiers) // 2]

    @property
    def has_references(self) -> bool:
        """Whether `Engine.reference` can know the fewest actions."""
        return self.detail == "rhae"

    def under(self, env_args: Mapping[str, Any]) -> "Game":
        """The game whose worlds a run with these arguments meets. An outside env's arguments can change its levels."""
        return self

    def world_count(self, split: str) -> int | None:
        """Where a split's worlds are a list, and do not go on for ever."""
        return None

    def observation_groups(self) -> dict[str, Bools | None]:
        """The parts of an observation that the audit hides in turn. The first is all of it, which is None."""
        return {"everything": None}

    def other_looks(self, options: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
        """By name, changes to these options that alter how the game looks, and not how it is won."""
        return {}

    def twin_key(self, level: Level) -> str:
        """32 hex digits, equal for levels so alike that knowing one gives away the other."""
        return level.digest

    def bare_digest(self, level: Level) -> str:
        """The digest that a level would have without the rules that it names and does not use."""
        return level.digest

    def conventions(self, level: Level) -> Hashable:
        """Equal for levels with the same rules and colours."""
        return None

    def rules_in_words(self, level: Level) -> list[str]:
        """Sentences that say a level's rules, in a game whose levels carry their own."""
        return []

    def rule_names(self, level: Level) -> dict[str, list[str]]:
        """The names of those rules, by kind, such as "goal" and "mechanic"."""
        return {}

    def legend(self, level: Level) -> dict[str, str]:
        """Each thing's colour as "#rrggbb", in a game whose levels carry their own."""
        return {}

    def sibling(self, level: Level, number: int) -> Level:
        """A further proved level with the same conventions, tier and split. World `NAME+number` stands for it."""
        raise F3Error(f"All of {self.name}'s worlds have the same rules, so it has no worlds named NAME+K.")

    def candidates(self, tier: str, split: str, number: int) -> Iterator[Level | None]:
        """The draws for a generated world, which is the first of them that falls in its split and is proved."""
        for attempt in range(self.draw_limit):
            yield self.draw(tier, derive_seed(self.name, tier, split, number, attempt))

    def modules(self) -> list[str]:
        """The names of the modules that define it."""
        return [self._made_in, *(kind.__module__ for kind in type(self).__mro__[:-2])]

    @functools.cached_property
    def files(self) -> list[Path]:
        """The user's files that define it, and those that they import."""
        homes = [file for file in map(module_file, self.modules()) if file and is_users(file)]
        return source_files(*homes) if homes else []

    @functools.cached_property
    def source_sha256(self) -> str | None:
        return files_digest(self.files) if self.files else None

    @abstractmethod
    def engine(self, **options: object) -> Engine:
        """Check the options and bind them. Raises `F3Error`, for an unknown option too."""

    @abstractmethod
    def authored(self, name: str) -> Level: ...

    @abstractmethod
    def draw(self, tier: str, seed: int) -> Level | None:
        """One candidate, with its digest, or None for a dud. Only its digest decides its split."""

    @abstractmethod
    def prove(self, level: Level) -> Level | None:
        """The candidate with its `solution`, or None if it is unsolved or does not fit its tier."""

    @abstractmethod
    def parse(self, text: str, source: str) -> list[Level | F3Error]:
        """Each level of a decoded file with LF line ends, or why it is refused: `source`, line and cause."""

    @abstractmethod
    def format(self, level: Level) -> str:
        """Text from which `parse` gives the same data, tier and title. Texts joined by blank lines parse too."""
