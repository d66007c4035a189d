"""The public name of the ARC toolkit's env."""

from f3_envs.outside.arc import ArcEnv

__all__ = ["ArcEnv"]
