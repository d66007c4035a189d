"""Optional TensorBoard logs of a run's boundaries."""

import contextlib
import importlib.util
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from f3_agents.storage.records import CurveRow
from f3_envs.errors import F3Error


@contextlib.contextmanager
def tensorboard_log(folder: Path) -> Iterator[Callable[[CurveRow], None]]:
    if importlib.util.find_spec("tensorboard") is None:
        raise F3Error("TensorBoard is not installed. In the project's folder: pip install '.[tensorboard]'")
    writer: Any = importlib.import_module("torch.utils.tensorboard").SummaryWriter(str(folder))

    def log(row: CurveRow) -> None:
        for key, value in row.items():
            if "_" in key and isinstance(value, int | float):
                writer.add_scalar(key.replace("_", "/", 1), value, row["steps"])
        writer.flush()

    with contextlib.closing(writer):
        yield log
