from dataclasses import replace

import numpy as np

from f3_agents.bench.episode_table import EpisodeTable
from f3_agents.contract.evaluation.episodes import Episode, summarise


def episodes(count):
    rng = np.random.default_rng(0)
    return [
        Episode(
            f"easy/test/{number}",
            f"{number:032}",
            str(rng.choice(["easy", "hard"])),
            "unseen",
            int(rng.integers(2**63)),
            bool(rng.integers(2)),
            rng.random(),
            int(rng.integers(1000)),
            rng.normal(),
            None,
            int(rng.integers(3)) or None,
        )
        for number in range(count)
    ]


def test_a_table_gives_back_its_episodes_with_their_types():
    given = episodes(300)
    table = EpisodeTable.of(given)
    assert repr(list(table)) == repr(given)
    assert (table[-1], list(table[5:9])) == (given[-1], given[5:9])
    assert list(table.where("tier", "hard")) == [episode for episode in given if episode.tier == "hard"]
    assert not table.where("tier", "novel") and not EpisodeTable.of([]).where("tier", "easy")


def test_seeds_weigh_the_same_whichever_worlds_they_share():
    def run(won, lost):
        return [replace(episodes(1)[0], world=world, completed=world in won) for world in (*won, *lost)]

    totals = summarise(run("a", "x"), run("b", "x"), run("c", "x"), [])
    assert (totals.completion, totals.worlds, totals.played) == (0.5, 4, 6)
    assert summarise(run("abc", ""), run("", "x")).completion == 0.5
