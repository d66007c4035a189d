"""What a Stable-Baselines3 update measures, passed on to `run.log`."""

import numbers
from typing import Any

from stable_baselines3.common.logger import Logger

from f3_agents.training.run import Run


class RunLogger(Logger):
    """SB3 clears its records only when it prints them, so each is passed on as it is made."""

    def __init__(self, run: Run) -> None:
        super().__init__(None, [])
        self._run = run

    def record(self, key: str, value: Any, exclude: str | tuple[str, ...] | None = None) -> None:
        # What SB3 keeps from TensorBoard is a count of updates, which a resumed run begins again.
        if key.startswith("train/") and isinstance(value, numbers.Real) and exclude != "tensorboard":
            self._run.log(key.removeprefix("train/"), value)
