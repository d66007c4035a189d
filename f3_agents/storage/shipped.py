"""The trained policies that come with the package."""

import os
from pathlib import Path

from f3_envs.errors import F3Error, unknown

FOLDER = Path(__file__).parents[1] / "policies"


def shipped_policies() -> dict[str, Path]:
    """By name, which is `GAME-AGENT`."""
    return {file.stem: file for file in sorted(FOLDER.glob("*.safetensors"))}


def policy_path(source: str | os.PathLike[str]) -> Path:
    """A path that exists wins over a shipped policy's name. Names ignore case."""
    path = Path(source)
    if path.exists() or path.suffix or path.name != os.fspath(source):
        return path
    shipped = shipped_policies()
    for name, file in shipped.items():
        if name.lower() == path.name.lower():
            return file
    raise F3Error(
        f"There is no policy file or folder {path}. {unknown('shipped policy', path.name, shipped)}"
    )
