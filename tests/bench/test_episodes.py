import pickle
from pathlib import Path

import numpy as np
import pytest

from f3_agents.storage.episodes import Episode, Episodes, totals_of
from f3_agents.storage.folder import read_result
from f3_agents.storage.scores import Scores, load_scores, save_scores
from f3_agents.storage.tests import Test

SAMPLE = Path(__file__).parents[1] / "samples" / "run-format-1"


def episode(world, tier, completed, steps, reference=None):
    actions = (steps,) * steps
    return Episode(
        world, f"#{world}", tier, "unseen", steps, completed, 0.5, steps, 2.0, None, reference, 0, actions
    )


ROWS = [
    episode("a", "easy", True, 4, 2),
    episode("b", "hard", False, 5),
    episode("a", "easy", False, 6, 2),
    episode("c", "easy", True, 7, 7),
    episode("d", "hard", False, 8, 3),
]


def test_a_part_of_a_part_has_only_its_own_episodes():
    part = Episodes.of(ROWS).take(slice(1, None)).where("tier", ["easy"])
    assert list(part) == list(pickle.loads(pickle.dumps(part))) == ROWS[2:4]
    assert list(part.take(np.array([False, True]))) == ROWS[3:4]
    assert list(Episodes.joined([part, part])) == ROWS[2:4] * 2
    assert (part.distinct("world"), totals_of(part).worlds, totals_of(part).rhae) == (["a", "c"], 2, 0.5)
    assert totals_of(part.where("tier", ["hard"])) == totals_of()


def test_a_world_without_the_score_is_left_out_of_its_mean():
    worlds, means = Episodes.of(ROWS).by_world("rhae", "world")
    assert dict(zip(worlds, means, strict=True)) == {"a": 0.125, "c": 1, "d": 0}


def test_replacing_a_column_changes_no_table_that_shares_it():
    whole, same = Episodes.of(ROWS), Episodes.of(ROWS)
    part = whole.where("tier", ["hard"]).replace(digest=np.array(["x", "x"], object))
    whole["world"][0] = "z"
    assert (part.by_world("completion")[0], part["steps"].tolist()) == (["x"], [5, 8])
    assert list(whole) == list(same) == ROWS


def test_each_tier_keeps_the_actions_of_its_first_win_and_its_first_loss():
    few = Episodes.of(ROWS).with_few_actions()
    assert [own.actions for own in few] == [row.actions for row in ROWS[:3]] + [None, None]
    assert few.where("tier", ["hard"]).to_columns()["actions"] == ["5 5 5 5 5", None]


def test_a_short_column_is_refused_even_if_all_its_values_are_equal():
    with pytest.raises(ValueError, match="deaths has 4 values, for 5"):
        Episodes.from_columns(Episodes.of(ROWS).to_columns() | {"deaths": [None] * 4})


@pytest.mark.parametrize("name", ["file:caf\udce9.txt", "file:café.txt", "file:\N{ROCKET}.txt"])
def test_scores_keep_a_file_name_in_any_encoding(tmp_path, name):
    episodes = Episodes.of([ROWS[0]._replace(world=name)])
    scores = Scores(label="a", weights_sha256="b", tests={"t": Test(name="t")}, episodes={"t": episodes})
    save_scores(tmp_path, scores)
    assert list(load_scores(tmp_path, read_result(SAMPLE)).table("t")) == list(episodes)
