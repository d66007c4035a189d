import numpy as np
import pytest
import torch
from gymnasium import spaces
from torch import distributions, nn

from f3_agents import TorchPolicy, evaluate
from f3_envs import F3Error
from tests.toy_agents import ICE

OBS = np.random.default_rng(0).normal(size=(6, 2))


@pytest.mark.parametrize(
    ("scores", "fault"),
    [
        (lambda net, obs: (net(obs)[:, :1], net(obs)), r"shape \(6, actions\), and got \(6, 1\)"),
        (lambda net, obs: net(obs).T, r"got \(3, 6\)"),
        (lambda net, obs: {"scores": net(obs)}, "got a dict"),
        (lambda net, obs: net(obs) * torch.nan, "NaN"),
        (lambda net, obs: net(obs - obs.mean(0)), "mixes the rows"),
        (lambda net, obs: net(obs.flip(0).cumsum(0).flip(0)), "mixes the rows"),
    ],
)
def test_what_is_no_score_for_each_row_and_action_is_refused(scores, fault):
    with pytest.raises(F3Error, match=fault):
        TorchPolicy(nn.Linear(2, 3), scores=scores).act(OBS)


def test_a_recurrent_layer_is_refused_once_the_rows_differ():
    policy = TorchPolicy(nn.GRU(2, 3))
    policy.act(np.zeros((6, 2)))
    with pytest.raises(F3Error, match="mixes the rows"):
        policy.act(OBS)


def test_the_check_lets_noise_be_and_draws_none_of_it():
    policy = TorchPolicy(nn.Identity(), scores=lambda _, obs: obs + 9 * torch.randn_like(obs), temperature=0)
    played = [(torch.manual_seed(0), policy.act(np.tile(OBS, (9, 1))))[1] for _ in range(2)]
    assert np.array_equal(*played)


def test_the_scores_are_counted_against_the_envs_actions():
    def play_with(width, *after):
        policy = TorchPolicy(nn.Sequential(nn.Flatten(), nn.Linear(256, width), *after))
        evaluate(policy, ICE, worlds="easy/train/0..1", env_args={"obs_mode": "cells", "time_limit": 3})

    with pytest.raises(F3Error, match=r", 5\), and got \(\d+, 6\)"):
        play_with(6)
    with pytest.raises(F3Error, match="4 scores for 5 actions"):
        play_with(4)
    play_with(4, nn.ConstantPad1d((0, 1), -torch.inf))


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float64])
def test_any_float_type_plays_saves_and_loads(dtype):
    module = nn.Linear(2, 3).to(dtype)
    loaded = TorchPolicy(nn.Linear(2, 3).to(dtype), TorchPolicy(module).arrays(), temperature=0)
    assert loaded.act(OBS).tolist() == module(torch.tensor(OBS, dtype=dtype)).argmax(1).tolist()


def test_a_module_may_keep_its_activations():
    class Keeping(nn.Linear):
        def forward(self, obs):
            self.last = super().forward(obs)
            self.kept = {"choices": [torch.distributions.Categorical(logits=self.last)]}
            return self.last

    module = Keeping(2, 3)
    expected = module(torch.tensor(OBS).float()).argmax(1).tolist()
    assert TorchPolicy(module, temperature=0).act(OBS).tolist() == expected
    assert module.last.grad_fn is not None


@pytest.mark.parametrize(
    ("space", "law"),
    [
        (spaces.Discrete(4), lambda probs: distributions.Categorical(probs, validate_args=False)),
        (spaces.MultiDiscrete([4]), lambda probs: [distributions.Categorical(probs, validate_args=False)]),
        (spaces.MultiBinary(3), lambda probs: distributions.Bernoulli(probs[:, 1:])),
    ],
)
def test_an_action_of_probability_zero_is_never_played(space, law):
    probs = torch.tensor([1, 0, 0, 0], dtype=torch.bfloat16)
    policy = TorchPolicy(torch.nn.Identity(), scores=lambda net, obs: law(probs.expand(len(obs), 4)))
    policy.take_action_space(space)
    assert not policy.act(np.zeros((1000, 1), np.float32)).any()
