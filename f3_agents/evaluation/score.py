"""`score`: give finished runs the scores that the bench would, or check the scores that they have."""

import functools
import logging
import os
import pkgutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeAlias

from f3_agents.agents.loading import AgentSource
from f3_agents.evaluation.failing import asked_rule, random_test, says_what_fails
from f3_agents.evaluation.player import Player, Playing
from f3_agents.evaluation.reopening import is_edited, policy_file, reopened
from f3_agents.evaluation.schedule import Schedule, has_test_worlds
from f3_agents.evaluation.scorer import Scorer
from f3_agents.evaluation.shifts import asked_shifts, is_playable, with_shifts
from f3_agents.results.runs import SavedRun, read_runs, run_files
from f3_agents.results.summary import summary_of
from f3_agents.storage.folder import RESULT_FILE, RunFolder
from f3_agents.storage.policyfile import POLICY_FILE
from f3_agents.storage.records import checked_label
from f3_agents.storage.scores import FailureRule, Scores, Scoring, load_scores
from f3_agents.storage.tests import TRAINED, Test, wiped_name
from f3_envs.arguments import whole_number
from f3_envs.errors import F3Error, unknown
from f3_envs.processes import results_of
from f3_envs.registry import GAMES, GYM_PREFIX, GameSource, load_game
from f3_envs.worlds.sets import WorldSet

Folder: TypeAlias = str | os.PathLike[str]
MAX_WORLDS, MAX_EPISODES = 100_000, 10_000  # in one test, and on one world
TEXT_SCORER = "f3_agents.text.scoring:score_text"

_LOG = logging.getLogger(__name__)


@dataclass(frozen=True)
class Request:
    """What one command asks of each of its runs. The fields are the arguments of `score`."""

    agent: AgentSource | None = None
    env: GameSource | None = None
    shifts: Sequence[str] = ()
    shift_args: Mapping[str, Any] = field(default_factory=dict)
    tests: Sequence[str] = ()
    worlds: int | None = None
    episodes: int | None = None
    like: Scores | None = None
    reuse: bool = False
    failure: FailureRule | None = None
    max_calls: int | None = None  # to each text player
    check: bool = False
    dry_run: bool = False
    suite: Scoring | None = None  # in place of the run's own, for a bench
    label: str | None = None  # a bench's name for the agent

    @property
    def changes_tests(self) -> bool:
        sizes = self.worlds or self.episodes or self.like
        return bool(self.shifts or self.shift_args or self.tests or sizes or self.failure)

    def can_play(self, run: SavedRun) -> bool:
        if run.result.in_text:  # its turns are replayed, which needs no player
            return run.folder.is_dir()
        has_code = (run.result.env in GAMES or self.env) and (self.agent or not run.result.needs_agent)
        return bool(has_code) and (run.folder / POLICY_FILE).exists()


def _named(tests: Mapping[str, Test], names: Sequence[str]) -> list[Test]:
    """A curve's name stands for all its points. A test of campaigns brings its run with a wiped memory."""
    rows = [test for test in tests.values() if not test.detail]
    known = dict.fromkeys(name for test in rows for name in (test.family, test.name))
    for name in sorted(set(names) - known.keys()):
        raise unknown("test", name, known)
    chosen = [name for name, test in tests.items() if {name, test.family} & set(names)]
    return [test for name, test in tests.items() if name in (*chosen, *map(wiped_name, chosen))]


def _schedule(run: SavedRun, player: Player, request: Request, earlier: Scores) -> Schedule:
    like, game, before = request.like, player.game, earlier.scoring
    scoring = request.suite or (
        like.scoring.replace(sweep=before.sweep, sampled_from=before.sampled_from) if like else before
    )
    shifts = with_shifts(before.shifts, scoring.shifts.values())
    asked = asked_shifts(game, request.shifts, request.shift_args, shifts)
    for test in () if scoring.test else asked:
        if has_test_worlds(WorldSet(game, test.worlds, test.levels)):
            raise F3Error(
                f"The shift {test.name} has test worlds, and this run was made with `test = false`."
            )
    scoring = scoring.replace(shifts=with_shifts(shifts, asked))
    changed = {n for n, old in before.shifts.items() if scoring.shifts.get(n, old).content != old.content}
    patterns = {name: test for name, test in earlier.tests.items() if name not in changed}
    if like:
        patterns |= {name: test for name, test in like.tests.items() if name != TRAINED and not test.detail}
    return Schedule(player, scoring, run.result.seed, patterns, request.worlds, request.episodes)


