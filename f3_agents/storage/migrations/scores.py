"""Scores of format 1, which held episodes by group and pass, as the tests of format 2."""

import collections
import functools
import itertools
import json
from collections.abc import Iterator
from typing import Any, TypeAlias

from f3_agents.storage.episodes import Episodes, wins_earn_less
from f3_agents.storage.exposure import known_worlds, recorded_worlds
from f3_agents.storage.migrations.runs import current_game
from f3_agents.storage.records import PASSES, GameFacts, Result
from f3_agents.storage.tests import EXTRA, STICKY, TRAINED, TUNING, UNSEEN
from f3_envs.game import NOVEL_TIER
from f3_envs.registry import load_game
from f3_envs.worlds.plans import WorldPlan
from f3_envs.worlds.twins import twins_among

Columns: TypeAlias = dict[str, list[Any]]
_NOT_THE_TASK = ("sticky", "threads", "checkpoint_starts", "start_shift", "obs_mode", "full_action_space")


def _parts(episodes: list[dict[str, Any]]) -> dict[str, Columns]:
    """By `group/pass`. A folder's file has a dict for each episode, and an archive has one for each part."""
    parts: dict[str, Columns] = {}
    for row in episodes:
        columns = parts.setdefault(f"{row['group']}/{row['pass']}", row.get("columns", {}))
        for key, value in () if "columns" in row else row.items():
            columns.setdefault(key, []).append(value)
    return parts


@functools.lru_cache(maxsize=256)
def _twins(env: str, plan: str, names: tuple[str, ...]) -> set[str]:
    game, known = load_game(env), WorldPlan(**json.loads(plan))
    return twins_among(list(recorded_worlds(game, names, known.levels)), known_worlds(game, known))


def _mark_twins(columns: Columns, result: Result) -> None:
    """Version 0.1 called near-duplicates unseen."""
    marks = list(zip(columns["world"], columns["exposure"], strict=True))
    if names := tuple(dict.fromkeys(world for world, mark in marks if mark == "unseen")):
        twins = _twins(result.env, json.dumps(result.worlds.to_dict()), names)
        columns["exposure"] = [
            "twin" if world in twins and mark == "unseen" else mark for world, mark in marks
        ]


def _with_main_metric(game: GameFacts | None, parts: dict[str, Columns]) -> dict[str, Any] | None:
    """Version 0.2 ranked every Gymnasium env by completion. That stands where these episodes show a goal."""
    if game is None or game.detail != "return":
        return None
    played = Episodes.joined(map(Episodes.from_columns, parts.values()))
    wins = sorted({episode.steps: episode.total_reward for episode in played if episode.completed}.items())
    pays_to_last = len(wins) > 1 and all(a[1] < b[1] for a, b in itertools.pairwise(wins))
    is_goal = not (pays_to_last or wins_earn_less(played) if wins else played["return"].any())
    metric = "completion" if is_goal else "return"
    reason = f"The main metric is {metric}, going by the stored episodes. `f3 score --env` asks the env."
    return game.replace(headline=metric, headline_reason=reason).to_dict()


def _from_first_releases(saved: dict[str, Any], parts: dict[str, Columns], result: Result) -> dict[str, Any]:
    for columns in () if saved.get("twins_marked") else parts.values():
        _mark_twins(columns, result)
    return saved | {
        # Version 0.2 listed a user's shift as played where its worlds were test worlds, and never showed it.
        "shifts": {
            name: shift
            for name, shift in (saved.get("shifts") or {}).items()
            if f"shift:{name}/clean" in parts or shift.get("left_out")
        },
        "env_args": {key: value for key, value in result.env_args.items() if key not in _NOT_THE_TASK},
        "aids": [],
        "game": _with_main_metric(result.game, parts),
    }


