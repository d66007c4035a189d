"""An import is checked by playing it, whatever kind of file it comes from."""

import collections
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch
import yaml
from gymnasium import spaces
from stable_baselines3 import A2C, DQN, PPO, SAC
from stable_baselines3.common.vec_env import DummyVecEnv, VecFrameStack, VecNormalize, VecTransposeImage

from f3_agents import evaluate, from_sb3, import_policy, load_policy, train
from f3_envs import F3Error, GymGame, WorldPlan

PLAN = WorldPlan("train/0..99", "validation/0..3", "test/0..9", name="plan")
CARTPOLE = {"env": "gym:CartPole-v1", "plan": PLAN, "env_args": {"time_limit": 40}}


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


class Thermostat(gym.Env):
    """Heat below 300 K, and cool above."""

    observation_space, action_space = spaces.Box(290, 310, (1,)), spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.kelvin = self.np_random.uniform(290, 310, 1).astype("f")
        return self.kelvin, {}

    def step(self, action):
        return self.kelvin, float(action == (self.kelvin[0] < 300)), True, False, {}


class Noise(gym.Env):
    """It shows random observations for three steps, and pays the action."""

    def __init__(self, observations, actions=None):
        self.observation_space, self.action_space = observations, actions or spaces.Box(-1, 1, (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.observation_space.seed(int(self.np_random.integers(2**31)))
        self.time = 0
        return self.observation_space.sample(), {}

    def step(self, action):
        self.time += 1
        return self.observation_space.sample(), float(np.sum(action)), False, self.time == 3, {}

    def compute_reward(self, achieved, desired, info):
        Noise.relabelled += len(achieved)
        return -np.abs(achieved - desired).sum(-1)


def noise(*arguments):
    return GymGame(lambda: Noise(*arguments), "Noise", headline="return")


THERMOSTAT = GymGame(Thermostat, "Thermostat", headline="return")


def thermostat_model(record):
    """A DQN that is right on normalised observations, and always cools on raw ones."""
    envs = VecNormalize(DummyVecEnv([Thermostat]))
    envs.obs_rms.mean[:] = 300
    model = DQN("MlpPolicy", envs, buffer_size=1, policy_kwargs={"net_arch": []})
    model.q_net.q_net[0].load_state_dict({"weight": torch.tensor([[1.0], [-1]]), "bias": torch.zeros(2)})
    model.ep_info_buffer = collections.deque({"r": each, "l": 1} for each in record)
    model.save("model"), envs.save("stats.pkl")
    return {"policy": "model.zip", "env": THERMOSTAT, "agent": "stable_baselines3:DQN", "plan": PLAN}


def test_a_model_that_loses_its_gain_is_refused_unless_the_user_overrules(caplog):
    given = thermostat_model([1.0] * 48 + [0.0] * 2)
    with pytest.raises(F3Error, match=r"was 0\.96 .*--normalize.*--no-check-score"):
        import_policy(**given, out="bare")
    assert not Path("bare").exists()
    right = import_policy(**given, normalize="stats.pkl", out="right")
    assert right.outcome.validation.clean.of("return") == 1 and "could not be checked" not in caplog.text
    assert import_policy(**given, check_score=False, out="bare").outcome.validation.clean.of("return") < 1
    with pytest.raises(F3Error, match="no distribution"):
        import_policy(**given, deterministic=False, out="sampling")


def test_statistics_beside_a_model_are_never_passed_over():
    given = thermostat_model([])
    Path("stats.pkl").rename("vecnormalize.pkl")
    with pytest.raises(F3Error, match="lies beside"):
        import_policy(**given, out="run")
    assert "normalize" not in import_policy(**given, normalize=False, out="run").outcome.chosen_settings


@pytest.mark.parametrize(
    ("actions", "greedy"), [(spaces.Discrete(2), False), (spaces.Box(-1, 1, (1,)), True)]
)
def test_one_rule_decides_whether_a_model_samples(actions, greedy):
    model = PPO("MlpPolicy", Noise(box := spaces.Box(0, 1, (2,)), actions))
    imported = import_policy(model, noise(box, actions), plan=PLAN, out="run").policy
    assert imported.policy.deterministic == from_sb3(model).deterministic == greedy


@pytest.mark.parametrize("record", [[1.0] * 19, [0.0, 1.0] * 50], ids=["short", "like random play"])
def test_a_record_that_cannot_decide_says_so(record, caplog):
    import_policy(**thermostat_model(record), out="run")
    assert "could not be checked" in caplog.text and "--normalize" in caplog.text


def test_a_model_that_knows_only_its_training_worlds_is_checked_on_those():
    cold, warm = ([{"kelvin": kelvin + k} for k in range(4)] for kelvin in (291, 301))

    class Listed(Thermostat):
        def reset(self, *, seed=None, options=None):
            self.kelvin = np.float32([options["kelvin"]])
            return self.kelvin, {}

    game = GymGame(Listed, "Listed", headline="return", levels={"train": warm, "validation": cold})
    given = thermostat_model([1.0] * 50) | {"env": game, "plan": WorldPlan("train/0..3", "validation/0..3")}
    assert import_policy(**given, out="run").outcome.validation.clean.of("return") == 0


def test_a_model_that_would_act_otherwise_is_refused():
    class Contrary(PPO):
        def predict(self, *arguments):
            actions, state = super().predict(*arguments)
            return 1 - actions, state

    with pytest.raises(F3Error, match="other actions than the original"):
        import_policy(Contrary("MlpPolicy", Thermostat()), THERMOSTAT, plan=PLAN, out="run")


def returns(policy, game):
    return [
        episode.total_reward for episode in evaluate(policy, game, worlds="test/0..2", episodes=1).episodes
    ]


def test_dict_keys_keep_the_models_order():
    parts = [("b", spaces.Box(0, 1, (2,))), ("a", spaces.Box(5, 9, (2,)))]
    model = PPO("MultiInputPolicy", Noise(spaces.Dict(parts)), seed=0)
    model.save("model")
    game = noise(spaces.Dict(parts[::-1]))
    import_policy("model.zip", game, agent=PPO, plan=PLAN, out="run")
    direct = evaluate(from_sb3(model), game, worlds="test/0..2", episodes=1, env_args={"flatten": False})
    assert returns("run", game) == [episode.total_reward for episode in direct.episodes]


@pytest.mark.parametrize("order", ["TN", "TNS", "TSN"])
def test_a_file_gets_its_wrappers_in_the_order_that_its_statistics_show(order):
    image = spaces.Box(0, 255, (5, 6, 3), np.uint8)
    envs = DummyVecEnv([lambda: Noise(image)])
    for letter in order:
        envs = {"T": VecTransposeImage, "N": VecNormalize, "S": lambda e: VecFrameStack(e, 2)}[letter](envs)
    model = A2C("MlpPolicy", envs, seed=0).learn(5)
    model.save("model"), model.get_vec_normalize_env().save("stats.pkl")
    import_policy("model.zip", game := noise(image), agent=A2C, normalize="stats.pkl", plan=PLAN, out="run")
    assert returns("run", game) == returns(from_sb3(model), game)


def test_a_file_opens_with_a_used_space_and_an_old_entropy_target():
    image = spaces.Box(0, 255, (36, 36, 1), np.uint8)
    model = SAC("CnnPolicy", Noise(image), buffer_size=1, policy_kwargs={"net_arch": [4]})
    model.target_entropy = np.float32(-1)  # which older versions pickled
    model.save("model")
    import_policy("model.zip", game := noise(image), agent=SAC, plan=PLAN, out="run")
    assert returns("run", game) == returns(from_sb3(model), game)


def test_a_model_with_masks_needs_an_env_with_masks():
    contrib = pytest.importorskip("sb3_contrib")
    from sb3_contrib.common.wrappers import ActionMasker

    def masked():
        return ActionMasker(Thermostat(), lambda env: np.arange(2) == (env.kelvin[0] < 300))

    contrib.MaskablePPO("MlpPolicy", masked()).save("model")
    given = {"agent": "sb3_contrib:MaskablePPO", "plan": PLAN, "out": "run"}
    with pytest.raises(F3Error, match="ActionMasker"):
        import_policy("model.zip", THERMOSTAT, **given)
    result = import_policy("model.zip", GymGame(masked, "Masked", headline="return"), **given).outcome
    assert result.validation.clean.of("return") == 1


def test_an_rl_zoo_folder_brings_its_algorithm_normalisation_stack_and_wrappers(f3):
    pytest.importorskip("sb3_contrib")
    from sb3_contrib.common.wrappers import TimeFeatureWrapper

    def write(name, **table):
        Path("zoo/CartPole-v1", name).write_text(yaml.dump(collections.OrderedDict(table)))

    envs = VecNormalize(DummyVecEnv([lambda: TimeFeatureWrapper(gym.make("CartPole-v1"))]))
    model = A2C("MlpPolicy", VecFrameStack(envs, 3), seed=0).learn(20)
    Path("zoo/CartPole-v1").mkdir(parents=True)
    model.save("zoo/CartPole-v1.zip"), envs.save("zoo/CartPole-v1/vecnormalize.pkl")
    write("args.yml", algo="a2c", env="CartPole-v1")
    config = {"normalize": True, "frame_stack": 3, "train_freq": (1, "episode")}
    write("config.yml", **config, env_wrapper="sb3_contrib.common.wrappers.TimeFeatureWrapper")
    printed = f3("import", "zoo", "--plan", "single", "--out", "run").stdout
    game = GymGame(lambda: TimeFeatureWrapper(gym.make("CartPole-v1")), "Timed")
    assert returns(from_sb3(model), game) == returns("run", printed.split("--env ")[-1].strip())
    write("config.yml", **config, env_wrapper=[{"mine.Blur": {"width": 2}}])
    assert "mine.Blur" in f3("import", "zoo", "--out", "other").stderr
    assert import_policy("zoo", game, plan=PLAN, out="own").outcome.settings["frame_stack"] == 3


def balancer():
    network = torch.nn.Linear(4, 2, bias=False)
    network.weight.data = torch.tensor([[0, 0, -1, -0.5], [0, 0, 1, 0.5]])
    return network


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
@pytest.mark.parametrize("name", ["actor.pt", "actor.onnx"])
def test_an_exported_network_is_kept_in_its_run(name, f3):
    if name.endswith("onnx"):
        pytest.importorskip("onnxruntime")
        torch.onnx.export(balancer(), (torch.zeros(1, 4),), name, dynamo=False)
    else:
        torch.jit.script(balancer()).save(name)
    assert (
        import_policy(name, **CARTPOLE, deterministic=False, out="luck").result["validation"]["return"] < 40
    )
    with pytest.raises(F3Error, match="first output is 2 float32"):
        import_policy(name, noise(spaces.Box(0, 1, (4,)), spaces.Discrete(3)), out="other")
    options = ["--env", "gym:CartPole-v1", "--env-arg", "time_limit=40", "--plan", "single"]
    assert f3("import", name, *options, "--out", "run").returncode == 0
    Path(name).unlink()
    scoring, agent = ["score", "run", "--env", "gym:CartPole-v1", "--tests", "unseen"], None
    if not name.endswith("onnx"):  # TorchScript is a program
        refusal = f3(*scoring).stderr
        assert "can read and write your files" in refusal
        scoring += ["--agent", agent := refusal.split("--agent ")[1].split()[0]]
    assert f3(*scoring, "--worlds", 2).returncode == f3(*scoring, "--check").returncode == 0
    assert returns(load_policy("run", agent), "gym:CartPole-v1") == [40] * 3


def test_a_state_dict_gets_lines_that_work(f3):
    torch.save(balancer().state_dict(), "weights.pt")
    with pytest.raises(F3Error) as refusal:
        import_policy("weights.pt", **CARTPOLE, out="run")
    lines = [line.strip() for line in str(refusal.value).splitlines() if line.startswith("    ")]
    Path("mine.py").write_text("\n".join(lines).replace("Network()", "torch.nn.Linear(4, 2, bias=False)"))
    assert import_policy("mine.py:policy", **CARTPOLE, out="run").outcome.validation.clean.of("return") == 40


def test_her_relabels_goals_with_the_envs_own_reward():
    box, Noise.relabelled = spaces.Box(-1, 1, (2,)), 0
    settings = {
        "replay_buffer_class": "HerReplayBuffer",
        "replay_buffer_kwargs": "dict(n_sampled_goal=1)",
        "learning_starts": 6,
        "batch_size": 4,
        "buffer_size": 50,
        "policy_kwargs": {"net_arch": [4]},
    }
    quick = {"plan": PLAN, "budget": 12, "boundaries": 1, "settings": settings}
    game = noise(spaces.Dict(observation=box, achieved_goal=box, desired_goal=box))
    train("stable_baselines3:SAC", game, **quick, out="run")
    assert Noise.relabelled == 6 * 2 and len(returns("run", game)) == 3  # half of each update's batch
    with pytest.raises(F3Error, match="achieved_goal"):
        train("stable_baselines3:SAC", noise(box), **quick)


def test_ars_learns_from_every_step():
    contrib, updates = pytest.importorskip("sb3_contrib"), []

    class Counted(contrib.ARS):
        def _do_one_update(self, *arguments):
            updates.append(super()._do_one_update(*arguments))

    quick = {"env": noise(spaces.Box(0, 1, (2,))), "plan": PLAN, "budget": 60, "boundaries": 1}
    train(Counted, **quick, settings={"n_delta": 2})
    assert len(updates) == 60 // (2 * 2 * 3)
    with pytest.raises(F3Error, match="n_envs"):
        train(Counted, **quick, settings={"n_envs": 4})
