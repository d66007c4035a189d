"""Each method's own mechanism. `test_every_learner.py` has what they share."""

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Discrete

from f3_agents import LevelReplay, evaluate, train
from f3_agents.zoo.gradient.ppo_raw.networks import BoardNetwork, PlainNetwork
from f3_agents.zoo.gradient.remedies.drac import DrACAgent, DrACSettings
from f3_agents.zoo.gradient.remedies.plr import PLRAgent, PLRSettings
from f3_agents.zoo.gradient.remedies.rl2 import RL2Agent
from f3_agents.zoo.gradient.remedies.symbols import SymbolsAgent
from f3_envs import F3Error, GymGame, WorldPlan
from f3_envs.runtime.vector import F3VectorEnv

SMALL = {"num_envs": 16, "rollout_steps": 8, "batch_size": 64, "depth": 2, "time_limit": 8}


def draws(replay, count=2000):
    return np.bincount([replay(0) for _ in range(count)], minlength=len(replay.scores)) / count


def test_level_replay_draws_by_the_rank_of_the_last_episodes_advantages():
    replay = LevelReplay(3, seed=0, temperature=1, staleness=0)
    assert draws(replay, 30).all()
    replay.update([[-3.0, 9.0], [1.0, 0.5]], [[False, True], [False, False]], [[0, 1], [0, 0]])
    replay.update([[2.0, -1.5], [5.0, 0.0]], [[True, True], [True, False]], [[0, 1], [2, 0]])
    assert replay.scores.tolist() == [2.0, 1.0, 5.0]
    assert draws(replay) == pytest.approx(np.array([1 / 2, 1 / 3, 1]) * 6 / 11, abs=0.03)


def test_level_replay_comes_back_to_stale_worlds_and_goes_on_to_new_ones():
    replay = LevelReplay(5, seed=0, temperature=0.01, staleness=0.2)
    draws(replay, 100)
    replay.update([[1.0]], [[True]], [[3]])
    assert draws(replay) == pytest.approx([0.05, 0.05, 0.05, 0.8, 0.05], abs=0.025)
    assert 600 < np.count_nonzero(draws(LevelReplay(1000, seed=0), 1000)) < 665  # 1 - 1/e of them
    with pytest.raises(F3Error, match=r"shape \(steps, envs\)"):
        replay.update([1.0], [True], [3])


class Coins(gym.Env):
    """One step. In every fourth world, the reward cannot be foreseen."""

    observation_space, action_space = Box(0, 99, (1,)), Discrete(2)

    def reset(self, *, seed=None, options=None):
        self.number = seed % 100
        return np.float32([self.number]), {}

    def step(self, action):
        return np.float32([self.number]), 10.0 * (self.number % 4 == 0) * (-1) ** action, True, False, {}


def test_ppo_plr_scores_the_worlds_that_were_played():
    agent = PLRAgent(PLRSettings(**SMALL, replay_temperature=1, learning_rate=1e-9, muon_rate=0))
    game = GymGame(Coins, "Coins")
    trained = train(agent, game, plan=WorldPlan("train/0..11"), budget=384, boundaries=1)
    envs = F3VectorEnv(game, 12, worlds="train/0..11")
    numbers = envs.reset(options={"world": list(range(12))})[0][:, 0]
    assert agent.replay.scores == pytest.approx(2.0 * (numbers % 4 == 0), abs=1e-3)
    assert 0 < agent.replay.scores.sum() < 24
    assert trained.result["conditions"]["curriculum"] == "level replay"


def augmented(network, obs, actions, turns):
    agent = DrACAgent(DrACSettings())
    agent.network, agent._turns = network, turns
    torch.manual_seed(0)
    seen = network.begin(obs)
    return seen, *agent._augmented(seen, actions)


def test_drac_moves_each_action_with_its_frame():
    frames = np.zeros((200, 16, 16), np.uint8)
    frames[:, 5:8, 3:6] = [[0, 1, 0], [3, 5, 4], [0, 2, 0]]  # key k points from the 5 at k + 1
    network = BoardNetwork(DrACSettings(), (16, 16), Discrete(261), 1)
    actions = torch.tensor([0, 1, 2, 3, 5 + 6 * 16 + 5] * 40)
    seen, other, moved = augmented(network, frames, actions, turns=True)

    def aimed_at(cells, action):
        middle = int((cells.flatten() == seen[0, 0, 6, 4]).nonzero())
        return cells.flatten()[middle + (-16, 16, -1, 1)[action] if action < 4 else action - 5]

    assert list(map(aimed_at, other[:, 0], moved)) == list(map(aimed_at, seen[:, 0], actions))
    assert len(other.unique(dim=0)) > 60  # of 8 turns and 9 shifts


