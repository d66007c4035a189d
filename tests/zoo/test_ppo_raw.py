import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium.spaces import Discrete

from f3_agents import evaluate, train
from f3_agents.boards import square_size
from f3_agents.zoo.gradient.ppo_raw import agent as algorithm
from f3_agents.zoo.gradient.ppo_raw.agent import RawPPOAgent
from f3_agents.zoo.gradient.ppo_raw.networks import BoardNetwork, PlainNetwork, Step
from f3_agents.zoo.gradient.ppo_raw.optimisers import Muon
from f3_agents.zoo.gradient.ppo_raw.playing import RawPolicy
from f3_agents.zoo.gradient.ppo_raw.settings import RawSettings
from f3_envs import F3Error, GymGame, WorldPlan

SMALL = {"num_envs": 16, "rollout_steps": 8, "batch_size": 64}


def first_frames(game, worlds, count):
    return gym.make_vec(f"F3/{game}-v0", count, worlds=worlds).reset(seed=0)[0]


def test_it_learns_the_same_weights_under_any_palette():
    def learn(**env_args):
        agent = RawPPOAgent(RawSettings.for_game("grid", "", SMALL))
        arguments = {"plan": "generalization", "budget": 1500, "boundaries": 1}
        result = train(agent, "SwitchDoor", env_args={"time_limit": 20} | env_args, **arguments).result
        return agent.freeze().arrays(), result

    (plain, result), (permuted, _) = learn(), learn(twists={"palette": 3})
    assert (result["conditions"]["track"], result["conditions"]["view"]) == ("raw", "plain")
    assert not np.array_equal(plain.pop("board_input.palette"), permuted.pop("board_input.palette"))
    assert np.abs(plain["head.weight"]).max() > 0
    assert all(np.array_equal(plain[name], permuted[name]) for name in plain)


def test_it_learns_the_same_weights_in_any_obs_mode():
    def learn(obs_mode):
        agent = RawPPOAgent(RawSettings.for_game("grid", "", SMALL))
        env_args = {"time_limit": 9, "obs_mode": obs_mode}
        train(agent, "IceSlide", plan="single", budget=256, boundaries=1, env_args=env_args)
        return agent.freeze().arrays()

    rgb, frame, cells = map(learn, ("rgb", "frame", "cells"))
    assert [each["board_input.square"][0] for each in (rgb, frame, cells)] == [4, 4, 1]
    for name in rgb.keys() - {"board_input.square", "board_input.palette"}:
        assert np.array_equal(rgb[name], frame[name]) and np.array_equal(rgb[name], cells[name])


def test_weights_that_were_learned_on_cells_without_a_board_keep_their_network():
    agent, space = RawPPOAgent(RawSettings()), gym.spaces.Box(0, 15, (16, 16), np.uint8)
    saved = RawPolicy(PlainNetwork(RawSettings(), (16, 16), Discrete(5)), 1.0).arrays()
    assert agent.load(saved, space, gym.spaces.Discrete(5)).arrays().keys() == saved.keys()


def test_one_set_of_settings_serves_every_grid_game():
    assert set(RawSettings.tuned) == {"grid", "plain"}


def test_a_board_is_judged_the_same_whatever_is_beside_it():
    frames = [first_frames("SwitchDoor", f"{tier}/train/0..39", 40) for tier in ("hard", "easy")]
    network = BoardNetwork(RawSettings(), (64, 64, 3), Discrete(261), 4)
    for head in (network.head, network.click):
        torch.nn.init.normal_(head.weight, std=0.3)
    seen = network.begin(np.concatenate(frames))
    together = network(seen)
    for row in (0, 50, 79):
        alone = network(seen[row : row + 1])
        assert torch.allclose(
            alone.distribution.log_probs[0], together.distribution.log_probs[row], atol=1e-4
        )
        assert torch.allclose(alone.value[0], together.value[row], atol=1e-4)


def test_at_first_each_colour_is_clicked_as_often_as_a_key_is_pressed():
    network = BoardNetwork(RawSettings(), (64, 64, 3), Discrete(261), 4)
    seen = network.begin(first_frames("ColorToggle", "easy/train/0", 1))
    probs = network(seen).distribution.log_probs[0].exp().detach()
    by_colour = torch.bincount(seen[0, 0].flatten().long(), probs[5:])
    assert torch.allclose(torch.cat([probs[:5], by_colour]), torch.tensor(1 / (5 + len(by_colour))))


def test_a_colour_that_training_never_met_is_read_as_the_nearest():
    network = BoardNetwork(RawSettings(), (4, 4, 3), Discrete(2), 1)
    frame = np.zeros((1, 4, 4, 3), np.uint8)
    frame[0, 1, 1] = 200, 0, 0
    network.begin(frame)
    frame[0, 2, 2] = 180, 30, 0
    assert network.eval().begin(frame)[0, 0].diagonal().tolist() == [0, 1, 1, 0]
    assert network.train().begin(frame)[0, 0].diagonal().tolist() == [0, 1, 2, 0]


def test_the_policy_remembers_where_its_own_episode_changed():
    policy = RawPolicy(BoardNetwork(RawSettings(trail=0.5), (4, 4, 1), Discrete(2), 1), 1.0)
    policy._network.board_input.palette[:2, 0] = torch.tensor([0, 9])
    for slots, column in (([0, 1], 0), ([1], 1), ([0, 1], 2)):
        frames = np.zeros((len(slots), 4, 4, 1), np.uint8)
        frames[:, 1, column] = 9
        policy.act_on(np.array(slots), frames)
    assert [policy._last.seen[slot, 1, 1].tolist() for slot in (0, 1)] == [[1, 0, 1, 0], [0.5, 1.5, 1, 0]]
    policy.reset(np.array([1]), np.array([0]))
    policy.act(frames)
    assert [policy._last.seen[slot, 1].sum() for slot in (0, 1)] == [1, 0]


