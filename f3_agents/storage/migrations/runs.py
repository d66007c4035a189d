"""Bringing what earlier releases saved about a run to today's keys, as it loads."""

import ast
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from f3_agents.agents.registry import AGENTS
from f3_agents.agents.sources import source_digest
from f3_agents.agents.tracks import MASKS, MEANINGS, PATHS, SIMULATOR, highest, shaping_of, track_of
from f3_envs.registry import GAMES
from f3_envs.sources import files_digest, module_file


def _current_conditions(
    saved: Any, built_in: str | None, env: str, settings: Mapping[str, Any], steps: int
) -> Any:
    """Versions 0.1 and 0.2 told of some aids and shifts in words, and put the zoo in tracks by name."""
    if not isinstance(saved, dict) or "aids" in saved:
        return saved
    view, starts = saved["view"], (part.partition("=") for part in saved["starts"].split(", "))
    is_learner = built_in in AGENTS and not AGENTS[built_in].baseline
    settings = settings if is_learner else {}
    aids = [aid for aid in (MASKS, MEANINGS) if aid in view] + [SIMULATOR] * (saved["access"] == "informed")
    aids += [PATHS] if settings.get("paths") and settings["view"] in ("shared", "compact", "detailed") else []
    knows_the_game = env in GAMES or saved.get("track") != "raw"
    track = (
        track_of(built_in, view, knows_the_game)
        if is_learner
        else saved.get("track") or track_of(built_in, view)
    )
    varied = {"sticky": saved["training_sticky"]} | {k: _number(v) for k, _, v in starts if v}
    return saved | {
        "track": highest([track], aids),
        "aids": sorted(aids),
        "tuned": is_learner and knows_the_game,
        "shaping": shaping_of(settings),
        "steps": steps,
        "trained_under": {key: value for key, value in varied.items() if value}
        | saved.get("trained_under", {}),
    }


def _number(text: str) -> float:
    return int(text) if text.isdigit() else float(text)


def current_game(saved: dict[str, Any] | None) -> dict[str, Any] | None:
    """Format 1 said only in words that worlds which count as different play alike."""
    return saved and {"one_level": "may be no new levels" in saved.get("doubt", "")} | saved


def current_result(saved: dict[str, Any]) -> dict[str, Any]:
    built_in = saved["agent"] if saved["agent_source_sha256"] is None else None
    steps = saved["budget"] + saved.get("unmetered_steps", 0)
    conditions = _current_conditions(saved["conditions"], built_in, saved["env"], saved["settings"], steps)
    parents = {"ancestors": [saved["started_from"]]} if saved["started_from"] else {}
    return parents | saved | {"conditions": conditions, "game": current_game(saved.get("game"))}


def current_history(
    saved: dict[str, Any], built_in: str | None, env: str, settings: Mapping[str, Any]
) -> dict[str, Any]:
    return saved | {
        "conditions": _current_conditions(saved["conditions"], built_in, env, settings, saved["steps"])
    }


def current_checkpoint(state: dict[str, Any]) -> dict[str, Any]:
    """The contract's own part of a checkpoint's state."""
    none = np.zeros(0, np.int64)
    ledger = {"unmetered_steps": 0, "played": none, "wrappers": {}} | state["ledger"]
    ledger["ended"] = np.array(ledger["ended"], float)
    ledger["envs"] = [{"histories": None} | env for env in ledger["envs"]]
    return state | {
        "ledger": ledger,
        "selector": {"allowance": None, "best_played": none} | state["selector"],
    }


def _files_beside(file: Path) -> list[Path]:
    """What earlier releases took for a file's sources, in the order in which they took the digest."""
    found = [file]
    for path in found:
        for node in ast.walk(ast.parse(path.read_bytes())):
            names = (
                [alias.name for alias in node.names] if isinstance(node, ast.Import | ast.ImportFrom) else []
            )
            if isinstance(node, ast.ImportFrom) and node.module:
                names = [node.module, *(f"{node.module}.{name}" for name in names)]
            for name in names:
                base = file.parent.joinpath(*name.split("."))
                beside = (base.with_name(f"{base.name}.py"), base / "__init__.py")
                found += [other for other in beside if other.is_file() and other not in found]
    return found


def has_source(cls: type, recorded: str | None) -> bool:
    """Whether a class's source is the one whose digest any release recorded."""
    file = module_file(cls.__module__)
    return recorded == source_digest(cls) or (
        file is not None and recorded == files_digest(_files_beside(file))
    )
