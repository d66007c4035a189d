"""Suite files: reading them, and listing their runs."""

import contextlib
import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, TypeVar

import pydantic
from pydantic import BeforeValidator, Field

from f3_agents.agents.loading import agent_class, agent_name, make_agent
from f3_agents.agents.registry import AGENTS
from f3_agents.agents.settings import plain, settings_in_words
from f3_agents.evaluation.options import merged_env_args
from f3_agents.evaluation.shifts import own_shift
from f3_agents.runner.jobs import Job
from f3_agents.storage.records import BOUNDARIES, BUDGET, NamedPlan
from f3_agents.storage.scores import Scoring
from f3_envs.errors import F3Error, unknown
from f3_envs.game import Game, shifts_along
from f3_envs.registry import GAMES, env_id_of, load_game
from f3_envs.seeds import derive_seed
from f3_envs.sources import PROJECT, located
from f3_envs.textfiles import read_toml
from f3_envs.worlds.names import Span, compress
from f3_envs.worlds.plans import PRESETS, WorldPlan, load_plan, plan_from_table
from f3_envs.worlds.sets import WorldSet

MAX_RUNS = 10_000
STANDARD_SUITES = ("demo", "skyline", "grid", "study", "quick")

T = TypeVar("T")
NotEmpty = Annotated[T, Field(min_length=1)]
_AS_A_LIST = BeforeValidator(lambda value: value if isinstance(value, list) else [value])
OneOrMore = Annotated[list[T], _AS_A_LIST, Field(min_length=1)]
Seeds = OneOrMore[Annotated[int, Field(ge=0, lt=2**32)]]


