import gymnasium as gym
import pytest
import torch

from f3_agents.zoo.gradient.ppo_raw.board import BoardNetwork
from f3_agents.zoo.gradient.ppo_raw.packing import Packed
from f3_agents.zoo.gradient.ppo_raw.settings import RawSettings


def frames():
    cells = gym.make_vec("F3/SwitchDoor-v0", 40, obs_mode="cells").reset(seed=0)[0]
    cells[:2] = cells[0, 0, 0]  # all margin, and then a board of one square
    cells[1, 15, 15] += 1
    return cells


@pytest.mark.parametrize(("channels", "penalty"), [(16, False), (5, False), (24, False), (16, True)])
def test_the_compiled_layers_give_torchs_outputs_and_gradients(channels, penalty, monkeypatch):
    torch.manual_seed(0)
    network = BoardNetwork(RawSettings(channels=channels, depth=2), (16, 16), gym.spaces.Discrete(261), 1)
    for head in (network.head, network.click):
        torch.nn.init.normal_(head.weight)
    seen, weights = network.begin(frames()), list(network.parameters())
    seen[:, 1] = torch.rand(40, 16, 16)

    def output_and_gradients():
        distribution, value, _ = network(seen)
        output = torch.column_stack([distribution.log_probs, value])
        gradients = torch.autograd.grad(output.square().mean(), weights, create_graph=penalty)
        if penalty:
            gradients = torch.autograd.grad(sum(each.square().sum() for each in gradients), weights)
        return output, gradients

    output, gradients = output_and_gradients()
    monkeypatch.setattr(Packed, "convolved", Packed.convolved_by_torch)
    expected_output, expected_gradients = output_and_gradients()
    assert torch.allclose(output, expected_output, atol=1e-4)
    for ours, torchs in zip(gradients, expected_gradients, strict=True):
        assert (ours - torchs).abs().max() < 1e-4 * torchs.abs().max()


def test_a_packed_board_is_convolved_as_if_it_had_no_margin():
    torch.manual_seed(0)
    cells, layer = torch.zeros(1, 8, 8, dtype=torch.long), torch.nn.Conv2d(3, 7, 3, padding=1)
    cells[0, 2:5, 1:6] = 1
    board = torch.randn(3, 5, 3)
    found = Packed(cells, 2).convolved(board.flatten(0, 1), layer.weight, layer.bias, residual=False)
    assert torch.allclose(found.view(3, 5, 7), layer(board.permute(2, 0, 1)).permute(1, 2, 0), atol=1e-5)
