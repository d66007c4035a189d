"""Suite files: reading them, and listing their runs."""

import contextlib
import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, NamedTuple, TypeVar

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
from f3_agents.storage.tests import Test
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
OneOrMore = Annotated[
    list[T], BeforeValidator(lambda value: value if isinstance(value, list) else [value]), Field(min_length=1)
]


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
    sample: int | None = Field(
        default=None, ge=1, le=100_000
    )  # train on this many, chosen anew for each seed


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
    sweep: dict[
        str, Annotated[dict[str, Annotated[list[Any], Field(min_length=1)]], Field(min_length=1)]
    ] = {}
    env_args: dict[str, Any] = {}
    shifts: dict[Annotated[str, Field(min_length=1, max_length=40)], _ShiftEntry] = {}

    @property
    def tests(self) -> bool:
        return not self.sweep if self.test is None else self.test


class _Method(NamedTuple):
    target: str
    settings: dict[str, Any]
    env_args: dict[str, Any]
    seeds: list[int]
    sweep: str | None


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
        key = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in first["loc"]).lstrip(
            "."
        )
        if first["type"] == "missing":
            raise F3Error(f"The key `{key}` is missing. Add it above any [table] line.") from None
        reason = first["msg"].removeprefix("Value error, ")
        if first["type"] != "value_error":
            reason += f", not {first['input']!r}."
        raise F3Error(f"{key}: {reason}" if key else reason) from None


def _within_limit(suite: _Suite, seeds: int) -> None:
    if (count := seeds * len(suite.envs) * len(suite.plans)) > MAX_RUNS:
        raise F3Error(f"This is {count:,} runs, and the limit is {MAX_RUNS:,}. Split the suite.")


def _agents(suite: _Suite, folder: Path) -> dict[str, _Method]:
    """By label. A sweep gives one for each combination of its values."""
    found: dict[str, _Method] = {}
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
                advice = (
                    "List each value once" if chosen else "Tell them apart with { agent = ..., label = ... }"
                )
                raise F3Error(f"agents: two are called {label!r}. {advice}.")
            found[label] = _Method(
                target,
                plain(shared | entry.settings) | chosen,
                plain(entry.env_args),
                seeds,
                name if chosen else None,
            )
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


def _shifts(suite: _Suite, game: Game, folder: Path) -> dict[str, Test]:
    found = {}
    for name, entry in suite.shifts.items():
        with _under(f"shifts.{name}"):
            if entry.envs is None or env_id_of(game) in (
                env_id_of(load_game(located(e, folder))) for e in entry.envs
            ):
                for point, shift in shifts_along(name, plain(entry.curve)).items():
                    shift = shift._replace(
                        env_args=merged_env_args(game, plain(entry.env_args), shift.env_args)
                    )
                    found[point] = own_shift(point, shift, _worlds(game, entry.worlds, folder))
    return found


def _refuse_test_worlds(key: str, worlds: WorldSet) -> None:
    for part in worlds.parts:
        if isinstance(part, Span) and part.split == "test":
            raise F3Error(f"{key}: {part} are test worlds, and `test = false`. Name validation worlds.")


def _jobs(suite: _Suite, folder: Path) -> Iterator[Job]:
    seeds = [entry.seeds or suite.seeds for entry in suite.agents]
    _within_limit(suite, sum(map(len, seeds)))
    with _under("envs"):
        sources = [located(name, folder) for name in suite.envs]
        envs = [env_id_of(load_game(source)) for source in sources]
    lists: list[tuple[str, list[Any]]] = [
        *(("seeds", own) for own in seeds),
        ("envs", envs),
        ("plans", suite.plans),
    ]
    for key, values in lists:
        if any(values.count(value) > 1 for value in values):
            raise F3Error(f"{key}: one is listed twice. Remove it, or put there the one that was meant.")
    agents = _agents(suite, folder)
    idle = set(agents)
    for seed, (env_id, source), entry in itertools.product(
        dict.fromkeys(itertools.chain(*seeds)), zip(envs, sources, strict=True), suite.plans
    ):
        game = load_game(source).under(plain(suite.env_args))
        with _under("plans"):
            plan = _plan(entry, game, folder, seed)
        with _under("worlds"):
            extra = _worlds(game, suite.worlds, folder)
        if not suite.tests:
            _refuse_test_worlds("worlds", extra)
            _refuse_test_worlds("plans", WorldSet(game, plan.train + plan.validation, plan.levels))
        scoring = Scoring(
            test=suite.tests, episodes=suite.episodes, worlds=list(extra.names), levels=extra.file_texts()
        )
        if shifts := _shifts(suite, game, folder):
            for name, shift in shifts.items() if not suite.tests else ():
                _refuse_test_worlds(f"shifts.{name}", WorldSet(game, shift.worlds, shift.levels))
            scoring = scoring.replace(shifts=shifts)
        if entry.sample:
            scoring = scoring.replace(sampled_from=entry.train or entry.name)
        for label, (target, settings, env_args, own_seeds, sweep) in agents.items():
            if seed not in own_seeds or (target in AGENTS and not AGENTS[target].plays(game)):
                continue
            idle.discard(label)
            with _under(f"settings.{label}"):
                make_agent(target, game, settings)
            yield Job(
                label=label,
                agent=target,
                env=env_id if env_id in GAMES else source,
                env_id=env_id,
                plan=NamedPlan(**plan.to_dict()),
                seed=seed,
                budget=suite.budget,
                boundaries=suite.boundaries,
                settings=settings,
                env_args=merged_env_args(game, plain(suite.env_args), env_args),
                scoring=scoring.replace(sweep=sweep) if sweep else scoring,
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
        table = {key: value for key, value in table.items() if key not in ("settings", "sweep")} | {
            "agents": [agent]
        }
    table |= {key: list(values) for key, values in (("envs", envs), ("seeds", seeds)) if values}
    with _under(path):
        suite = _validated(table)
        agents = (
            [entry.model_copy(update={"seeds": None}) for entry in suite.agents] if seeds else suite.agents
        )
        return list(
            _jobs(suite.model_copy(update={"budget": budget or suite.budget, "agents": agents}), path.parent)
        )