def test_only_flat_squares_in_few_colours_are_a_board():
    frames, noise = first_frames("Sokoban", "easy/train/0..7", 8), np.random.default_rng(0)
    assert square_size(frames) == 4
    assert square_size(frames[:, ::4, ::4]) == 1
    assert square_size(noise.integers(256, size=(2, 8, 8, 3), dtype=np.uint8)) == 0
    assert square_size(noise.integers(2, size=(2, 64, 64, 1), dtype=np.uint8)) == 0
    assert square_size(np.zeros_like(frames)) == 0
    assert square_size(frames / 255) == 0


def test_muon_steps_about_as_far_in_a_rare_direction_as_in_a_common_one():
    weight = torch.nn.Parameter(torch.zeros(2, 3))
    weight.grad = torch.tensor([[50.0, 0, 0], [0, 1, 0]])
    Muon([weight], {"lr": 1.0}).step()
    assert -weight.detach().diagonal().numpy() == pytest.approx([1, 1], abs=0.35)


class Quarters(gym.Env):
    """Name the quarter of the picture that is lit."""

    action_space = gym.spaces.Discrete(4)

    def __init__(self, shape, noise=0, later_noise=0):
        self.observation_space = gym.spaces.Box(0, 255, shape, np.uint8)
        self.noise, self.later_noise = noise, later_noise

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.lit, self.place, self.steps = *self.np_random.integers(4, size=2), 0
        return self.look(self.noise), {}

    def look(self, noise):
        picture = self.np_random.integers(noise + 1, size=(32, 32), dtype=np.uint8)
        y, x = 16 * np.array(divmod(self.lit, 2)) + 8 * np.array(divmod(self.place, 2))
        picture[y : y + 8, x : x + 8] = 255
        return picture.reshape(self.observation_space.shape)

    def step(self, action):
        self.steps += 1
        right = bool(action == self.lit)
        over = self.steps > 2 or not self.later_noise
        return self.look(self.later_noise), float(right), over, False, {"is_success": right}


@pytest.mark.parametrize(
    ("shape", "noise", "part"),
    [
        ((32, 32, 1), 0, "board_input.palette"),
        ((32, 32, 1), 99, "convolutions.0.weight"),
        ((1, 32, 32), 0, "convolutions.0.weight"),
        ((1024,), 0, "body.2.weight"),
    ],
)
def test_it_learns_an_outside_env_of_boards_pictures_or_vectors(shape, noise, part):
    game = GymGame(lambda: Quarters(shape, noise), name="Quarters")
    settings = SMALL | {"hidden": 32, "learning_rate": 0.02, "muon_rate": 0.02}
    policy = train("ppo-raw", game, budget=1500, boundaries=1, settings=settings).policy
    assert part in policy.policy.arrays()
    assert evaluate(policy, game).completion > 0.9


def test_it_refuses_later_frames_that_are_no_board():
    game = GymGame(lambda: Quarters((32, 32, 1), later_noise=9), name="Quarters")
    with pytest.raises(F3Error, match="board=false"):
        train("ppo-raw", game, budget=128, boundaries=1, settings=SMALL)
    train("ppo-raw", game, budget=128, boundaries=1, settings=SMALL | {"board": False})


@pytest.mark.parametrize("campaign", [None, 2])
def test_only_termination_stops_the_bootstrap_and_idling_costs(monkeypatch, campaign):
    played, edges = [], []

    def spy(network, envs, seen, *more, collect=algorithm.collect):
        def step(actions):
            before = envs.observe()
            obs, rewards, terminated, truncated, info = outcome = type(envs).step(envs, actions)
            after, ended, over = obs.copy(), terminated | truncated, terminated.copy()
            for slot in np.flatnonzero(ended):
                after[slot] = info["final_obs"][slot]
            for slot in np.flatnonzero(info.get("level_up", 0)):
                after[slot], ended[slot] = info["last_frame"][slot], True
                over[slot] = info["completed"][slot] or info["game_over"][slot]
            there = network.read(after, Step(seen, *[None] * 5))
            idle = (before == after).all((1, 2, 3)) & ~ended
            played.append(rewards - 0.5 * idle + 0.9 * network(there).value.numpy() * ~over)
            edges.append((over.any(), (ended & ~over).any(), idle.any()))
            seen[:] = torch.where(torch.tensor(ended)[:, None, None, None], network.begin(obs), there)
            return outcome

        envs.step, first = step, seen.clone()
        seen = seen.clone()
        return collect(network, envs, first, *more)

    class Checked(RawPPOAgent):
        def advantages(self, rollout):
            found = super().advantages(rollout)
            assert (rollout.values + found).numpy() == pytest.approx(np.array(played), abs=1e-4)
            played.clear()
            return found

    monkeypatch.setattr(algorithm, "collect", spy)
    settings = SMALL | {"time_limit": 3, "gamma": 0.9, "gae_lambda": 0, "idle_cost": 0.5}
    options = {"time_limit": 3, "campaign": campaign}
    plan = WorldPlan(["classic-1", "classic-2"])
    train(Checked, "IceSlide", plan=plan, budget=6 * 128, boundaries=1, settings=settings, env_args=options)
    assert np.any(edges, axis=0).all()