def _estimate(run: SavedRun, player: Player, due: Iterable[Test]) -> dict[str, Any]:
    """What `--dry-run` gives. Steps are estimated from the stored episodes, or else from those of selection."""
    result, tests = run.result, {}
    usual = result.evaluation_steps / (max(len(result.curve), 1) * result.validation.played)
    for test in due:
        episodes = len(Playing(player, test, record=False).places) * (test.campaign or 1)
        limit = player.options(test).get("time_limit") or player.game.time_limit
        stored = run.episodes(test.name)["steps"]
        length = min(stored.mean() if len(stored) else usual or limit, limit)
        steps = {"steps": round(episodes * length), "max_steps": episodes * limit}
        tests[test.name] = {"episodes": episodes, **steps}
    totals = {key: sum(own[key] for own in tests.values()) for key in ("episodes", "steps", "max_steps")}
    return {"run": str(run.folder), **totals, "tests": tests}


def score_run(run: SavedRun, request: Request) -> dict[str, Any]:
    """Play what a run's scores lack, and all that may have changed."""
    player, like = reopened(run, request.agent, request.env, verify=not request.dry_run), request.like
    with RunFolder(run.folder, run.result).locked(wait=True):
        scores = load_scores(run.folder)  # another command may have added to them
        if not scores or (request.suite and scores.scoring.fixed() != request.suite.fixed()):
            scores = Scores(label=request.label or run.result.agent, weights_sha256=run.result.weights_sha256)
        scorer = Scorer(run, player, request.agent, scores, request.reuse)
        schedule = _schedule(run, player, request, scores)
        tests, failure = schedule.tests(), request.failure or (like or scores).failure
        # These are details that only an earlier release played.
        others = [t for name, t in scores.tests.items() if t.detail and not t.wiped and name not in tests]
        if request.tests:
            due = scorer.due(_named(tests, request.tests))
        elif like:
            due = scorer.due(test for name, test in tests.items() if name in (TRAINED, *like.tests))
        else:
            due = scorer.due([*tests.values(), *others])
        if request.dry_run:
            plays_at_random = due and not (failure or says_what_fails(player.game))
            return _estimate(run, player, [*due, random_test(player.game)] if plays_at_random else due)
        unplayable = [shift for shift in schedule.shifts().values() if not is_playable(shift)]
        names = [test.name for test in (*tests.values(), *unplayable, *others)]
        is_as_asked = scores.failure == failure and scores.scoring == schedule.scoring
        if due or not is_as_asked or scores.tests.keys() - names:
            scores = scorer.score(schedule.scoring, names, due, failure)
    return summary_of(replace(run, scores=scores))


def _differences(run: SavedRun, request: Request) -> Iterator[str]:
    if (scores := run.scores) is None:
        raise F3Error(f"{run.folder} has no scores to check. Run `f3 score` on it first.")
    for name in request.shifts:
        if name.startswith(GYM_PREFIX):
            load_game(name)  # a saved shift names no module to import
    player = reopened(run, request.agent, request.env, verify=False)
    if is_edited(run.result, request.agent):
        yield f"The source of {run.result.agent} has changed since it was trained"
    for name, shift in Schedule(player, scores.scoring, run.seed).shifts().items():
        if name in scores.tests and scores.tests[name].env_args != shift.env_args:
            yield f"The shift {name} is recorded with other options than it should have"
    tests = _named(scores.tests, request.tests) if request.tests else scores.tests.values()
    yield from Scorer(run, player, request.agent, scores, reuse=False).differences(tests)


def _played(run: SavedRun | Path, request: Request) -> dict[str, Any]:
    """A run with a folder comes as its result's file, since the episodes of many runs would not fit in memory."""
    run = next(read_runs(run)) if isinstance(run, Path) else run
    if run.result.in_text:
        return dict(pkgutil.resolve_name(TEXT_SCORER)(run, request))
    if request.check:
        return {"differences": list(_differences(run, request))} | summary_of(run)
    return score_run(run, request)


