import csv
import json
import re
import shutil
from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path

import pytest
from PIL import Image

from f3_agents import score, train
from f3_agents.results.report.build import write_report
from f3_agents.results.report.plots import styles_for
from f3_agents.storage.scores import load_scores
from f3_envs import F3Error, WorldPlan
from tests.toy_agents import ICE, SMALL, TableAgent

ROOT = Path(__file__).parents[2]
ROOFS = WorldPlan("district-01", test="medium/test/0..4", name="roofs")


def add_run(folder, agent, label, env=ICE, plan=SMALL, seed=1, **arguments):
    train(agent, env, plan=plan, seed=seed, out=folder, boundaries=2, **{"budget": 400} | arguments)
    score(folder, agent=agent, label=label)


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    for seed in (1, 2):
        add_run(folder / f"markup-{seed}", TableAgent, "<b>x</b>", seed=seed)
        add_run(folder / f"random-{seed}", "random", "random", seed=seed)
    add_run(folder / "formula", TableAgent, "=1+1", settings={"rate": 0.0})
    add_run(folder / "pattern", "pattern", "_$\\bad{$", "SkylineRun", ROOFS, env_args={"time_limit": 20})
    return folder


@pytest.fixture(scope="module")
def report(runs, tmp_path_factory):
    out = tmp_path_factory.mktemp("report")
    write_report([runs], out)
    return out


def section(sections, key):
    return next(each for each in sections if each.key == key)


