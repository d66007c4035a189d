"""The archives that tests/samples/make_release.py made of each release."""

import gzip
import json
import zipfile
from pathlib import Path

import pytest

FOLDER = Path(__file__).parents[1] / "samples"
ZOOS, USAGES = (sorted(FOLDER.glob(f"{kind}-*.zip")) for kind in ("release", "usage"))
CONTENTS = {
    archive: json.loads(zipfile.Path(archive, "contents.json").read_text()) for archive in ZOOS + USAGES
}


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


def recorded_episodes(folder):
    """Of each run under the folder, by group and pass."""
    found = {}
    for file in Path(folder).rglob("scores.json.gz"):
        for episode in json.loads(gzip.decompress(file.read_bytes()))["episodes"]:
            found.setdefault((file.parent, episode["group"], episode["pass"]), []).append(episode)
    return found


def assert_still_recorded(before, folder):
    """An episode may gain keys."""
    now = recorded_episodes(folder)
    assert before and before.keys() <= now.keys()
    for part, episodes in before.items():
        assert [
            {key: new[key] for key in old} for old, new in zip(episodes, now[part], strict=True)
        ] == episodes
