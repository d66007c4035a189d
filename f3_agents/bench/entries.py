"""Finding finished runs in folders, and grouping the seeds of each without ever mixing unlike runs."""

import collections
import functools
import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from f3_agents.bench.archive import ARCHIVE_SUFFIX, read_archive
from f3_agents.bench.episode_table import EpisodeTable
from f3_agents.bench.scores import Scores, load_scores
from f3_agents.contract.agents.registry import AGENTS, Track
from f3_agents.contract.evaluation.episodes import Episode, repeats_in_words, summarise, with_twins
from f3_agents.contract.evaluation.options import INTERFACE_OPTIONS, judging_options
from f3_agents.contract.evaluation.samples import known_worlds, recorded_worlds
from f3_agents.contract.storage.folder import (
    CHECKPOINT_FILE,
    RESULT_FILE,
    differences,
    read_result,
    worlds_by_content,
)
from f3_agents.contract.storage.records import Conditions, GameFacts, Result, Totals
from f3_agents.stats.means import world_means
from f3_envs.errors import F3Error
from f3_envs.game import TIERS, Metric
from f3_envs.registry import GAMES, load_game, short_name
from f3_envs.worlds.names import parse_span
from f3_envs.worlds.plans import PRESETS, WorldPlan
from f3_envs.worlds.twins import twins_among

_MUST_MATCH = ("agent", "budget", "boundaries", "settings", "env_args", "started_from")
_SOURCES = ("agent_source_sha256", "env_source_sha256")


@dataclass(frozen=True, eq=False)
class Finished:
    """One finished run."""

    folder: Path  # which does not exist, for a run in an archive
    result: Result
    scores: Scores | None  # None unless `f3 bench` scored it

    @property
    def seed(self) -> int:
        return self.result.seed

    @property
    def label(self) -> str:
        return self.scores.label if self.scores else self.result.agent

    @property
    def variant(self) -> dict[str, Any]:
        """What the seeds of one entry share. A sampled plan's training worlds agree only in number."""
        worlds: dict[str, Any] = worlds_by_content(self.result.worlds)
        scoring = self.scores.scoring if self.scores else None
        if scoring and scoring.sampled_from:
            worlds["train"] = sum(len(parse_span(name) or [name]) for name in worlds["train"])
        fields = {key: getattr(self.result, key) for key in _MUST_MATCH + _SOURCES}
        return fields | {"worlds": worlds, "scoring": scoring and scoring.without_shifts()}

    def episodes(self, group: str, kind: str = "clean", tier: str | None = None) -> EpisodeTable:
        """The group `unseen` is the unseen test worlds, or without a test the suite's unseen extra worlds."""
        if group == "unseen":
            return self.episodes("test" if self.tested else "extra", kind, tier).where("exposure", "unseen")
        played = EpisodeTable.of(self.scores.episodes.get((group, kind), []) if self.scores else [])
        if group == "train":  # version 0.1 sampled the plan's worlds, played or not
            played = played.where("exposure", "train")
        return played.where("tier", tier)

    @property
    def tested(self) -> bool:
        return self.scores is not None and ("test", "clean") in self.scores.episodes


@dataclass(frozen=True, eq=False)
class Entry:
    """The seeds of one agent on one env and plan."""

    label: str
    env: str
    plan: str
    runs: list[Finished]
    _totals: dict[tuple[str, str, str | None], Totals] = field(default_factory=dict, init=False)

    @property
    def game(self) -> GameFacts:
        return self.runs[0].result.game or GameFacts.of(load_game(self.env))

    @property
    def is_baseline(self) -> bool:
        known = AGENTS.get(self.runs[0].result.built_in or "")
        return bool(known and known.baseline)

    @property
    def conditions(self) -> Conditions:
        result = self.runs[0].result
        return result.conditions.with_track(result.built_in)

    @property
    def track(self) -> Track:
        return self.conditions.track or "raw"

    def episodes(self, group: str, kind: str = "clean", tier: str | None = None) -> list[Episode]:
        return [episode for run in self.runs for episode in run.episodes(group, kind, tier)]

    def totals(self, group: str, kind: str = "clean", tier: str | None = None) -> Totals:
        if (group, kind, tier) not in self._totals:
            self._totals[group, kind, tier] = summarise(
                *(run.episodes(group, kind, tier) for run in self.runs)
            )
        return self._totals[group, kind, tier]

    def by_world(self, group: str, metric: Metric) -> list[dict[str, float]]:
        """For each run that has any, its mean score on each world in the clean pass."""
        means = (world_means((e.digest, e.score(metric)) for e in run.episodes(group)) for run in self.runs)
        return list(filter(None, means))

    @functools.cached_property
    def course(self) -> tuple[frozenset[str], str]:
        """The held-out worlds and the env that it was scored in. Only equal courses can be compared."""
        run = self.runs[0]
        played = run.episodes("test" if run.tested else "extra")
        options = {
            k: v for k, v in judging_options(run.result.env_args).items() if k not in INTERFACE_OPTIONS
        }
        return frozenset(played.column("digest")), json.dumps(
            [options, run.result.env_source_sha256], sort_keys=True
        )


def tiers_of(entries: Sequence[Entry], group: str) -> list[str]:
    found = {
        tier for entry in entries for run in entry.runs for tier in set(run.episodes(group).column("tier"))
    }
    return [tier for tier in TIERS if tier in found] + sorted(found - set(TIERS))


@functools.lru_cache(maxsize=256)
def _twins(env: str, plan: str, names: tuple[str, ...]) -> set[str]:
    game, known = load_game(env), WorldPlan(**json.loads(plan))
    return twins_among(list(recorded_worlds(game, names, known.levels)), known_worlds(game, known))


