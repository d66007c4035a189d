"""`make test-gpu`: each agent that uses torch trains, resumes and is scored with `--device cuda`."""

from pathlib import Path

import pytest
import torch

from f3_agents import load_policy, score, train
from f3_agents.agents.registry import AGENTS
from f3_agents.boards import Boards, Pooling, ResidualLayers
from f3_envs import WorldPlan

DEVICE = "cuda"
pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="torch finds no GPU")

EXAMPLES = Path(__file__).parents[2] / "examples"
RAW = {"num_envs": 16, "rollout_steps": 8, "batch_size": 64}
CASES = [
    *(
        (name, "SwitchDoor", RAW)
        for name, spec in AGENTS.items()
        if spec.track == "raw" and name.startswith("ppo-")
    ),
    ("imitation", "SwitchDoor", {"num_envs": 16, "batch_size": 64}),
    ("ppo-raw", "SkylineRun", RAW),
    ("ppo-raw", "gym:Pendulum-v1", RAW),
    (f"{EXAMPLES}/tied_network.py:TiedAgent", "SwitchDoor", RAW),
    (f"{EXAMPLES}/board_transformer.py:TransformerAgent", "SwitchDoor", RAW),
    ("stable_baselines3:PPO", "SkylineRun", {"n_steps": 8}),
]


class Interrupted(Exception):
    pass


def interrupt(boundary):
    if boundary.index == 2:
        raise Interrupted


@pytest.mark.parametrize(("agent", "env", "settings"), CASES)
def test_it_trains_resumes_and_is_scored(agent, env, settings, tmp_path):
    """A GPU adds in no fixed order, so the resumed weights are not held equal to an uninterrupted run's."""
    arguments = {"budget": 1024, "boundaries": 4, "settings": settings, "device": DEVICE, "out": tmp_path}
    if not env.startswith("gym:"):
        plan = WorldPlan("easy/train/0..9", "easy/validation/0", "easy/test/0")
        arguments |= {"plan": plan, "env_args": {"time_limit": 20}}
    with pytest.raises(Interrupted):
        train(agent, env, callback=interrupt, **arguments)
    later = []
    result = train(agent, env, callback=later.append, **arguments).result
    first = 0 if agent.startswith("stable_baselines3") else 2  # Stable-Baselines3 saves no checkpoint
    assert [boundary.index for boundary in later] == list(range(first, 5))
    assert (result["device"], result["steps_used"]) == (DEVICE, 1024)
    assert result["final_sha256"] != result["curve"][0]["weights_sha256"]
    assert load_policy(tmp_path, agent).weights_sha256 == result["weights_sha256"]
    assert "unseen" in score(tmp_path, agent=agent, env=env, tests=["unseen"])[0]["profile"]


def test_the_board_modules_give_the_cpus_outputs_and_gradients(monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    torch.manual_seed(0)
    cells = torch.nn.functional.pad(torch.randint(16, (4, 5, 6)), (1, 2, 3, 4))
    layers = ResidualLayers(torch.nn.Conv2d(16, 16, 3, padding=1) for _ in range(2))

    def on(device):
        boards = Boards(cells.to(device))
        x = layers.to(device)(boards.convolved(layers[0]), boards)
        out = Pooling(16)(x, boards)
        return [
            each.cpu() for each in (out, *torch.autograd.grad(out.square().mean(), list(layers.parameters())))
        ]

    torch.testing.assert_close(on(DEVICE), on("cpu"), rtol=1e-3, atol=1e-5)
