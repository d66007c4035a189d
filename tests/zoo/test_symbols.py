import gymnasium as gym
import numpy as np
import pytest
import torch

from f3_agents import evaluate, train
from f3_agents.zoo.gradient.ppo_raw.networks import Step
from f3_agents.zoo.gradient.ppo_raw.playing import RememberingPolicy
from f3_agents.zoo.gradient.remedies import colour_facts
from f3_agents.zoo.gradient.remedies.symbols import SymbolNetwork, SymbolSettings
from f3_envs import WorldPlan
from f3_envs.grid.screen import PLAIN_ACTION, PLAIN_CELL, RIGHT


def opinionated(actions):
    torch.manual_seed(0)
    network = SymbolNetwork(SymbolSettings(depth=2), gym.spaces.Discrete(actions))
    for name, weight in network.named_parameters():
        if name.startswith(("head", "click")):
            torch.nn.init.normal_(weight)
    return network


@pytest.mark.parametrize(("game", "actions"), [("SwitchDoor", 261), ("IceSlide", 5)])
def test_it_plays_the_same_actions_under_any_palette(game, actions):
    def played(**twists):
        policy = RememberingPolicy(opinionated(actions), 0.1)
        envs = gym.make_vec(
            f"F3/{game}-v0",
            8,
            obs_mode="cells",
            campaign=3,
            time_limit=8,
            twists=twists,
            autoreset_mode="same_step",
        )
        slots, obs, taken = np.arange(8), envs.reset(seed=0)[0], []
        policy.reset(slots, slots)
        for _ in range(20):
            taken.append(policy.act(obs))
            obs, rewards, terminated, truncated, info = envs.step(taken[-1])
            policy.feedback(slots, rewards, info)
            policy.reset(ended := slots[terminated | truncated], ended)
        return np.array(taken), obs

    (plain, frames), *others = played(), played(palette=5), played(palette="random")
    assert len(np.unique(plain)) >= 4
    for taken, shown in others:
        assert np.array_equal(taken, plain) and not np.array_equal(shown, frames)


def test_a_turned_board_gets_the_turned_policy():
    frames = gym.make_vec("F3/SwitchDoor-v0", 8, obs_mode="cells").reset(seed=0)[0]
    network = opinionated(261)
    plain = network(network.begin(frames))
    assert plain.distribution.log_probs[:, :4].std(1).min() > 1e-3
    for cells, actions in zip(PLAIN_CELL, PLAIN_ACTION, strict=True):
        turned = network(network.begin(frames.reshape(8, -1)[:, cells].reshape(frames.shape)))
        assert torch.allclose(
            turned.distribution.log_probs, plain.distribution.log_probs[:, actions], atol=1e-4
        )
        assert torch.allclose(turned.value, plain.value, atol=1e-4)


def test_a_campaign_keeps_what_each_colour_did():
    symbols, network = " #.@$%*", opinionated(5)

    def frame(line):
        cells = np.zeros((1, 16, 16), np.uint8)
        cells[0, 5:8, 4:11] = 1
        cells[0, 6, 4:11] = [symbols.index(symbol) for symbol in line]
        return cells

    def those(seen, fact):
        own = seen.numpy().view(colour_facts.MEMORY)[0, 0]
        numbers = own["numbers"].astype(int)
        return "".join(s for s, n in zip(symbols, numbers, strict=False) if own["facts"][n - 1, fact] > 0)

    seen = network.begin(frame("#@%$.*#"))
    for line, won in (("#.@$.*#", False), ("#..@$*#", False), ("#..@$*#", False), ("#...@$#", True)):
        outcome = np.array([float(won)]), np.array([won]), np.array([False])
        seen = network.read(frame(line), Step(seen, None, np.array([RIGHT]), *outcome))
    assert those(seen, colour_facts.TRIED_HERE) == "$%"
    seen = network.begin(frame("#*.$%@#"), seen)
    facts = ("IS_STEERED", "GAVE_WAY", "DID_NOTHING", "WAS_USED_UP", "GONE_AT_WIN", "WON", "TRIED_HERE")
    assert [those(seen, getattr(colour_facts, fact)) for fact in facts] == [
        "@",
        "$",
        "$",
        "%",
        "%*",
        "$*",
        "",
    ]


def test_it_learns_to_use_what_earlier_levels_showed(tmp_path):
    """The goal and the hole look alike, until the goal has been reached."""
    boards = (f"{'#' * (2 * k + 5)}\n#*{'.' * k}@{'.' * k}x#\n{'#' * (2 * k + 5)}\n" for k in range(3))
    (tmp_path / "lanes.txt").write_text("\n".join(boards))
    settings = {
        "num_envs": 32,
        "rollout_steps": 4,
        "batch_size": 64,
        "depth": 3,
        "gamma": 0,
        "muon_rate": 0.02,
        "learning_rate": 0.01,
    }
    plan, options = WorldPlan(str(tmp_path / "lanes.txt")), {"time_limit": 1}
    arguments = {"plan": plan, "budget": 8000, "boundaries": 1, "env_args": options}
    policy = train("ppo-symbols", "IceSlide", settings=settings | options, **arguments).policy
    scores = evaluate(policy, episodes=100, env_args={"campaign": 3, "twists": {"palette": "random"}})
    first, second, _ = np.reshape([episode.completed for episode in scores.episodes], (-1, 3)).T
    assert 0.3 < first.mean() < 0.65 and second[first].mean() > 0.95