def rows(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def test_the_page_is_self_contained_and_names_stay_text(report):
    tags, links, texts = [], [], []

    class Reader(HTMLParser):
        def handle_starttag(self, tag, attributes):
            tags.append(tag)
            links.extend(value for name, value in attributes if name in ("src", "href"))

        def handle_data(self, data):
            texts.append(data)

    Reader().feed((report / "report.html").read_text())
    assert not {"b", "script"} & set(tags)
    assert {"<b>x</b>", "=1+1", "no better than the random baseline"} <= set(texts)
    assert "district-10" not in texts  # no run here is one of the article's
    assert links and all(link.startswith(("data:", "#")) for link in links)
    assert any("needs 3 independent trainings" in text for text in texts)
    assert "<b>" not in (report / "report.md").read_text()
    for name in ("episodes.csv", "curves.csv"):
        assert {"<b>x</b>", "'=1+1"} < {row["agent"] for row in rows(report / name)}


def test_the_leaderboard_counts_what_the_episodes_hold(report):
    entry = next(
        e for e in json.loads((report / "report.json").read_text())["entries"] if e["agent"] == "random"
    )
    played = [
        r
        for r in rows(report / "episodes.csv")
        if (r["agent"], r["group"], r["pass"]) == ("random", "test", "clean")
    ]
    wins = sum(row["completed"] == "True" for row in played)
    assert (len(played), 0 < wins < 24) == (4 * 3 * 2, True)
    assert entry["unseen"]["clean"]["easy"]["completion"] == pytest.approx(wins / 24)
    assert f"{wins}/24 completed" in (report / "report.md").read_text()


def test_figures_are_files_too_and_columns_are_documented(report):
    linked = re.findall(r"\]\((figures/[^)]+)\)", (report / "report.md").read_text())
    assert {Image.open(report / path).format for path in linked} == {"PNG", "GIF"}
    docs = (ROOT / "docs" / "reference.md").read_text()
    assert [column for column in rows(report / "episodes.csv")[0] if f"`{column}`" not in docs] == []


def test_unlike_runs_are_kept_apart_and_copies_count_once(runs, tmp_path):
    add_run(tmp_path / "more" / "longer", TableAgent, "<b>x</b>", seed=3, budget=500)
    shutil.copytree(runs / "markup-1", tmp_path / "more" / "copy")
    train(TableAgent, ICE, plan=SMALL, budget=50, out=tmp_path / "more" / "unscored")
    _, notices, _ = write_report([runs / "markup-1", runs / "markup-2", tmp_path / "more"], tmp_path / "out")
    entries = json.loads((tmp_path / "out" / "report.json").read_text())["entries"]
    assert [(e["agent"], e["seeds"]) for e in entries] == [
        ("<b>x</b> (budget=400)", [1, 2]),
        ("<b>x</b> (budget=500)", [3]),
        ("TableAgent", [0]),
    ]
    assert "unscored (not scored)" in notices[0]


def test_a_test_world_that_was_trained_on_stays_off_the_leaderboard(tmp_path):
    parent = train(TableAgent, ICE, plan=WorldPlan("easy/test/0"), budget=50).policy
    add_run(tmp_path / "run", TableAgent, "child", start_from=parent)
    write_report([tmp_path / "run"], tmp_path)
    (entry,) = json.loads((tmp_path / "report.json").read_text())["entries"]
    assert entry["unseen"]["clean"]["easy"]["worlds"] == 3


def test_runs_that_share_a_seed_each_keep_their_count_of_repeated_worlds(tmp_path):
    for count in (1, 2):
        parent = train(TableAgent, ICE, plan=WorldPlan(f"easy/test/0..{count - 1}"), budget=400).policy
        add_run(tmp_path / f"run-{count}", TableAgent, "child", start_from=parent)
    write_report([tmp_path], tmp_path / "out")
    (entry,) = json.loads((tmp_path / "out" / "report.json").read_text())["entries"]
    assert entry["seeds"] == [1, 1]
    assert sorted(own["train"] for own in entry["repeats"].values()) == [1, 2]


def test_bad_folders_are_refused(f3, runs, tmp_path):
    assert "no finished run" in f3("report", tmp_path).stderr
    assert "not a folder" in f3("report", tmp_path / "missing").stderr
    copy = shutil.copytree(runs / "formula", tmp_path / "copy")
    (copy / "scores.json.gz").write_bytes((copy / "scores.json.gz").read_bytes()[:50])
    with pytest.raises(F3Error, match="cut off"):
        load_scores(copy)


def test_the_stored_sample_of_scores_is_read(f3, tmp_path):
    done = f3("report", ROOT / "tests" / "samples" / "run-format-1", "--out", tmp_path)
    assert (done.returncode, "tuning" in done.stdout) == (0, True)
    assert len(rows(tmp_path / "episodes.csv")) == 4


def test_other_training_worlds_are_not_pooled_and_other_test_worlds_not_ranked_together(runs, tmp_path):
    add_run(
        tmp_path / "in" / "hard", "random", "random", plan=replace(SMALL, train="hard/train/0..19"), seed=3
    )
    add_run(tmp_path / "in" / "few", "random", "lucky", plan=replace(SMALL, test="easy/test/9"))
    (tmp_path / "in" / "result.json").write_text('{"of": "something else"}')
    sections, notices, _ = write_report([runs / "random-1", tmp_path / "in"], tmp_path / "out")
    boards = [table for table in section(sections, "scores").tables if "by tier" in table.title]
    boards.sort(key=lambda table: len(table.rows))
    assert [[row[0] for row in table.rows] for table in boards] == [["lucky"], ["random", "random"]]
    assert len({row[1] for row in boards[1].rows}) == 2  # two plans of one name
    assert "(damaged)" in notices[0]


def test_it_opens_with_an_answer_for_each_agent_which_needs_no_baseline(runs, tmp_path):
    (first, *others), _, _ = write_report([runs / "markup-1", runs / "markup-2"], tmp_path)
    (finding,) = first.findings
    assert (first.key, first.folded) == ("answer", False) and len(others) <= 5
    assert re.match(r"<b>x</b>, trained on \d+ levels of IceSlide, .*unseen.*95% interval", finding)
    assert [each.file for each in first.pictures] == [
        "gap.png",
        "replay-1-trained.gif",
        "replay-1-unseen.gif",
    ]
    assert (tmp_path / "figures" / "gap.svg").read_text().count("&lt;b&gt;x") == 1


def test_the_users_agents_are_set_beside_a_baseline(runs, tmp_path):
    found = write_report([runs], tmp_path, baseline="random").sections
    assert any("<b>x</b>" in text and "random" in text for text in section(found, "comparisons").findings)
    found = write_report([runs], tmp_path, agents=["=1+1"], baseline="ppo").sections
    (verdict,) = section(found, "comparisons").findings
    assert "=1+1 is in the raw track and ppo in the features track" in verdict
    assert "<b>x</b>" not in {
        row[0].partition("\n")[0] for each in found for table in each.tables for row in table.rows
    }
    unasked = write_report([runs / "formula"], tmp_path).sections
    assert not any("ppo-raw" in text for each in unasked for text in each.findings)  # it had a larger budget
    with pytest.raises(F3Error, match="Unknown agent 'nobody'"):
        write_report([runs], tmp_path, agents=["nobody"])


def test_an_agent_that_played_one_game_is_compared_on_that_game(tmp_path):
    for label, env in [("both", ICE), ("both", "Sokoban"), ("one", ICE)]:
        add_run(tmp_path / label / env, TableAgent, label, env, env_args={"time_limit": 9})
    write_report([tmp_path], tmp_path)
    contests = json.loads((tmp_path / "report.json").read_text())["aggregates"]
    assert {contest["title"]: set(contest["agents"]) for contest in contests} == {
        "IceSlide, Sokoban, small, raw": {"both"},
        "IceSlide, small, raw": {"both", "one"},
    }


def test_no_two_agents_look_alike():
    styles = list(styles_for(map(str, range(48))).values())
    assert len({style.color for style in styles[:12]}) == 12
    assert len({style[:2] for style in styles}) == len({style[::2] for style in styles}) == 48
