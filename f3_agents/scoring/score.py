"""`score`: give finished runs the scores that the bench would, or check the ones that they have."""

import functools
import logging
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from f3_agents.agents.loading import AgentSource, agent_class
from f3_agents.agents.settings import plain
from f3_agents.evaluation.shifts import TRAINED, TUNING, UNSEEN, ShiftSpec, own_shift, sibling_shift
from f3_agents.results.advice import advice, collapsed
from f3_agents.scoring.files import load_scores, save_scores
from f3_agents.scoring.playing import differences_from, scored
from f3_agents.scoring.reopening import (
    agent_is_edited,
    needs_agent,
    policy_file,
    reopened,
    require_same_play,
)
from f3_agents.scoring.runs import (
    UNTRAINED,
    SavedRun,
    ScoredRun,
    run_files,
    saved_runs,
    unfinished_runs,
)
from f3_agents.scoring.schedule import lacking_shifts, wanted_shifts
from f3_agents.scoring.scores import Scoring
from f3_agents.storage.bundle import Bundle
from f3_agents.storage.folder import RESULT_FILE, RunFolder
from f3_agents.storage.policyfile import POLICY_FILE
from f3_agents.training.preparation import checked_label
from f3_envs.arguments import whole_number
from f3_envs.errors import F3Error
from f3_envs.game import ADAPT, Game, Shift, shifts_along
from f3_envs.processes import results_of
from f3_envs.registry import GAMES, GYM_PREFIX, GameSource, load_game
from f3_envs.worlds.levelfiles import split_file_name
from f3_envs.worlds.names import FILE_PREFIX
from f3_envs.worlds.sets import WorldSet

Folder: TypeAlias = str | os.PathLike[str]

STANDARD = Scoring(test=True, episodes=3, worlds=[], levels={})
_LOG = logging.getLogger(__name__)


def _runs(given: Iterable[Folder]) -> Iterator[SavedRun]:
    files = []
    for folder in map(Path, given):
        if not (found := run_files(folder)):
            raise F3Error(
                f"There is no finished run in {folder}. Name the --out folder of `f3 train` or `f3 bench`."
            )
        for run in unfinished_runs(folder):
            _LOG.warning("%s", run.notice)
        files += found
    return (run for file in files for run in saved_runs(file))


def _names_for(worlds: str) -> list[str]:
    """What a shift on these worlds may be called, the shortest first."""
    location = split_file_name(worlds)[0]
    path, numbers = Path(location).expanduser().resolve(), worlds.removeprefix(FILE_PREFIX)[len(location) :]
    shorter = [
        path.stem,
        f"{path.parent.name}/{path.stem}",
        f"{path.parent.name}/{path.name}",
        path.as_posix(),
    ]
    return [name + numbers for name in shorter] if path.exists() else [worlds]


def _files_of(shift: ShiftSpec) -> set[Path]:
    return {Path(split_file_name(name)[0]).expanduser().resolve() for name in shift.levels}


def _with_worlds(scoring: Scoring, game: Game, given: Sequence[str]) -> Scoring:
    """A name that is taken passes only to the same levels, or to a later state of the same file."""
    shifts, choices = (
        dict(scoring.shifts),
        list({tuple(_names_for(worlds)): worlds for worlds in given}.items()),
    )
    for names, worlds in choices:
        shift = own_shift(game, names[-1], Shift(), WorldSet(game, worlds))
        taken = {
            TRAINED,
            UNSEEN,
            TUNING,
            *game.shifts,
            *(n for other, _ in choices if other != names for n in other),
        }
        same = {
            name
            for name, old in shifts.items()
            if old.content == shift.content or (not old.env_args and _files_of(old) & _files_of(shift))
        }
        free = [name for name in names if name not in taken and name not in shifts]
        name = next(iter([name for name in names if name in same] + free), names[-1])
        shifts[name] = shift
        if name not in wanted_shifts(game, scoring.replace(shifts=shifts)):
            raise F3Error(f"{worlds} are test worlds, and this run was made with `test = false`.")
    return scoring.replace(shifts=shifts)


