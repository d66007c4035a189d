"""Bringing the scores of earlier releases to today's keys, as they load."""

import functools
import itertools
import json
from typing import Any

from f3_agents.evaluation.episodes import Episode, wins_earn_less, with_twins
from f3_agents.evaluation.samples import known_worlds, recorded_worlds
from f3_agents.storage.records import GameFacts, Result
from f3_envs.registry import load_game
from f3_envs.worlds.plans import WorldPlan
from f3_envs.worlds.twins import twins_among

_STANDARD_SHIFTS = ["novel", "sticky", "distractors", "palette", "physics"]
_NOT_THE_TASK = ("sticky", "threads", "checkpoint_starts", "start_shift", "obs_mode", "full_action_space")


@functools.lru_cache(maxsize=256)
def _twins(env: str, plan: str, names: tuple[str, ...]) -> set[str]:
    game, known = load_game(env), WorldPlan(**json.loads(plan))
    return twins_among(list(recorded_worlds(game, names, known.levels)), known_worlds(game, known))


def _with_twins(result: Result, played: list[Episode]) -> list[Episode]:
    names = tuple(dict.fromkeys(episode.world for episode in played if episode.exposure == "unseen"))
    return (
        with_twins(played, _twins(result.env, json.dumps(result.worlds.to_dict()), names))
        if names
        else played
    )


def _from_first_release(saved: dict[str, Any], result: Result) -> dict[str, Any]:
    """Version 0.1 called twins unseen, and sampled the plan's training worlds, played or not."""
    episodes = {part: _with_twins(result, played) for part, played in saved["episodes"].items()}
    sample = dict.fromkeys(episode.world for episode in episodes.get(("train", "clean"), ()))
    return saved | {"episodes": episodes, "train_sample": list(sample)}


def _with_headline(game: GameFacts | None, played: list[Episode]) -> dict[str, Any] | None:
    """Version 0.2 ranked every outside env by completion. That stands where these episodes show a goal."""
    if game is None or game.detail != "return":
        return None
    won, lost = ([e for e in played if e.completed is outcome] for outcome in (True, False))
    pays_to_last = len({e.steps for e in won}) > 1 and all(
        a.total_reward < b.total_reward
        for a, b in itertools.pairwise(sorted({e.steps: e for e in won}.values(), key=lambda e: e.steps))
    )
    is_goal = not (pays_to_last or wins_earn_less(played) if won else any(e.total_reward for e in lost))
    metric = "completion" if is_goal else "return"
    reason = f"The headline is {metric}, going by the episodes that version 0.2 scored; `f3 score --env` asks the env."
    return game.replace(headline=metric, headline_reason=reason).to_dict()


def current_scores(saved: dict[str, Any], result: Result) -> dict[str, Any]:
    if "due" in saved:
        return saved
    if not saved.pop("twins_marked", False):
        saved = _from_first_release(saved, result)
    played = {group.partition(":")[2] for group, _ in saved["episodes"]}
    return saved | {
        # Version 0.2 listed a user's shift as played where its worlds were test worlds, and never showed it.
        "shifts": {
            name: shift
            for name, shift in (saved.get("shifts") or {}).items()
            if name in played or name not in saved["scoring"].get("shifts", {}) or shift.get("left_out")
        },
        "due": _STANDARD_SHIFTS if saved.get("shifts") else [],
        "env_args": {key: value for key, value in result.env_args.items() if key not in _NOT_THE_TASK},
        "aids": [],
        "game": _with_headline(result.game, [e for own in saved["episodes"].values() for e in own]),
    }
