"""The settings that an earlier release recorded, as the present version of their agent takes them.

The tables name the zoo's settings classes. An entry also applies to every subclass, a user's included.
"""

from collections.abc import Mapping
from typing import Any

from f3_agents.agents.settings import plain

REMOVED: dict[str, tuple[str, ...]] = {
    "LifetimeSettings": ("learning",),
    "QSettings": ("death_ends",),
    "RawSettings": ("packed",),
}

# Each value describes the releases that lacked the setting. Today's default could give another network, as
# `paths` does, or make a stored policy play otherwise, or misstate how a run was trained.
ADDED: dict[str, dict[str, Any]] = {
    "F3Settings": {
        "objects": False,
        "without": [],
        "doubt": False,
        "calibration": False,
    },
    "GASettings": {"crossover": 0.0},
    "GenerationSettings": {"change_cost": 0.0},
    "GradientSettings": {"paths": False},
    "NeatSettings": {"full_links": 0, "new_weight": 2.0},
    "RawSettings": {"bound_cost": 0.0},
    "SearchSettings": {"heats": 1, "final_mutation": 1.0, "weight_decay": 0.0},
}

NEARLY_GREEDY = 1e-9  # a temperature that differs from 0 only in breaking exact ties at random


def comparable(saved: Mapping[str, Any]) -> dict[str, Any]:
    """The settings of `ppo-raw` or of a method built on it, as today's would be. It needs no class, and so no torch."""
    if not {"muon_rate", "idle_cost", "trail"} <= saved.keys() or "bound_cost" in saved:
        return dict(saved)
    return ADDED["RawSettings"] | {k: v for k, v in saved.items() if k not in REMOVED["RawSettings"]}


def current_settings(cls: type, saved: Mapping[str, Any]) -> dict[str, Any]:
    """The settings with which the agent `cls` opens a file that recorded `saved`. Today's pass unchanged."""
    model: Any = getattr(cls, "Settings", None)
    bases = [b.__name__ for b in getattr(model, "__mro__", ()) if b.__module__.startswith("f3_agents.zoo.")]
    settings = dict(saved)
    for base in bases:
        settings = plain(ADDED.get(base, {})) | settings
        for name in REMOVED.get(base, ()):
            if name not in model.model_fields:  # a subclass may have a setting of its own by that name
                settings.pop(name, None)
    if "F3Settings" in bases:
        # The induced rules took the cell model's place, and two parts of the object model are gone.
        settings["induction"] = settings.pop("cells", False) or settings.get("induction", True)
        settings["without"] = [name for name in settings["without"] if name not in ("order", "jumping")]
    # Lifetime Q-learning allowed greedy play, but the policy gradient has to sample its actions.
    if "LifetimeSettings" in bases and settings.get("temperature") == 0:
        settings["temperature"] = NEARLY_GREEDY
    return settings
