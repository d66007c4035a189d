"""Optional TensorBoard logs of a run's boundaries."""

import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path

from f3_agents.storage.machine import extra
from f3_agents.storage.records import CurveRow


@contextlib.contextmanager
def tensorboard_log(folder: Path) -> Iterator[Callable[[CurveRow], None]]:
    writer = extra("torch.utils.tensorboard", "tensorboard").SummaryWriter(str(folder))

    def log(row: CurveRow) -> None:
        for key, value in row.items():
            if "_" in key and isinstance(value, int | float):
                writer.add_scalar(key.replace("_", "/", 1), value, row["steps"])
        writer.flush()

    with contextlib.closing(writer):
        yield log
