"""What other libraries expect of an env."""

import copy
import multiprocessing
import pickle

import gymnasium as gym
import numpy as np
import pytest

from examples.corridor import GAME as CORRIDOR
from f3_envs import F3Error, register

SOKOBAN = "F3/Sokoban-v0"
CLONES = [copy.copy, copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))]


def test_with_autoreset_disabled_the_caller_restarts_episodes():
    envs = gym.make_vec(SOKOBAN, 2, worlds="classic-1", time_limit=1, autoreset_mode="disabled")
    first = envs.reset(seed=0)[0]
    obs, _, _, truncated, _ = envs.step(np.array([1, 1]))
    assert envs.autoreset_mode is gym.vector.AutoresetMode.DISABLED and not np.array_equal(obs, first)
    envs.reset(options={"reset_mask": np.array([True, False])})
    with pytest.raises(F3Error, match="env 1 has ended"):
        envs.step(np.array([1, 1]))
    assert np.array_equal(envs.reset(options={"reset_mask": truncated})[0], first)


def test_an_unknown_reference_is_batched_beside_a_known_one(tmp_path):
    (tmp_path / "stuck.txt").write_text("######\n#$  .#\n#  @ #\n######\n")
    names = ("classic-1", str(tmp_path / "stuck.txt"))
    envs = gym.vector.SyncVectorEnv(
        [lambda name=name: gym.make(SOKOBAN, worlds=name, time_limit=1) for name in names]
    )
    envs.reset(seed=0)
    info = envs.step([4, 4])[4]
    assert (info["reference_actions"][0], info["_reference_actions"].tolist()) == (5, [True, False])


@pytest.mark.parametrize("clone", CLONES)
@pytest.mark.parametrize(("env_id", "options"), [(SOKOBAN, {"threads": 2}), (register(CORRIDOR), {})])
def test_a_copy_of_a_vector_env_goes_on_alike_and_apart(clone, env_id, options):
    envs = gym.make_vec(env_id, 6, sticky=0.3, time_limit=7, **options)
    envs.reset(seed=0), envs.action_space.seed(0)
    for _ in range(4):
        envs.step(envs.action_space.sample())
    twin = clone(envs)
    ours, theirs = ([each.step(each.action_space.sample())[0] for _ in range(20)] for each in (envs, twin))
    assert np.array_equal(ours, theirs)


@pytest.mark.parametrize("clone", CLONES)
def test_a_copy_of_an_env_keeps_what_was_set_on_it(clone):
    env = gym.make(SOKOBAN).unwrapped
    env.note = "mine"
    env.action_space.seed(3)
    twin = clone(env)
    assert (twin.note, twin.reset()[1]["world"]) == ("mine", env.reset()[1]["world"])
    assert [twin.action_space.sample() for _ in range(9)] == [env.action_space.sample() for _ in range(9)]


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
def test_a_vector_env_with_threads_steps_in_a_forked_child():
    envs = gym.make_vec(SOKOBAN, 8, worlds="classic-1", threads=2)
    envs.reset(seed=0), envs.step(np.zeros(8, int))
    child = multiprocessing.get_context("fork").Process(
        target=envs.step, args=(np.zeros(8, int),), daemon=True
    )
    child.start(), child.join(60)
    assert child.exitcode == 0


@pytest.mark.parametrize("env_id", ["F3/IceSlide-v0", "F3/SkylineRun-v0"])
def test_torchrl_makes_it_by_id(env_id):
    rollout = pytest.importorskip("torchrl.envs").GymEnv(env_id).rollout(3, break_when_any_done=False)
    assert rollout["next", "reward"].shape == (3, 1)
