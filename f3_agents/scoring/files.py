"""The file of scores in a run's folder."""

import gzip
import json
import zlib
from pathlib import Path

from f3_agents.scoring.migrations import current_scores
from f3_agents.scoring.scores import SCORES_FILE, SCORES_FORMAT, Scores, episodes_by_part
from f3_agents.storage.files import check_format, write_atomically
from f3_agents.storage.folder import read_result
from f3_envs.errors import Damaged, F3Error


def save_scores(folder: Path, scores: Scores) -> None:
    data = scores.replace(episodes={}).to_dict() | {"episodes": list(scores.rows())}
    text = json.dumps(data, separators=(",", ":"), allow_nan=False)
    write_atomically(folder / SCORES_FILE, gzip.compress(text.encode(), mtime=0))


def load_scores(folder: Path) -> Scores | None:
    """None for a run that has not been scored."""
    path = folder / SCORES_FILE
    if not path.exists():
        return None
    try:
        data = dict(json.loads(gzip.decompress(path.read_bytes())))
        check_format(path, data.get("format"), SCORES_FORMAT)
        data = current_scores(data | {"episodes": episodes_by_part(data["episodes"])}, read_result(folder))
    except F3Error:
        raise
    except (OSError, EOFError, ValueError, TypeError, KeyError, AttributeError, zlib.error) as error:
        raise Damaged(
            f"{path} is damaged or cut off ({error}). Delete it, and `f3 score` or `f3 bench` scores the run again."
        ) from None
    return Scores.read(data, path)
