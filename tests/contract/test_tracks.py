import re

import pytest

from f3_agents import compare, evaluate, load_policy, train
from f3_envs import F3Error
from tests.toy_agents import ICE, SMALL, scripted


@pytest.mark.parametrize(
    ("script", "track"),
    [
        (lambda run, envs: None, "raw"),
        (lambda run, envs: run.colour_meanings(envs), "features"),
        (lambda run, envs: (run.colour_meanings(envs), run.declare(track="raw")), "features"),
        (lambda run, envs: run.declare(view="rays from the player"), "features"),
        (lambda run, envs: run.declare(track="planner"), "planner"),
    ],
)
def test_a_users_agent_is_raw_until_it_is_given_more(script, track):
    assert train(scripted(script), ICE, plan=SMALL, budget=9).result["conditions"]["track"] == track


@pytest.mark.parametrize(
    ("agent", "env", "settings", "track"),
    [
        ("ga", ICE, {"view": "plain"}, "raw"),
        ("ga", "SkylineRun", {}, "features"),
        ("ga", "gym:CartPole-v1", {}, "raw"),
        ("f3", ICE, {}, "planner"),
        ("f3", ICE, {"access": "informed"}, "informed"),
    ],
)
def test_the_zoos_tracks(agent, env, settings, track):
    result = train(agent, env, plan="single", budget=9, settings=settings, env_args={"time_limit": 5}).result
    assert result["conditions"]["track"] == track


def test_a_released_policy_gets_its_track_from_its_conditions():
    for name, track in [("Sokoban-ppo", "features"), ("Sokoban-f3", "planner")]:
        assert evaluate(name, worlds="easy/validation/0", episodes=1).settings["conditions"]["track"] == track


@pytest.mark.parametrize(
    ("agent", "env", "settings", "said", "unsaid"),
    [
        ("dqn", ICE, {}, "the path layer; .*settings tuned for our games", "shaped"),
        ("erl", ICE, {"paths": False}, "reward shaped by progress", "path layer"),
        ("ga", ICE, {"fitness": "progress", "change_cost": 0.5}, "progress.*cost of 0.5 for", "path layer"),
        ("ppo", ICE, {"view": "crop"}, "tuned", "path layer"),
        ("ppo-raw", ICE, {}, "track raw.*an idle cost of 0.02; settings tuned", "aids"),
        ("ppo", "gym:CartPole-v1", {}, "track raw", "tuned"),
        ("random", ICE, {}, "track raw", "tuned"),
    ],
)
def test_conditions_show_the_path_layer_shaping_and_tuning(agent, env, settings, said, unsaid):
    arguments = {"plan": "single", "budget": 9, "settings": settings, "env_args": {"time_limit": 5}}
    text = str(train(agent, env, **arguments).outcome.conditions)
    assert re.search(said, text) and unsaid not in text


def test_released_runs_gain_those_conditions_and_compare_warns_of_the_layer():
    for name, said in [
        ("Sokoban-ppo", "the path layer"),
        ("Sokoban-ppo-raw", "idle cost of 0.02; settings tuned"),
    ]:
        assert said in str(load_policy(name).history.conditions)
    assert "only ppo had the path layer" in compare("ppo", "ga").verdict


def test_twists_for_training_are_recorded_and_never_judged_under():
    def script(run, envs):
        varied = run.make_envs(2, obs_mode="cells", twists={"palette": "random"})
        with pytest.raises(F3Error, match="no meanings"):
            run.colour_meanings(varied)

    trained = train(scripted(script), ICE, plan=SMALL, budget=9)
    assert trained.result["conditions"]["trained_under"] == {"twists.palette": "random"}
    assert "twists" not in trained.policy.recipe.env_args


def test_the_explorer_wins_small_worlds_slowly_with_no_training():
    trained = train("explorer", "SwitchDoor", plan=SMALL, boundaries=1)
    scores = evaluate(trained.policy, worlds="easy/validation/100..119", episodes=1)
    assert (trained.result["steps_used"], scores.completion, scores.rhae < 0.15) == (0, 1, True)
