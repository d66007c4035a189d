"""Four policies whose nature is known by construction."""

import functools
import json

import gymnasium as gym
import numpy as np
import pytest
from PIL import Image

from f3_agents import audit, train
from f3_agents.evaluation.audit import verdict as rules
from f3_agents.evaluation.audit.trials import Evidence
from f3_agents.results.stats.intervals import Estimate, mean_estimate
from f3_envs import F3Error
from f3_envs.grid.screen import BLUE, GREEN, RED, SKY, WHITE, YELLOW
from f3_envs.registry import load_game

CASES = {
    "SkylineRun": ("district-02", {"time_limit": 300}),
    "IceSlide": ("medium/train/0", {"obs_mode": "cells", "time_limit": 60}),
}


def winning_run(game):
    world, options = CASES[game]
    env = gym.make(f"F3/{game}-v0", worlds=world, **options)
    obs, actions = env.reset(seed=0)[0], env.unwrapped.solution()
    return [obs, *(env.step(action)[0] for action in actions)], actions


class ActionList:
    def __init__(self, actions):
        self.actions, self.step = actions, 0

    def reset(self, slots, seeds):
        self.step = 0

    def act(self, obs):
        self.step += 1
        return np.full(len(obs), self.actions[(self.step - 1) % len(self.actions)])


def judged(policy, game, worlds=None, **arguments):
    world, options = CASES[game]
    return audit(policy, game, train_worlds=worlds or world, env_args=options, **{"episodes": 40} | arguments)


@functools.cache
def slide_search(board):
    """A general IceSlide player: the first move of a shortest way from what it sees."""
    cells = np.frombuffer(board, np.uint8).reshape(16, 16)
    queue = [(tuple(place), None) for place in np.argwhere(np.isin(cells, (BLUE, SKY)))[:1].tolist()]
    seen = {place for place, _ in queue}
    for place, first in queue:
        for move, (down, right) in enumerate([(-1, 0), (1, 0), (0, -1), (0, 1)]):
            row, column = place
            while cells[(row + down) % 16, (column + right) % 16] in (WHITE, BLUE, SKY, YELLOW, GREEN, RED):
                row, column = (row + down) % 16, (column + right) % 16
                if cells[row, column] not in (WHITE, BLUE) or (row, column) == place:
                    break
            if cells[row, column] == GREEN:
                return move if first is None else first
            if cells[row, column] != RED and (row, column) not in seen:
                seen.add((row, column))
                queue.append(((row, column), move if first is None else first))
    return 4


@pytest.mark.parametrize("game", CASES)
def test_random_play_has_not_learned(game):
    assert judged(lambda obs: np.random.randint(5), game).verdict == "has not learned"


@pytest.mark.parametrize("game", CASES)
def test_a_fixed_action_list_replays_a_sequence(game):
    found = judged(ActionList(winning_run(game)[1]), game)
    assert found.verdict == "replays a sequence"
    assert found.evidence.sight.value == found.evidence.recovery.value == 0
    # Clopper and Pearson's interval for 40 of 40 begins at 0.912.
    if game == "IceSlide":
        assert found.trials["training"].score == pytest.approx((1, 0.912, 1), abs=0.001)
    estimates = [*found.evidence, *(trial.score for trial in found.trials.values())]
    assert min(estimate.high - estimate.low for estimate in estimates) > 0.02


@pytest.mark.parametrize("game", CASES)
def test_a_lookup_table_reacts_but_is_overfitted(game):
    table = {obs.tobytes(): action for obs, action in zip(*winning_run(game), strict=False)}
    assert judged(lambda obs: table.get(obs.tobytes(), 0), game).verdict == "reacts but is overfitted"


def test_a_general_player_generalises():
    found = judged(
        lambda obs: slide_search(obs.tobytes()), "IceSlide", ["easy/train/0..19", "medium/train/0..19"]
    )
    assert (found.verdict, found.trials["unseen"].completion) == ("generalises", 1)
    assert found.trials["training, palette twist"].completion < 0.5
    assert not any("test" in name for name in found.settings["unseen_worlds"])