def _runs(folders: Iterable[Folder]) -> Iterator[SavedRun]:
    files = []
    for folder in map(Path, folders):
        found, unfinished = run_files(folder)
        if not found:
            raise F3Error(
                f"There is no finished run in {folder}. Name the --out folder of `f3 train` or `f3 bench`."
            )
        for run in unfinished:
            _LOG.warning("%s", run.notice)
        files += found
    return (run for file in files for run in read_runs(file))


def score(
    runs: Folder | Iterable[Folder],
    *,
    check: bool = False,
    shifts: Iterable[str] = (),
    agent: AgentSource | None = None,
    env: GameSource | None = None,
    label: str | None = None,
    shift_args: Mapping[str, Mapping[str, Any]] | None = None,
    workers: int = 1,
    tests: Iterable[str] = (),
    worlds: int | None = None,
    episodes: int | None = None,
    like: Folder | None = None,
    reuse: bool = False,
    dry_run: bool = False,
    max_calls: int | None = None,
    fail_below: float | None = None,
) -> list[dict[str, Any]]:
    """Score each finished run in these folders, save its scores beside it, and give its `profile`.

    `shifts` are level files, world names or other envs ("gym:ID") to score as well. `shift_args` are env options by
    a shift's name, as in {"heavy": {"g": 14}}, and a list of values gives a curve. `tests` names the only tests to
    play. `worlds` and `episodes` set each test's size, and `like` is a scored run whose tests and seeds to take.
    With `reuse`, stored episodes of your own env or function are not played again. `dry_run` gives only the number
    of `episodes` and `steps`. With `check` nothing is saved: the stored tests are played again, and `differences`
    describes each episode that differs. `agent` and `env` are as in `evaluate`. Where those are names, `workers` runs
    are played at a time. `label` names the runs' method. An episode whose return is under `fail_below` has failed.
    Each text player is called `max_calls` times at most.
    """
    label, workers, unchecked = checked_label(label), whole_number("workers", workers, 1, 1024), 0
    model = None if like is None else next(_runs([like]))
    if model and not model.scores:
        raise F3Error(
            f"--like needs a scored run, and {model.folder} has no scores. Run `f3 score` on it first."
        )
    request = Request(
        agent,
        env,
        [shifts] if isinstance(shifts, str) else list(map(os.fspath, shifts)),
        shift_args or {},
        [tests] if isinstance(tests, str) else list(tests),
        None if worlds is None else whole_number("--worlds", worlds, 1, MAX_WORLDS),
        None if episodes is None else whole_number("--episodes", episodes, 1, MAX_EPISODES),
        model.scores if model else None,
        reuse,
        asked_rule(fail_below),
        None if max_calls is None else whole_number("--max-calls", max_calls, 1),
        check,
        dry_run,
    )
    if check and (label or shift_args or worlds or episodes or like or dry_run or request.failure):
        raise F3Error(
            "--check plays the stored tests and saves nothing, so it takes no option that changes the tests or the "
            "label. To check only some tests, use --tests."
        )
    summaries, tasks = list[dict[str, Any] | None](), []
    for run in _runs([runs] if isinstance(runs, str | os.PathLike) else runs):
        archived = not run.folder.is_dir()
        if archived and not check and (request.changes_tests or label or dry_run):
            raise F3Error(
                f"{run.folder} is in an archive, which takes no new test or label. Use `f3 eval --worlds`."
            )
        if model and model.result.env != run.result.env:
            raise F3Error(
                f"--like names a run on {model.result.env}, and {run.folder} is on {run.result.env}."
            )
        if label and not dry_run:
            run = replace(run, result=RunFolder(run.folder, run.result).labelled(run.result, label))
        if check and archived and not policy_file(run):
            unchecked += 1
        elif check or dry_run or request.changes_tests or not run.scores or request.can_play(run):
            source = run if archived else run.folder / RESULT_FILE
            tasks.append(functools.partial(_played, source, request))
            summaries.append(None)
        else:
            summaries.append(summary_of(run, stored=not archived))
    if not summaries:
        raise F3Error(
            "None of these runs can be checked: an archive holds no policies, and none is a shipped one."
        )
    if unchecked:
        _LOG.warning("%d archived runs were not checked, since their policies are not shipped.", unchecked)
    are_names = all(isinstance(source, str | None) for source in (agent, env))
    played = iter(results_of(tasks, workers if are_names else 1))
    return [summary or next(played) for summary in summaries]
