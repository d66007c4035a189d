"""The settings that an earlier release recorded, as the present version of their agent takes them."""

from collections.abc import Mapping
from typing import Any

from f3_agents.agents.settings import Settings, plain


def current_settings(cls: type, saved: Mapping[str, Any]) -> dict[str, Any]:
    """Saved settings gain the values that they imply for settings that did not exist yet."""
    model = getattr(cls, "Settings", None)
    former = model.former_values() if isinstance(model, type) and issubclass(model, Settings) else {}
    return dict(plain(former) | saved)