@pytest.mark.parametrize("shape", [(32, 32, 3), (3, 32, 32)])
def test_drac_shifts_the_planes_of_a_picture_together(shape):
    frames = np.zeros((99, 3, 32, 32), np.uint8)
    frames[:, :, 10, 20] = 1, 2, 3
    axes = (0, 1, 2, 3) if shape[0] == 3 else (0, 2, 3, 1)
    network = PlainNetwork(DrACSettings(), shape, Discrete(2))
    _, other, _ = augmented(network, frames.transpose(axes).copy(), torch.zeros(99), turns=False)
    _, _, rows, columns = np.nonzero(planes := other[:, 0].numpy().transpose(np.argsort(axes)))
    assert (set(rows), set(columns)) == (set(range(8, 13)), set(range(18, 23)))
    assert (planes.sum(1).max((1, 2)) == 6).all()


def test_drac_carries_one_world_to_its_turns():
    def turned_score(agreement):
        rates = {"muon_rate": 0.02, "learning_rate": 0.01, "shift": 0, "agreement": agreement}
        agent = DrACAgent(DrACSettings.for_game("grid", "", SMALL | rates))
        trained = train(
            agent, "IceSlide", plan="single", budget=6400, boundaries=1, env_args={"time_limit": 4}
        )
        scores = evaluate(trained.policy, episodes=64, env_args={"symmetry": "random"})
        return scores.rhae, trained.result["conditions"]

    (plain, _), (score, conditions) = turned_score(0), turned_score(1)
    assert score > 0.8 > 0.5 > plain
    assert (conditions["track"], conditions["aids"]) == ("raw", ["the board's symmetries"])


class Cue(gym.Env):
    """It shows which action will pay, and then shows nothing."""

    observation_space, action_space = Box(-1, 1, (1,)), Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.right, self.steps = self.np_random.integers(2), 0
        return np.float32([2 * self.right - 1]), {}

    def step(self, action):
        self.steps += 1
        won = bool(self.steps == 3 and action == self.right)
        return np.float32([0]), float(won), self.steps == 3, False, {"is_success": won}


def test_drac_refuses_vectors():
    with pytest.raises(F3Error, match="augments images"):
        train("ppo-drac", GymGame(Cue, "Cue"), budget=128, boundaries=1, settings=SMALL)


def test_rl2_acts_on_what_it_no_longer_sees():
    game, settings = (
        GymGame(Cue, "Cue"),
        SMALL | {"hidden": 16, "learning_rate": 0.01, "muon_rate": 0.05, "reward_scale": 1},
    )
    scores = [
        evaluate(train(agent, game, budget=4500, boundaries=1, settings=settings).policy, game).completion
        for agent in ("ppo-raw", "ppo-rl2")
    ]
    assert scores[0] < 0.75 and scores[1] > 0.95


@pytest.mark.parametrize("kind", [RL2Agent, SymbolsAgent])
def test_playing_and_learning_see_a_campaign_alike(kind):
    """A frozen policy that is told each step gives the training's probabilities, and so does a batch."""
    checked = []

    class Checked(kind):
        def make_envs(self, run):
            self.envs, self.steps = super().make_envs(run), []
            step = self.envs.step
            self.envs.step = lambda a: (
                self.steps.append((self.envs.observe(), a, step(a))) or self.steps[-1][2]
            )
            return self.envs

        def make_network(self, *arguments):
            network = super().make_network(*arguments)
            for weight in network.parameters():
                weight.data += 0.1 * torch.randn_like(weight)
            return network

        def advantages(self, rollout):
            policy, slots = self.freeze(), np.arange(4)
            for seen, (obs, actions, (_, rewards, *over, info)) in zip(rollout.seen, self.steps, strict=True):
                policy._drawn = lambda *_, actions=actions: actions
                policy.act(obs)
                assert torch.allclose(policy._last.seen, seen, atol=1e-5)
                policy.feedback(slots, rewards, info)
                policy.reset(ended := slots[over[0] | over[1]], ended)
                checked.append((info["level_up"].any(), len(ended), info["completed"].any()))
            return super().advantages(rollout)

        def extra_loss(self, batch, output):
            assert torch.allclose(output.distribution.log_prob(batch.actions), batch.log_probs, atol=1e-4)
            return 0.0

    settings = {
        "num_envs": 4,
        "rollout_steps": 64,
        "batch_size": 256,
        "depth": 2,
        "time_limit": 9,
        "campaign": 3,
    }
    plan = WorldPlan([f"classic-{k}" for k in (1, 2, 3)])
    train(
        Checked,
        "IceSlide",
        plan=plan,
        budget=256,
        boundaries=1,
        settings=settings,
        env_args={"time_limit": 3},
    )
    assert np.any(checked, axis=0).all()
