"""The archives that tests/samples/make_release.py made of each release."""

import csv
import gzip
import json
import shutil
import zipfile
from pathlib import Path

import pytest

from f3_agents import load_policy, train
from f3_agents.storage.files import load_tree, save_tree
from f3_agents.storage.scores import load_scores

FOLDER = Path(__file__).parents[1] / "samples"
ZOOS, USAGES = (sorted(FOLDER.glob(f"{kind}-*.zip")) for kind in ("release", "usage"))
CONTENTS = {
    archive: json.loads(zipfile.Path(archive, "contents.json").read_text()) for archive in ZOOS + USAGES
}


def having(kind):
    return [archive for archive in USAGES if kind in CONTENTS[archive]]


def every(archives):
    return pytest.mark.parametrize("archive", archives, ids=lambda archive: archive.stem)


def each(archives, kind, only=lambda name: True):
    cases = [
        pytest.param(archive, name, id=f"{archive.stem}-{name}")
        for archive in archives
        for name in filter(only, CONTENTS[archive][kind])
    ]
    assert cases, f"no sample has such {kind}"
    return pytest.mark.parametrize(("archive", "name"), cases)


def examples(*names):
    """Each version of these examples, from the first release that had it. A name may go on after a colon."""
    first = {
        (name, zipfile.Path(archive, f"examples/{name.partition(':')[0]}").read_bytes()): archive
        for archive in reversed(USAGES)
        for name in names
    }
    cases = [pytest.param(archive, name, id=f"{archive.stem}-{name}") for (name, _), archive in first.items()]
    return pytest.mark.parametrize(("archive", "name"), cases)


def unpack(archive, *starts):
    """Into the current folder: the files whose paths start so, and those at the top."""
    with zipfile.ZipFile(archive) as files:
        files.extractall(members=[n for n in files.namelist() if n.startswith(starts) or "/" not in n])


OUTCOME = ("world", "seed", "steps", "completed")


def _episodes(file):
    """Format 1 has a row for each episode, and format 2 has columns for each test."""
    saved = json.loads(gzip.decompress(file.read_bytes()))["episodes"]
    if isinstance(saved, list):
        return saved
    return [
        dict(zip(own, row, strict=True)) for own in saved.values() for row in zip(*own.values(), strict=True)
    ]


def recorded_episodes(folder):
    """As the releases wrote them, read without our own code."""
    return {
        (file.parent, *(episode[key] for key in OUTCOME), round(episode["return"], 4))
        for file in Path(folder).rglob("scores.json.gz")
        for episode in _episodes(file)
    }


def assert_still_recorded(before, folder):
    runs = [file.parent for file in Path(folder).rglob("scores.json.gz")]
    now = {
        (run, e.world, e.seed, e.steps, e.completed, round(e.total_reward, 4))
        for run, scores in zip(runs, map(load_scores, runs), strict=True)
        for name in scores.tests
        for e in scores.table(name)
    }
    # A test that proves deterministic keeps one episode on each world, so those are known without their seeds.
    assert before and {row[:2] + row[3:] for row in before - now} <= {row[:2] + row[3:] for row in now}


def assert_resumes(given, out):
    """The run goes on from its third boundary with what it had learned, and not from the start."""
    before, seen = list(csv.DictReader((out / "curve.csv").read_text().splitlines()))[:3], []
    spoilt = shutil.copytree(out, out.with_name("spoilt"))

    def follow(boundary):
        """F3 stops after one more boundary, since it works out the rules again in each validation episode."""
        seen.append(boundary)
        return given["agent"] == "f3" and "Rulebook" in given["env"]

    result = train(**given, out=out, callback=follow).result
    digests, steps = ([row[key] for row in result["curve"]] for key in ("weights_sha256", "steps"))
    assert digests[:3] == [row["weights_sha256"] for row in before]
    assert [boundary.index for boundary in seen] == list(range(3, len(digests)))
    assert steps == sorted(steps) and steps[3] > int(before[2]["steps"]) and steps[-1] == result["steps_used"]
    assert result["steps_used"] == given["budget"] or given["agent"] == "f3"
    assert load_policy(out, given["agent"]).weights_sha256 == result["weights_sha256"]
    # What follows must depend on what the agent had saved.
    version, tree = load_tree(spoilt / "checkpoint.safetensors", "checkpoint", 2)
    assert _disturbed(tree["state"]["agent"]) or given["agent"] == "f3"
    if given["agent"] != "f3":
        save_tree(spoilt / "checkpoint.safetensors", "checkpoint", version, tree)
        other = train(
            **given,
            out=spoilt,
            callback=lambda own: own.index == 5 or own.weights_sha256 != digests[own.index],
        ).result
        assert [row["weights_sha256"] for row in other["curve"][3:]] != digests[3 : len(other["curve"])]


def _disturbed(state):
    """Scale every number that is not whole, in place, and count them."""
    count = 0
    for key, value in list(state.items() if isinstance(state, dict) else enumerate(state)):
        if isinstance(value, dict | list):
            count += _disturbed(value)
        elif str(key).endswith("palette"):  # a board's colours are whole numbers, stored as floats
            continue
        elif isinstance(value, float) or getattr(getattr(value, "dtype", None), "kind", "") == "f":
            state[key], count = (
                value * 0.5 if isinstance(value, float) else (value * 0.5).astype(value.dtype),
                count + 1,
            )
    return count