class Asked(NamedTuple):
    """The shifts of one command."""

    places: list[str]  # level files, world names and other envs
    options: Mapping[str, Any]  # by the shift's name

    def added_to(self, scoring: Scoring, game: Game) -> Scoring:
        """A name that is given again takes the place of its earlier shift, or of all of its curve."""
        siblings = [name for name in self.places if name.startswith(GYM_PREFIX)]
        found = {name.rpartition(":")[2]: sibling_shift(game, name) for name in siblings}
        for name, env_args in self.options.items():
            if not (isinstance(env_args, Mapping) and env_args):
                raise F3Error(f"Give a shift as NAME.KEY=VALUE, such as heavy.g=14, not {name}={env_args!r}.")
            found |= shifts_along(name, plain(env_args))
        shifts = {n: s for n, s in scoring.shifts.items() if not (s.curve and s.curve[0] in self.options)}
        shifts |= {name: own_shift(game, name, shift, WorldSet(game, ())) for name, shift in found.items()}
        places = [name for name in self.places if name not in siblings]
        return _with_worlds(scoring.replace(shifts=shifts), game, places)


def _is_complete(run: SavedRun, agent: AgentSource | None, env: GameSource | None) -> bool:
    """A scored run that cannot be played is shown as it is."""
    folder, result, scores = run
    game = result.env if result.env in GAMES else env
    if scores is None:
        return False
    if game is None or (needs_agent(result) and agent is None) or not (folder / POLICY_FILE).exists():
        return True
    return not lacking_shifts(load_game(game).under(result.env_args), scores.scoring, scores)


def _completed(run: SavedRun, asked: Asked, agent: AgentSource | None, env: GameSource | None) -> SavedRun:
    subject, result = reopened(run, agent, env), run.result
    edited = agent_is_edited(result, agent)
    if edited:
        require_same_play(run, subject)
    with RunFolder(run.folder, result).locked(wait=True) as folder:
        earlier = load_scores(run.folder)  # another command may have added to them
        scoring = asked.added_to(earlier.scoring if earlier else STANDARD, subject.game)
        scores = scored(subject, result.agent, result.seed, scoring, earlier)
        save_scores(run.folder, scores)
        if not edited:
            folder.keep_sources(
                Bundle.of(agent_class(agent if agent and needs_agent(result) else result.agent), subject.game)
            )
    return run._replace(scores=scores)


def _checked(run: SavedRun, agent: AgentSource | None, env: GameSource | None) -> list[str]:
    if run.scores is None:
        raise F3Error(f"{run.folder} has no scores to check. Run `f3 score` on it first.")
    edited = [f"The source of {run.result.agent} has changed since it was trained"]
    found = list(differences_from(run.scores, reopened(run, agent, env), run.result.seed))
    return edited + found if agent_is_edited(run.result, agent) else found


