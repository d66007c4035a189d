import pytest

from f3_agents import evaluate, train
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
        ("ga", ICE, {"view": "plain"}, "features"),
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
