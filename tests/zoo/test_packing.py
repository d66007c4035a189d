import copy

import gymnasium as gym
import numpy as np
import pytest
import torch

from f3_agents import evaluate, load_policy
from f3_agents.zoo.gradient.ppo_raw import policy as policies
from f3_agents.zoo.gradient.ppo_raw.board import BoardNetwork
from f3_agents.zoo.gradient.ppo_raw.settings import RawSettings


@pytest.mark.parametrize("channels", [16, 5])
def test_packed_boards_give_torchs_outputs_and_gradients(channels):
    torch.manual_seed(0)
    frames = gym.make_vec("F3/SwitchDoor-v0", 40, obs_mode="cells").reset(seed=0)[0]
    frames[:2] = frames[0, 0, 0]  # all margin, and then a board of one square
    frames[1, 15, 15] += 1
    usual = BoardNetwork(RawSettings(channels=channels, depth=2), (16, 16), gym.spaces.Discrete(261), 1)
    for head in (usual.head, usual.click):
        torch.nn.init.normal_(head.weight)
    seen = usual.begin(frames)
    seen[:, 1] = torch.rand(40, 16, 16)
    packed = copy.deepcopy(usual)
    packed.packed = True
    outputs = [torch.column_stack([o.distribution.log_probs, o.value]) for o in (usual(seen), packed(seen))]
    assert torch.allclose(*outputs, atol=1e-4)
    for output in outputs:
        output.square().mean().backward()
    for ours, torchs in zip(packed.parameters(), usual.parameters(), strict=True):
        assert (ours.grad - torchs.grad).abs().max() < 1e-4 * torchs.grad.abs().max()


def test_a_near_tie_is_decided_in_torchs_layers(monkeypatch):
    def episodes():
        return evaluate(
            load_policy("Sokoban-ppo-raw"), worlds="easy/validation/0..3", env_args={"time_limit": 9}
        ).episodes

    usual, look = episodes(), BoardNetwork._look
    monkeypatch.setattr(BoardNetwork, "_look", lambda *given: (0 * look(*given)[0], None))
    assert episodes() != usual
    monkeypatch.setattr(policies, "NEAR_TIE", np.inf)
    assert episodes() == usual
