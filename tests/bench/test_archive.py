import lzma
import shutil
import zipfile
from pathlib import Path

import pytest

from f3_agents import score
from f3_agents.results.methods import load_groups
from f3_agents.storage import shipped
from f3_agents.storage.folder import read_result
from f3_agents.storage.scores import load_scores, read_archive, write_archive
from f3_envs import F3Error

SAMPLES = Path(__file__).parents[1] / "samples"
ARCHIVE, ONE = Path("kept/some.runs.json.xz"), "Sokoban-v0/small/ga/seed-1"


@pytest.fixture(autouse=True)
def runs(tmp_path, monkeypatch):
    """A released bench folder, and its runs in an archive."""
    monkeypatch.chdir(tmp_path)
    with zipfile.ZipFile(SAMPLES / "release-0.1.0.zip") as files:
        files.extractall(members=[name for name in files.namelist() if name.startswith("bench/")])
    folders = [file.parent for file in Path("bench").rglob("result.json")]
    found = {f.relative_to("bench").as_posix(): (read_result(f), load_scores(f)) for f in folders}
    write_archive(ARCHIVE, found)
    return found


def test_an_archive_loses_nothing(runs):
    assert len(runs) == 4

    def whole(result, scores):
        return result, scores.with_few_actions().to_dict()

    for file in (ARCHIVE, SAMPLES / "format-1.runs.json.xz"):
        assert {folder: whole(*run) for folder, *run in read_archive(file)} == {
            k: whole(*run) for k, run in runs.items()
        }


def test_its_runs_have_the_profiles_that_their_folders_have():
    for file in Path("bench").rglob("policy.safetensors"):
        file.unlink()
    assert [run["profile"] for run in score("kept")] == [run["profile"] for run in score("bench")]


def test_it_can_be_named_in_place_of_its_folder(f3):
    assert score(ARCHIVE) == score("kept")
    by_file, by_folder = (f3("compare", f"{name}:ga", f"{name}:random") for name in (ARCHIVE, "kept"))
    assert (by_file.returncode, by_file.stdout) == (0, by_folder.stdout)
    assert f3("report", ARCHIVE).returncode == 0
    assert Path("kept/report/report.html").exists()


def test_only_runs_of_shipped_policies_are_checked(monkeypatch, caplog):
    with pytest.raises(F3Error, match="none is a shipped one"):
        score("kept", check=True)
    monkeypatch.setattr(shipped, "FOLDER", Path.cwd())
    shutil.copy(f"bench/{ONE}/policy.safetensors", "Sokoban-ga.safetensors")
    assert [(Path(run["run"]), run["differences"]) for run in score("kept", check=True)] == [
        (Path("kept", ONE), [])
    ]
    assert "3 archived runs were not checked" in caplog.text


def test_it_takes_no_shift():
    with pytest.raises(F3Error, match="in an archive"):
        score("kept", shifts=["classic-1"])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"\xfd7zXZ", "damaged or cut off"),
        (lzma.compress(b'{"format": 1, "runs": [{}]}'), "damaged or cut off"),
        (lzma.compress(b'{"format": 3}'), "Upgrade f3-suite"),
    ],
)
def test_a_bad_one_is_named_and_the_others_are_read(content, message):
    Path("kept/bad.runs.json.xz").write_bytes(content)
    groups, (left_out,) = load_groups([Path("kept")])
    assert len(groups) == 4
    assert "bad.runs.json.xz" in left_out.notice and message in left_out.notice