def _with_twins(result: Result, scores: Scores) -> Scores:
    """Scores from version 0.1, as they would be marked today."""
    plan, marked = json.dumps(result.worlds.to_dict()), dict(scores.episodes)
    for (group, name), played in scores.episodes.items():
        if group in ("test", "extra"):
            names = tuple(dict.fromkeys(episode.world for episode in played))
            marked[group, name] = with_twins(played, _twins(result.env, plan, names))
    return scores.replace(episodes=marked, twins_marked=True)


def _finished(folder: Path, result: Result, scores: Scores | None) -> Finished:
    if result.game is None and result.env not in GAMES:
        raise F3Error(f"{folder} is a run on {result.env}, which this version lacks. Upgrade f3-suite.")
    if scores and scores.weights_sha256 != result.weights_sha256:
        raise F3Error(f"{folder} holds another policy's scores. Run `f3 bench` on it again.")
    if scores:
        marked = scores if scores.twins_marked else _with_twins(result, scores)
        scores = marked.replace(
            episodes={key: EpisodeTable.of(played) for key, played in marked.episodes.items()}
        )
    return Finished(folder, result, scores)


def read_run(folder: Path) -> Finished:
    return _finished(folder, read_result(folder), load_scores(folder))


def run_files(folder: Path) -> list[Path]:
    """The result of each finished run under a folder, and each archive of runs."""
    return sorted([*folder.rglob(RESULT_FILE), *folder.rglob(f"*{ARCHIVE_SUFFIX}")])


def read_runs(file: Path) -> list[Finished]:
    """Those that one of `run_files` stands for."""
    if file.name == RESULT_FILE:
        return [read_run(file.parent)]
    return [_finished(file.parent / folder, result, scores) for folder, result, scores in read_archive(file)]


def _one_for_each_seed(runs: list[Finished], notices: list[str]) -> list[Finished]:
    kept: dict[int, Finished] = {}
    for run in runs:
        first = kept.setdefault(run.seed, run)
        if first.result.weights_sha256 != run.result.weights_sha256:
            notices.append(
                f"{run.folder} is left out: it repeats {first.folder}, but ended with other weights."
            )
    return [kept[seed] for seed in sorted(kept)]


def _beyond_the_limit(entry: Entry) -> str:
    limit = entry.runs[0].result.env_args.get("time_limit") or entry.game.time_limit
    count = len({e.world for e in entry.runs[0].episodes("unseen") if (e.reference_actions or 0) > limit})
    return (
        f"{count} worlds take more actions to win than the time_limit of {limit}, so they score 0."
        if count
        else ""
    )


def _left_out_of_totals(entries: Sequence[Entry]) -> list[str]:
    """One notice for all the agents that it is true of, going by their first seeds."""
    agents = collections.defaultdict(list)
    for entry in entries:
        for why in filter(None, (repeats_in_words(entry.runs[0].episodes("test")), _beyond_the_limit(entry))):
            agents[f"On {short_name(entry.env)} with {entry.plan}", why].append(entry.label)
    return [f"{where}, for {', '.join(labels)}: {why}" for (where, why), labels in agents.items()]


def load_entries(folders: Sequence[Path]) -> tuple[list[Entry], list[str]]:
    """Every finished run under these folders, and notices about what was kept apart or left out."""
    notices: list[str] = []
    grouped: dict[tuple[str, str, str], dict[str, list[Finished]]] = collections.defaultdict(dict)
    for folder in folders:
        if not folder.is_dir():
            raise F3Error(f"{folder} is not a folder. Name the --out folder of `f3 bench` or `f3 train`.")
        files = run_files(folder)
        if unfinished := {path.parent for path in folder.rglob(CHECKPOINT_FILE)} - {f.parent for f in files}:
            notices.append(f"{len(unfinished)} unfinished or failed runs under {folder} are left out.")
        for file in files:
            try:
                found = read_runs(file)
            except F3Error as error:
                notices.append(f"Skipped: {error}")
                continue
            for run in found:
                variants = grouped[run.result.env, run.result.plan, run.label]
                variants.setdefault(json.dumps(run.variant, sort_keys=True), []).append(run)
    if not grouped:
        advice = " ".join(notices[:3]) or "Run `f3 bench` first."
        raise F3Error(f"There is no finished run in {', '.join(map(str, folders))}. {advice}")
    entries = []
    for (env, plan, label), variants in grouped.items():
        first = next(iter(variants.values()))[0]
        for number, runs in enumerate(variants.values(), 1):
            name = label if number == 1 else f"{label} #{number}"
            if number > 1:
                how = "; ".join(differences(first.variant, runs[0].variant))
                notices.append(f"On {env} with {plan}, {name} is kept apart from {label}: {how}.")
            entries.append(Entry(name, env, plan, _one_for_each_seed(runs, notices)))
    if unscored := sum(run.scores is None for entry in entries for run in entry.runs):
        notices.append(
            f"{unscored} runs are not scored, so they have no figures on unseen worlds. Run `f3 score` on them."
        )
    scored = [entry for entry in entries if entry.course[0]]
    for env in dict.fromkeys(entry.env for entry in scored):
        if len({entry.course for entry in scored if entry.env == env}) > 1:
            notices.append(
                f"Not all agents on {env} were scored on the same worlds and options: they are ranked apart."
            )
    notices += _left_out_of_totals(entries)
    envs = [*GAMES, *sorted(env for env, _, _ in grouped)]
    plans = [*PRESETS, *(plan for _, plan, _ in grouped)]
    return sorted(entries, key=lambda e: (envs.index(e.env), plans.index(e.plan))), notices