def _add_replays(parts: dict[str, Columns], replays: list[dict[str, Any]]) -> None:
    """Each replay was the first episode on its world, in the first of these groups that had any."""
    for part in [name for name in ("test", "extra", "validation", "train") if f"{name}/clean" in parts][:1]:
        columns = parts[f"{part}/clean"]
        columns["actions"] = [None] * len(columns["world"])
        for replay in replays:
            if replay["world"] in columns["world"] and isinstance(replay["actions"][0], int):
                row = columns["world"].index(replay["world"])
                columns["actions"][row] = " ".join(map(str, replay["actions"]))


def _novel_or_not(columns: Columns, novel: bool) -> Columns:
    kept = [(tier == NOVEL_TIER) == novel for tier in columns["tier"]]
    return {key: list(itertools.compress(own, kept)) for key, own in columns.items()}


def _tests(saved: dict[str, Any], parts: dict[str, Columns]) -> Iterator[tuple[dict[str, Any], Columns]]:
    main, held_out = (UNSEEN, "test") if saved["scoring"]["test"] else (TUNING, "extra")
    names = {
        "train/clean": TRAINED,
        "extra/clean": EXTRA,
        f"{held_out}/clean": main,
        f"{held_out}/sticky": STICKY,
    }
    for part, columns in parts.items():
        group, _, kind = part.rpartition("/")
        test: dict[str, Any] = {"name": names.get(part, part), "stream": part, "detail": part not in names}
        test["env_args"] = {STICKY: PASSES[STICKY]} if kind == STICKY else {}
        if group == held_out:
            yield test | {"paired": kind == STICKY}, _novel_or_not(columns, False)
            if NOVEL_TIER in columns["tier"]:
                is_row = kind == "clean" and f"shift:{NOVEL_TIER}/clean" not in parts
                novel = test | {"name": NOVEL_TIER if is_row else part, "detail": not is_row}
                yield novel, _novel_or_not(columns, True)
        elif not group.startswith("shift:"):
            yield test, columns
    for name, shift in saved["shifts"].items():
        stream = f"shift:{name}/clean"
        test = {key: value for key, value in shift.items() if key != "trained_on"}
        test |= {"name": name, "stream": stream, "paired": not shift["worlds"]}
        if stream in parts or name not in (STICKY, NOVEL_TIER):
            yield test, parts.get(stream, {})
        if wiped := parts.get(part := f"shift:{name}/wiped"):
            yield test | {"name": part, "wiped": True, "detail": True}, wiped


def current_scores(saved: dict[str, Any], result: Result) -> dict[str, Any]:
    if saved["format"] > 1:
        return saved
    parts = _parts(saved["episodes"])
    saved = saved if "due" in saved else _from_first_releases(saved, parts, result)
    _add_replays(parts, saved["replays"])
    scoring, tests, episodes = saved["scoring"], {}, {}
    for test, columns in _tests(saved, parts):
        # A campaign on Rulebook is named by its first world, which its siblings `NAME+N` follow.
        counts = collections.Counter(
            w for w in columns.get("world", ()) if "+" not in w or w.startswith("file:")
        )
        texts = result.worlds.levels | scoring["levels"] | test.get("levels", {})
        tests[test["name"]] = test | {
            "worlds": list(counts),
            "levels": {name: text for name, text in texts.items() if name in counts},
            "episodes": max(counts.values(), default=1),
            "seed": result.seed,
        }
        episodes[test["name"]] = columns
    first = (TRAINED, UNSEEN, TUNING, NOVEL_TIER)
    tests = {name: tests[name] for name in first if name in tests} | tests
    shifts = {name: shift | {"name": name} for name, shift in scoring.get("shifts", {}).items()}
    kept = ("label", "weights_sha256", "commit", "cpu_seconds", "env_args", "aids")
    return {key: saved.get(key) for key in kept} | {
        "code": None,
        "game": current_game(saved.get("game")),
        "scoring": scoring | {"shifts": shifts},
        "tests": tests,
        "episodes": episodes,
    }
