"""Many scored runs in one small file, without their policies. The published results are kept so."""

import collections
import json
import lzma
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from f3_agents.evaluation.episodes import episode_seed
from f3_agents.scoring.migrations import current_scores
from f3_agents.scoring.scores import Scores, episodes_by_part, stream_of
from f3_agents.storage.files import check_format, write_atomically
from f3_agents.storage.records import Result
from f3_envs.errors import Damaged, F3Error

ARCHIVE_SUFFIX, ARCHIVE_FORMAT = ".runs.json.xz", 1


def _in_columns(scores: Scores) -> list[dict[str, Any]]:
    """Without what follows from the rest. The seeds alone would be most of the file."""
    parts: dict[tuple[str, str], dict[str, list[Any]]] = {}
    for row in scores.rows():
        columns = parts.setdefault((row.pop("group"), row.pop("pass")), {})
        del row["seed"], row["rhae"]
        for name, value in row.items():
            columns.setdefault(name, []).append(value)
    return [{"group": group, "pass": name, "columns": columns} for (group, name), columns in parts.items()]


def _in_rows(parts: list[dict[str, Any]], seed: int) -> Iterator[dict[str, Any]]:
    for part in parts:
        earlier, stream = collections.Counter[str](), stream_of(part["group"], part["pass"])
        for values in zip(*part["columns"].values(), strict=True):
            row = part | dict(zip(part["columns"], values, strict=True))
            yield row | {"seed": episode_seed(seed, stream, row["digest"], earlier[row["world"]])}
            earlier[row["world"]] += 1


def write_archive(path: Path, runs: Mapping[str, tuple[Result, Scores]]) -> None:
    """`runs` are by their folders, from the archive's own."""
    listed = [
        {
            "folder": folder,
            "result": result.to_dict(),
            "scores": scores.replace(episodes={}).to_dict() | {"episodes": _in_columns(scores)},
        }
        for folder, (result, scores) in sorted(runs.items())
    ]
    text = json.dumps({"format": ARCHIVE_FORMAT, "runs": listed}, separators=(",", ":"), allow_nan=False)
    write_atomically(path, lzma.compress(text.encode()))


def read_archive(path: Path) -> Iterator[tuple[str, Result, Scores]]:
    try:
        data = dict(json.loads(lzma.decompress(path.read_bytes())))
        check_format(path, data.get("format"), ARCHIVE_FORMAT)
        for run in data["runs"]:
            result = Result.read(run["result"], path)
            episodes = episodes_by_part(_in_rows(run["scores"]["episodes"], result.seed))
            scores = current_scores(run["scores"] | {"episodes": episodes}, result)
            yield run["folder"], result, Scores.read(scores, path)
    except F3Error:
        raise
    except (OSError, lzma.LZMAError, ValueError, TypeError, KeyError, AttributeError) as error:
        raise Damaged(f"{path} is damaged or cut off ({error}). Get it again from where it came.") from None