def _summary(saved: SavedRun) -> dict[str, Any]:
    run = ScoredRun.of(saved.folder / RESULT_FILE, saved)
    assert run.table is not None
    tests, untrained = run.table.tests(), [f"This run {UNTRAINED}."] * run.result.selected_untrained
    profile = {name: test.scores.mean(run.game.headline) for name, test in tests.items()}
    levels = tests[ADAPT].by_level if ADAPT in tests else None
    curves: dict[str, dict[str, Any]] = {}
    for name, (curve, option, value) in ((name, test.curve) for name, test in tests.items() if test.curve):
        curves.setdefault(curve, {"option": option, "values": [], "scores": []})["values"].append(value)
        curves[curve]["scores"].append(profile[name])
    fallen = collapsed(profile) if run.game.headline != "return" else []
    in_use = {"agent": run.result.agent, "plan": run.result.plan} | run.conditions.trained_under
    return {
        "run": str(run.folder),
        "agent": run.label,
        "env": run.result.env,
        "plan": run.result.plan,
        "seed": run.seed,
        "track": run.conditions.track,
        "conditions": run.conditions.to_dict(),
        "metric": run.game.headline,
        "metric_reason": run.game.headline_reason,
        "profile": profile,
        "curves": curves,
        "by_level": levels and [scores.mean(run.game.headline) for scores in levels.kept],
        "by_level_wiped": levels and [scores.mean(run.game.headline) for scores in levels.wiped],
        "presumed_unseen": run.table.presumes_unseen,
        "inert": [name for name, test in tests.items() if test.inert],
        "worlds": {name: len(test.scores) for name, test in tests.items()},
        "trained_on": [name for name, test in tests.items() if test.trained_on],
        "left_out": {
            name: shift.left_out for name, shift in run.table.record.shifts.items() if shift.left_out
        },
        "notice": " ".join(run.table.notices + untrained),
        "remedies": {test: text for test in fallen if (text := advice(test, run.game.family, in_use))},
    }


def _played(
    run: SavedRun | Path,
    check: bool,
    asked: Asked,
    agent: AgentSource | None,
    env: GameSource | None,
    label: str | None,
) -> dict[str, Any]:
    """A run with a folder comes as its result's file, since the episodes of many would not fit in memory."""
    run = next(saved_runs(run)) if isinstance(run, Path) else run
    if not check:
        return _labelled(_completed(run, asked, agent, env), label)
    for name in asked.places:
        if name.startswith(GYM_PREFIX):
            load_game(name)  # a saved shift names no module to import
    differences = _checked(run, agent, env)
    return _summary(run) | {"differences": differences}


def _labelled(run: SavedRun, label: str | None) -> dict[str, Any]:
    return _summary(run._replace(result=RunFolder(*run[:2]).labelled(run.result, label)))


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
) -> list[dict[str, Any]]:
    """Score each finished run in these folders, save its scores beside it, and give its `profile`.

    `shifts` are level files, world names or other envs ("gym:ID") to score as well. `shift_args` are env options by
    a shift's name, as in {"heavy": {"g": 14}}; a list of values gives a curve. `label` names the runs' method. With
    `check` nothing is saved: all that the scores should hold is played, and `differences` describes what is otherwise.
    `agent` and `env` are as in `evaluate`. Where those are names, `workers` runs are played at a time.
    """
    label, workers, unchecked = checked_label(label), whole_number("workers", workers, 1, 1024), 0
    summaries, tasks = list[dict[str, Any] | None](), []
    asked = Asked([shifts] if isinstance(shifts, str) else list(map(os.fspath, shifts)), shift_args or {})
    if check and (label or shift_args):
        raise F3Error("--check saves nothing. Give --label or --shift-arg in a command of its own.")
    for run in _runs([runs] if isinstance(runs, str | os.PathLike) else runs):
        archived = not run.folder.is_dir()
        if archived and (any(asked) or label):
            raise F3Error(
                f"{run.folder} is in an archive, which takes no shift or label. Use `f3 eval --worlds`."
            )
        if check and archived and not policy_file(run):
            unchecked += 1
        elif check or any(asked) or not _is_complete(run, agent, env):
            where = run if archived else run.folder / RESULT_FILE
            tasks.append(functools.partial(_played, where, check, asked, agent, env, label))
            summaries.append(None)
        else:
            summaries.append(_labelled(run, label))
    if not summaries:
        raise F3Error(
            "None of these runs can be checked: an archive holds no policies, and none is a shipped one."
        )
    if unchecked:
        _LOG.warning("%d archived runs were not checked, since their policies are not shipped.", unchecked)
    are_names = all(isinstance(source, str | None) for source in (agent, env))
    played = iter(results_of(tasks, workers if are_names else 1))
    return [summary or next(played) for summary in summaries]