class _Table(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(extra="forbid", strict=True, frozen=True)

    @pydantic.model_validator(mode="before")
    @classmethod
    def _suggest_a_key(cls, table: Any) -> Any:
        for key in sorted(table.keys() - cls.model_fields.keys()) if isinstance(table, dict) else ():
            raise unknown("key", key, cls.model_fields)
        return table


class _AgentEntry(_Table):
    agent: str
    label: str | None = Field(None, min_length=1, max_length=80)
    settings: dict[str, Any] = {}
    env_args: dict[str, Any] = {}  # over the suite's
    seeds: Seeds | None = None  # by default, the suite's


class _PlanEntry(_Table):
    name: str = Field(min_length=1, max_length=80)
    train: OneOrMore[str] | None = None  # None for a preset or a file, which `name` then names
    validation: OneOrMore[str] | None = None
    test: OneOrMore[str] | None = None
    sample: int | None = Field(default=None, ge=1, le=100_000)  # worlds to train on, drawn for each seed


class _ShiftEntry(_Table):
    env_args: dict[str, Any] = {}
    curve: dict[str, Any] = {}  # one more option, with a list of values
    worlds: OneOrMore[str] | None = None
    envs: OneOrMore[str] | None = None  # by default, all the suite's


def _or_just(key: str) -> BeforeValidator:
    return BeforeValidator(lambda value: {key: value} if isinstance(value, str) else value)


class _Suite(_Table):
    agents: OneOrMore[Annotated[_AgentEntry, _or_just("agent")]]
    envs: OneOrMore[str]
    plans: OneOrMore[Annotated[_PlanEntry, _or_just("name")]] = [_PlanEntry(name="procedural")]
    seeds: Seeds = [1, 2, 3]
    budget: int = Field(BUDGET, ge=1)
    boundaries: int = Field(BOUNDARIES, ge=1, le=1000)
    test: bool | None = None  # by default, unless it has a sweep
    episodes: int = Field(3, ge=1, le=100)
    worlds: OneOrMore[str] | None = None
    settings: dict[str, dict[str, Any]] = {}
    sweep: dict[str, NotEmpty[dict[str, NotEmpty[list[Any]]]]] = {}
    env_args: dict[str, Any] = {}
    shifts: dict[Annotated[str, Field(min_length=1, max_length=40)], _ShiftEntry] = {}

    @property
    def tests(self) -> bool:
        return not self.sweep if self.test is None else self.test


@contextlib.contextmanager
def _under(key: object) -> Iterator[None]:
    try:
        yield
    except F3Error as error:
        raise F3Error(f"{key}: {error}") from error.__cause__


def _validated(table: dict[str, Any]) -> _Suite:
    try:
        return _Suite.model_validate(table)
    except pydantic.ValidationError as error:
        first = error.errors()[0]
        parts = (f"[{part}]" if isinstance(part, int) else f".{part}" for part in first["loc"])
        key = "".join(parts).lstrip(".")
        if first["type"] == "missing":
            raise F3Error(f"The key `{key}` is missing. Add it above any [table] line.") from None
        reason = first["msg"].removeprefix("Value error, ")
        if first["type"] != "value_error":
            reason += f", not {first['input']!r}."
        raise F3Error(f"{key}: {reason}" if key else reason) from None


def _within_limit(suite: _Suite, seeds: int) -> None:
    if (count := seeds * len(suite.envs) * len(suite.plans)) > MAX_RUNS:
        raise F3Error(f"This is {count:,} runs, and the limit is {MAX_RUNS:,}. Split the suite.")


def _methods(suite: _Suite, folder: Path) -> dict[str, tuple[_AgentEntry, str | None]]:
    """By label, with all their settings. A sweep gives one for each combination of its values, and its name."""
    found: dict[str, tuple[_AgentEntry, str | None]] = {}
    used: dict[str, None] = {}
    runs = 0
    for entry in suite.agents:
        target, seeds = located(entry.agent, folder), entry.seeds or suite.seeds
        with _under("agents"):
            own_name = agent_name(agent_class(target))
        name = entry.label or own_name
        used |= (keys := dict.fromkeys([own_name, entry.agent, name]))
        shared, swept = (
            {k: v for key in keys for k, v in t.get(key, {}).items()} for t in (suite.settings, suite.sweep)
        )
        _within_limit(suite, runs := runs + len(seeds) * math.prod(map(len, swept.values())))
        for values in itertools.product(*swept.values()):
            chosen = plain(dict(zip(swept, values, strict=True)))
            label = f"{name} ({settings_in_words(chosen)})" if chosen else name
            if label in found:
                fix = "Tell them apart with { agent = ..., label = ... }"
                fix = "List each value once" if chosen else fix
                raise F3Error(f"agents: two are called {label!r}. {fix}.")
            settings = plain(shared | entry.settings) | chosen
            method = entry.model_copy(update={"agent": target, "settings": settings})
            found[label] = method, name if chosen else None
    for table in ("settings", "sweep"):
        for key in getattr(suite, table).keys() - used.keys():
            raise F3Error(f"{table}: {unknown('agent', key, used)}")
    return found


def _plan(entry: _PlanEntry, game: Game, folder: Path, seed: int) -> WorldPlan:
    splits = entry.model_dump(include={"train", "validation", "test"}, exclude_none=True)
    if splits:
        plan = load_plan(game, plan_from_table(game, splits, entry.name, folder))
    else:
        is_file = entry.name not in PRESETS and (folder / entry.name).exists()
        plan = load_plan(game, folder / entry.name if is_file else entry.name)
    if entry.sample is None:
        return plan
    pool = plan.worlds(game, "train")
    if entry.sample > len(pool):
        raise F3Error(f"sample = {entry.sample} is more than the plan's {len(pool):,} training worlds.")
    first = derive_seed("sample", seed, entry.sample) % (len(pool) - entry.sample + 1)
    names = compress(pool[first + k].name for k in range(entry.sample))
    return replace(plan, train=tuple(names), name=plan.name if splits else f"{plan.name}-{entry.sample}")


def _worlds(game: Game, names: list[str] | None, folder: Path) -> WorldSet:
    return WorldSet(game, plan_from_table(game, {"train": names}, "", folder).train if names else [])


def _refuse_test_worlds(suite: _Suite, worlds: WorldSet) -> None:
    for part in () if suite.tests else worlds.parts:
        if isinstance(part, Span) and part.split == "test":
            raise F3Error(f"{part} are test worlds, but this suite plays no test. Name validation worlds.")


def _scoring(suite: _Suite, game: Game, folder: Path) -> Scoring:
    with _under("worlds"):
        _refuse_test_worlds(suite, extra := _worlds(game, suite.worlds, folder))
    shifts = {}
    for name, entry in suite.shifts.items():
        with _under(f"shifts.{name}"):
            envs = (env_id_of(load_game(located(env, folder))) for env in entry.envs or ())
            if entry.envs is None or env_id_of(game) in envs:
                _refuse_test_worlds(suite, worlds := _worlds(game, entry.worlds, folder))
                for point, shift in shifts_along(name, plain(entry.curve)).items():
                    options = merged_env_args(game, plain(entry.env_args), shift.env_args)
                    shifts[point] = own_shift(point, shift._replace(env_args=options), worlds)
    names, levels = list(extra.names), extra.file_texts()
    return Scoring(test=suite.tests, episodes=suite.episodes, worlds=names, levels=levels, shifts=shifts)


def _jobs(suite: _Suite, folder: Path) -> Iterator[Job]:
    seeds = [entry.seeds or suite.seeds for entry in suite.agents]
    _within_limit(suite, sum(map(len, seeds)))
    with _under("envs"):
        sources = [located(name, folder) for name in suite.envs]
        games = [load_game(source).under(plain(suite.env_args)) for source in sources]
    lists: dict[str, list[Any]] = {
        "seeds": seeds,
        "envs": [list(map(env_id_of, games))],
        "plans": [suite.plans],
    }
    for key, each in lists.items():
        if any(values.count(value) > 1 for values in each for value in values):
            raise F3Error(f"{key}: one is listed twice. List each value once.")
    methods = _methods(suite, folder)
    envs = zip(games, sources, [_scoring(suite, game, folder) for game in games], strict=True)
    idle, every_seed = set(methods), dict.fromkeys(itertools.chain(*seeds))
    for seed, (game, source, scoring), entry in itertools.product(every_seed, envs, suite.plans):
        with _under("plans"):
            plan = _plan(entry, game, folder, seed)
            _refuse_test_worlds(suite, WorldSet(game, plan.train + plan.validation, plan.levels))
        sampled_from = (entry.train or entry.name) if entry.sample else None
        for label, (method, sweep) in methods.items():
            agent, env_id = method.agent, env_id_of(game)
            if seed not in (method.seeds or suite.seeds) or (
                agent in AGENTS and not AGENTS[agent].plays(game)
            ):
                continue
            idle.discard(label)
            with _under(f"settings.{label}"):
                make_agent(agent, game, method.settings)
            yield Job(
                label=label,
                agent=agent,
                env=env_id if env_id in GAMES else source,
                env_id=env_id,
                plan=NamedPlan(**plan.to_dict()),
                seed=seed,
                budget=suite.budget,
                boundaries=suite.boundaries,
                settings=method.settings,
                env_args=merged_env_args(game, plain(suite.env_args), plain(method.env_args)),
                scoring=scoring.replace(sampled_from=sampled_from, sweep=sweep),
            )
    if idle:
        raise F3Error(f"agents: {min(idle)} plays none of these envs. Remove it.")


def suite_file(given: Path) -> Path:
    """A file wins over a standard suite's name. Those suites are in `benchmarks/`, and a wheel holds a copy."""
    if given.is_file() or str(given) not in STANDARD_SUITES:
        return given
    copy = Path(__file__).with_name("suites")
    return (copy if copy.is_dir() else PROJECT / "benchmarks") / f"{given}.toml"


def read_suite(
    path: Path,
    budget: int | None = None,
    agent: Mapping[str, Any] | None = None,
    envs: Sequence[str] = (),
    seeds: Sequence[int] = (),
) -> list[Job]:
    """A suite's runs, seed by seed. Paths are taken from its folder. The other arguments replace its own values."""
    table = read_toml(path)
    if agent:
        table |= {"agents": [agent], "settings": {}, "sweep": {}}
    table |= {key: list(values) for key, values in (("envs", envs), ("seeds", seeds)) if values}
    with _under(path):
        suite = _validated(table)
        agents = [entry.model_copy(update={"seeds": None}) if seeds else entry for entry in suite.agents]
        suite = suite.model_copy(update={"budget": budget or suite.budget, "agents": agents})
        return list(_jobs(suite, path.parent))
