import pytest

from f3_agents import evaluate, load_policy, train
from f3_agents.storage.shipped import shipped_policies
from f3_envs.errors import F3Error
from f3_envs.registry import short_name


@pytest.mark.parametrize("name", shipped_policies())
def test_a_shipped_policy_plays_by_name(name):
    recipe = load_policy(name).recipe
    assert name.removesuffix("-no-paths") == f"{short_name(recipe.env)}-{recipe.agent}"
    scores = evaluate(name, worlds="easy/validation/100..109", episodes=1)
    assert scores.completion >= 0.7
    assert {episode.exposure for episode in scores.episodes} - {"twin"} == {"unseen"}


def test_names_ignore_case_and_a_misspelt_one_gets_the_nearest():
    assert load_policy("skylinerun-F3").recipe.agent == "f3"
    with pytest.raises(F3Error, match=r"no policy file or folder .*Did you mean 'Sokoban-f3'"):
        load_policy("Sokobann-f3")


def test_a_users_own_folder_wins_over_a_shipped_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(F3Error, match="no policy file"):
        load_policy("./Sokoban-f3")
    train("random", "IceSlide", plan="single", budget=1_000, out="Sokoban-f3")
    assert load_policy("Sokoban-f3").recipe.agent == "random"
