"""Every import that a release's docs or examples name keeps working."""

import pkgutil

import pytest

from f3_agents import train
from tests.toy_agents import ICE, SMALL, scripted

RELEASED = {
    "f3_envs": "F3Error WorldPlan rhae",
    "f3_envs.arc": "ArcEnv",
    "f3_envs.arrays": "Array",
    "f3_envs.game": "Engine Game",
    "f3_envs.registry": "GAMES load_game",
    "f3_agents": "BudgetExhausted Policy Run audit check_agent evaluate from_sb3 load_policy to_sb3 train",
    "f3_agents.analysis.ablation": "ablate",
    "f3_agents.analysis.campaign": "play_campaign",
    "f3_agents.zoo.f3.controller": "Controller grid_kinds to_grid_action",
    "f3_agents.zoo.f3.settings": "F3Settings",
    "skyline.drawing": "draw_frame draw_overview runner_position",
    "skyline.layout": "COLUMNS PLAYER_COLUMN PLAYER_ROW ROWS SCALARS SIZE TILES TILE_CODES TILE_SCALE",
    "skyline.race": "env parallel_env",
}


@pytest.mark.parametrize(
    "name", [f"{module}:{name}" for module, names in RELEASED.items() for name in names.split()]
)
def test_a_released_name_imports(name):
    assert pkgutil.resolve_name(name) is not None


def test_a_run_has_its_released_attributes():
    def script(run, envs):
        assert (run.family, run.env_id, run.device, run.initial) == ("grid", ICE, "cpu", None)
        simulator = run.informant(envs)
        assert simulator.colour_meanings == run.colour_meanings(envs)
        assert simulator.step(simulator.now(0), 0).obs.shape == (16, 16)

    class Informed(scripted(script)):
        access = "informed"

        def freeze(self):
            policy = super().freeze()
            policy.inform = lambda simulator: None
            return policy

    assert train(Informed, ICE, plan=SMALL, budget=10).result["simulated_steps"] == 1
