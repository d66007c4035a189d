"""Bringing what earlier releases saved about a run to today's keys, as it loads."""

from typing import Any

from f3_agents.contract.agents.tracks import MASKS, MEANINGS, SIMULATOR, highest, track_of


def _current_conditions(saved: Any, built_in: str | None, steps: int) -> Any:
    """Versions 0.1 and 0.2 told of aids and shifts in words. 0.1 kept no track, and played only our games."""
    if not isinstance(saved, dict) or "aids" in saved:
        return saved
    view, starts = saved["view"], (part.partition("=") for part in saved["starts"].split(", "))
    aids = [aid for aid in (MASKS, MEANINGS) if aid in view] + [SIMULATOR] * (saved["access"] == "informed")
    varied = {"sticky": saved["training_sticky"]} | {k: _number(v) for k, _, v in starts if v}
    return saved | {
        "track": highest([saved.get("track") or track_of(built_in, view)], aids),
        "aids": aids,
        "steps": steps,
        "trained_under": {key: value for key, value in varied.items() if value}
        | saved.get("trained_under", {}),
    }


def _number(text: str) -> float:
    return int(text) if text.isdigit() else float(text)


def current_result(saved: dict[str, Any]) -> dict[str, Any]:
    built_in = saved["agent"] if saved["agent_source_sha256"] is None else None
    steps = saved["budget"] + saved.get("unmetered_steps", 0)
    parents = {"ancestors": [saved["started_from"]]} if saved["started_from"] else {}
    return parents | saved | {"conditions": _current_conditions(saved["conditions"], built_in, steps)}


def current_history(saved: dict[str, Any], built_in: str | None) -> dict[str, Any]:
    return saved | {"conditions": _current_conditions(saved["conditions"], built_in, saved["steps"])}
