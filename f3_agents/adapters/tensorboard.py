"""Optional TensorBoard logs of a run's checkpoints."""

import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path

from f3_agents.agents.interface import SHARE_DONE
from f3_agents.storage.machine import extra
from f3_agents.storage.records import LOG_COLUMN, CurveRow


@contextlib.contextmanager
def tensorboard_log(folder: Path, budget: int) -> Iterator[Callable[[CurveRow], None]]:
    writer = extra("torch.utils.tensorboard", "tensorboard").SummaryWriter(str(folder))
    last = 0

    def log(row: CurveRow) -> None:
        nonlocal last
        step = int(row["steps"] or 0)
        if row["boundary"] and step <= last:  # an offline learner is spread over the budget, as in a report
            step = max(round(float(row.get(LOG_COLUMN + SHARE_DONE) or 0) * budget), last + 1)
        last = step
        for key, value in row.items():
            if "_" in key and isinstance(value, int | float):
                writer.add_scalar(key.replace("_", "/", 1), value, step)
        writer.flush()

    with contextlib.closing(writer):
        yield log