def test_thin_or_mixed_evidence_gets_no_verdict():
    assert judged(ActionList(winning_run("IceSlide")[1]), "IceSlide", episodes=5).verdict == rules.UNCLEAR
    sure, unsure = Estimate(0.5, 0.4, 0.6), Estimate(0.15, -0.05, 0.35)
    assert rules.verdict(Evidence(sure, sure, sure, sure, sure))[0] == rules.OVERFITTED
    for evidence in [
        (unsure, sure, sure, sure, sure),
        (sure, unsure, sure, sure, sure),
        (sure, sure, sure, unsure, unsure),
    ]:
        assert rules.verdict(Evidence(*evidence))[0] == rules.UNCLEAR
    assert "may just be easy" in rules.verdict(Evidence(sure, Estimate(0.5, 0, 0.6), sure, sure, sure))[1]


def test_a_small_but_clear_gain_is_not_called_no_learning():
    small, none = Estimate(0.08, 0.04, 0.12), Estimate(0, -0.04, 0.04)
    assert rules.verdict(Evidence(small, none, small, small, small))[0] == rules.UNCLEAR
    assert rules.verdict(Evidence(none, none, none, none, none))[0] == rules.NOT_LEARNED


@pytest.mark.parametrize("chance", [0.9, 0.97])
def test_the_interval_of_a_rate_holds_where_most_samples_agree(chance):
    samples = np.random.default_rng(0).random((100, 10)) < chance
    found = [mean_estimate(sample, bounds=(0, 1)) for sample in samples]
    assert np.mean([low <= chance <= high for _, low, high in found]) >= 0.95


def test_level_files_are_not_advised_more_worlds_nor_compared_with_another_tier(tmp_path):
    game, file = load_game("IceSlide"), tmp_path / "level.txt"
    text = game.format(gym.make("F3/IceSlide-v0", worlds=CASES["IceSlide"][0]).unwrapped.worlds[0].level)
    policy = ActionList(winning_run("IceSlide")[1])
    assert "--plan procedural" in judged(policy, "IceSlide").remedy
    file.write_text(text)
    found = judged(policy, "IceSlide", file)
    assert found.verdict == rules.REPLAYS and "--plan procedural" not in found.remedy
    file.write_text(text.replace("Tier: medium\n", ""))
    assert judged(policy, "IceSlide", file).verdict == rules.UNCLEAR


def test_a_policy_without_a_record_needs_its_training_worlds():
    with pytest.raises(F3Error, match="no record of its training worlds"):
        audit(lambda obs: 0, "IceSlide")


@pytest.mark.parametrize("game", ["SkylineRun", "Teleporter"])
def test_the_command_draws_deaths_and_leaves_the_policy_alone(f3, tmp_path, game):
    train("random", game, plan="single", budget=1, out=tmp_path, env_args={"time_limit": 100})
    before = (tmp_path / "policy.safetensors").read_bytes()
    command = ("audit", tmp_path, "--episodes", 20, "--picture", tmp_path / "deaths.png")
    assert f3(*command).stdout.startswith("Verdict: " + json.loads(f3(*command, "--json").stdout)["verdict"])
    assert (np.asarray(Image.open(tmp_path / "deaths.png")) == (214, 30, 46)).all(2).any()
    assert (tmp_path / "policy.safetensors").read_bytes() == before


def test_a_grid_mark_lies_on_the_cell_where_the_player_stopped(tmp_path):
    judged(lambda obs: 4, "IceSlide", episodes=1, picture=tmp_path / "deaths.png")
    board = np.asarray(Image.open(tmp_path / "deaths.png"))[26:538, :512]
    marked = np.argwhere((board == (214, 30, 46)).all(2)) // 32
    assert np.unique(marked, axis=0).tolist() == np.argwhere(winning_run("IceSlide")[0][0] == BLUE).tolist()


def test_a_world_that_is_merely_easy_is_no_finding():
    def told(number):
        found = audit(
            "Sokoban-ppo",
            train_worlds=f"medium/validation/{number}",
            episodes=40,
            env_args={"time_limit": 60},
        )
        return found.verdict

    assert not {rules.OVERFITTED, rules.REPLAYS, rules.NOT_LEARNED} & set(map(told, range(200, 206)))


def test_a_shifted_start_keeps_the_score_that_the_other_conditions_have():
    def dawdler(obs):
        return slide_search(obs.tobytes()) if np.random.rand() < 0.7 else 4

    trials = judged(dawdler, "IceSlide", "easy/train/0..19").trials
    assert all(episode.reference_actions for episode in trials["training, shifted start"].episodes)
    assert trials["training, shifted start"].score.value < trials["training, shifted start"].completion - 0.1
