"""What every registered agent inherits."""

import pytest

from f3_agents import evaluate, load_policy, train
from f3_agents.agents.registry import AGENTS
from f3_envs import F3Error, WorldPlan
from f3_envs.registry import GAMES, load_game
from f3_envs.runtime.slots import Slots

LEARNERS = [name for name, entry in AGENTS.items() if not entry.baseline and name != "f3"]
PLAN = WorldPlan("easy/train/0..49", "easy/validation/0")
SHORT = {"time_limit": 30}  # keeps generations and validation quick
RAW = [name for name in LEARNERS if AGENTS[name].track in ("raw", "taught")]  # on ppo-raw's network


def small(agent, one_world=False):
    """Settings under which a small budget gives several updates or generations."""
    if agent not in RAW:
        return {"episodes": 3, "population": 12} if agent.startswith("neat") else {}
    settings = {"num_envs": 16, "batch_size": 64, "depth": 2, "time_limit": 12}
    settings |= {"updates": 1, "memory": 500} if agent == "imitation" else {"rollout_steps": 8}
    return settings | ({"campaign": 1} if one_world and agent in ("ppo-symbols", "ppo-rl2") else {})


class Interrupted(Exception):
    pass


def interrupt(boundary):
    if boundary.index == 2:
        raise Interrupted


@pytest.fixture
def training_steps(monkeypatch):
    """An independent meter: it counts what reaches the engines of all envs that hold training worlds."""
    counts, original = [], Slots.__init__

    def counting_init(self, worlds, *arguments, **options):
        original(self, worlds, *arguments, **options)
        step = self.engine.step
        if worlds.names == PLAN.train:
            self.engine.step = lambda *values: (counts.append(len(values[2])), step(*values))

    monkeypatch.setattr(Slots, "__init__", counting_init)
    return counts


@pytest.mark.parametrize("env_id", ["F3/SkylineRun-v0", "F3/SwitchDoor-v0"])
@pytest.mark.parametrize("agent", LEARNERS)
def test_exact_budget_exact_resume_and_a_policy_that_loads(agent, env_id, tmp_path, training_steps):
    if not AGENTS[agent].plays(load_game(env_id)):
        pytest.skip("not its kind of game")
    budget = 1_283 if agent in RAW else 24_003
    arguments = {"plan": PLAN, "budget": budget, "boundaries": 4, "env_args": SHORT, "seed": 3}
    arguments["settings"] = small(agent)
    whole = train(agent, env_id, **arguments)
    assert sum(training_steps) == whole.result["steps_used"] == budget
    assert whole.result["final_sha256"] != whole.result["curve"][0]["weights_sha256"]
    with pytest.raises(Interrupted):
        train(agent, env_id, out=tmp_path, callback=interrupt, **arguments)
    training_steps.clear()
    resumed = train(agent, env_id, out=tmp_path, **arguments).result
    assert 0 < sum(training_steps) < budget
    for key in ("weights_sha256", "final_sha256", "curve"):
        assert resumed[key] == whole.result[key]

    whole.policy.save(tmp_path / "bare.safetensors", bare=True)
    played = [
        evaluate(p, worlds="easy/train/0..3") for p in (whole.policy, tmp_path, tmp_path / "bare.safetensors")
    ]
    assert len({tuple(episode.total_reward for episode in scores.episodes) for scores in played}) == 1
    child = train(agent, env_id, plan=PLAN, budget=7, env_args=SHORT, start_from=tmp_path, boundaries=1)
    assert child.result["initial_validation"]["played"] == 6
    assert child.policy.record["steps"] == budget + 7
    assert child.result["curve"][0]["weights_sha256"] == load_policy(tmp_path).weights_sha256


@pytest.mark.parametrize("env_id", GAMES)
@pytest.mark.parametrize("agent", AGENTS)
def test_every_agent_runs_on_every_game_that_it_lists(agent, env_id):
    if not AGENTS[agent].plays(load_game(env_id)):
        pytest.skip("not its kind of game")
    arguments = {"plan": "single", "budget": 301, "boundaries": 1, "env_args": SHORT}
    arguments["settings"] = small(agent, one_world=True) if agent in RAW else {}
    if "Rulebook" in env_id and agent in LEARNERS and AGENTS[agent].track == "features":
        with pytest.raises(F3Error, match=r"no meanings.*view=plain"):
            train(agent, env_id, **arguments)
        arguments["settings"] = {"view": "plain"}
    result = train(agent, env_id, **arguments).result
    assert result["steps_used"] == 301 or (agent not in LEARNERS and result["steps_used"] < 301)


@pytest.mark.parametrize("agent", [name for name in LEARNERS if AGENTS[name].track == "features"])
def test_the_plain_observation_stays_selectable(agent):
    for env_id in ("F3/SkylineRun-v0", "F3/ColorToggle-v0"):
        arguments = {"plan": "single", "budget": 301, "boundaries": 1, "env_args": SHORT}
        result = train(agent, env_id, settings={"view": "plain", "one_hot": False}, **arguments).result
        assert result["conditions"]["view"] == "plain"


@pytest.mark.parametrize("agent", LEARNERS)
def test_each_learner_solves_a_tiny_task(agent):
    def solved(boundary):
        return boundary.validation["clean"]["rhae"] == 1.0

    arguments = {"budget": 200_000, "boundaries": 20, "env_args": {"time_limit": 8}, "callback": solved}
    world = "classic-3"
    if agent == "imitation":
        arguments |= {"budget": 2000, "settings": small(agent)}
    elif agent in RAW[1:]:  # they share ppo-raw's loop, and test_remedies.py has harder tasks
        rates = {"muon_rate": 0.02, "learning_rate": 0.01}
        world, arguments = "classic-1", arguments | {"budget": 10_000, "settings": small(agent, True) | rates}
    result = train(agent, "F3/IceSlide-v0", plan=WorldPlan(world), **arguments).result
    assert result["initial_validation"]["clean"]["rhae"] < 0.5
    assert result["curve"][-1]["clean_rhae"] == 1.0


@pytest.mark.parametrize("agent", LEARNERS)
def test_a_learner_logs_what_its_method_is_debugged_with(agent):
    policy_gradient = {"value_loss", "entropy_loss", "approx_kl", "clip_fraction", "explained_variance"}
    fitness = {"best_fitness", "mean_fitness"}
    wanted = {"ppo": policy_gradient, "dqn": {"loss"}, "erl": {"loss", *fitness}, "ga": fitness}
    wanted |= {"neat": {"species", *fitness}, "imitation": {"loss"}}
    arguments = {"plan": "single", "budget": 6000, "boundaries": 1, "settings": {"time_limit": 3}}
    if agent in RAW:
        arguments |= {"budget": 256, "settings": small(agent, one_world=True), "env_args": SHORT}
    last = train(agent, "F3/IceSlide-v0", **arguments).result["curve"][-1]
    assert all(isinstance(last[f"log_{name}"], float) for name in wanted[agent.partition("-")[0]])
