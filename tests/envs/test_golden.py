"""What a world's name means, the presets and the rules belong to the env id's version.

If this fails, a change altered scores: undo it, or give the game a new version and keep the old one.
`python tests/envs/test_golden.py` records the ids that golden.json does not have yet.
"""

import hashlib
import json
from pathlib import Path

import gymnasium as gym
import pytest

from f3_envs.registry import GAMES, load_game
from f3_envs.seeds import derive_seed
from f3_envs.worlds.generation import build
from f3_envs.worlds.plans import load_plan

GOLDEN = Path(__file__).with_name("golden.json")


def trajectory(env, world):
    """Half of the solution, then random actions, with sticky actions on."""
    digest = hashlib.sha256(env.reset(seed=7, options={"world": world})[0].tobytes())
    solution = env.unwrapped.solution()
    noise = [derive_seed(step) % (env.action_space.n if step % 3 == 0 else 4) for step in range(150)]
    for action in solution[: len(solution) // 2] + noise:
        obs, reward, terminated, truncated, info = env.step(action)
        digest.update(obs.tobytes() + f"{reward:.6f} {terminated} {info['progress']:.6f}".encode())
        if terminated or truncated:
            break
    return digest.hexdigest()[:16]


def fingerprint(env_id):
    game, env = load_game(env_id), gym.make(env_id, sticky=0.25)
    places = [(tier, "test", 0) for tier in game.tiers] + [
        ("easy", "train", 2**31 - 1),
        ("medium", "validation", 1),
    ]
    digests = {name: game.authored(name).digest for name in game.authored_names}
    digests |= {"/".join(map(str, place)): build(game, *place).digest for place in places}
    return {
        "worlds": {name: f"{digest} {trajectory(env, name)}" for name, digest in digests.items()},
        "presets": {
            name: " | ".join(
                " ".join(getattr(load_plan(game, name), s)) for s in ("train", "validation", "test")
            )
            for name in ("single", "generalization", "procedural")
        },
    }


@pytest.mark.parametrize("env_id", GAMES)
def test_worlds_rules_and_presets_are_unchanged(env_id):
    assert fingerprint(env_id) == json.loads(GOLDEN.read_text())[env_id]


if __name__ == "__main__":
    known = json.loads(GOLDEN.read_text()) if GOLDEN.exists() else {}
    GOLDEN.write_text(json.dumps({i: known.get(i) or fingerprint(i) for i in GAMES}, indent=1) + "\n")
