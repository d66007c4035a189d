import numpy as np
import pytest

from f3_agents import check_agent, evaluate, load_policy, train
from f3_agents.zoo.f3.agent import F3Agent
from f3_agents.zoo.f3.platformer import agent as training
from f3_agents.zoo.f3.platformer import memory as m
from f3_agents.zoo.f3.platformer import planner, rules, scene
from f3_agents.zoo.f3.platformer.agent import PlatformerAgent
from f3_agents.zoo.f3.settings import F3Settings
from f3_envs.errors import F3Error
from f3_envs.registry import load_game
from f3_envs.runtime.slots import Slots
from f3_envs.worlds.plans import WorldPlan
from f3_envs.worlds.sets import WorldSet
from skyline import fields, physics
from skyline.layout import SIZE, TILE_CODES, TILE_SCALE, TILES

PLAN = WorldPlan([f"{tier}/train/0..29" for tier in ("easy", "medium", "hard")], "easy/validation/0..1")
RIGHT = 2


def kind(name):
    return TILE_CODES[name] + TILE_SCALE


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    out = tmp_path_factory.mktemp("runner")
    train("f3", "SkylineRun", plan=PLAN, budget=120_000, boundaries=1, out=out)
    return out


@pytest.fixture
def policy(folder):
    return load_policy(folder).policy


def start(policy, worlds):
    chosen = WorldSet(load_game("SkylineRun"), worlds)
    slots = Slots(chosen, len(chosen))
    slots.start(slots.all, [slots.lookup(index) for index in range(len(chosen))])
    policy.reset(slots.all, slots.all)
    return slots


def test_it_completes_unseen_worlds(folder):
    assert evaluate(folder, worlds="easy/validation/100..119", episodes=1).completion >= 0.9
    assert evaluate(folder, worlds="medium/validation/100..119", episodes=1).completion >= 0.7
    assert (folder / "policy.safetensors").stat().st_size < 2_000_000


def test_its_rules_are_the_games(policy):
    kinds = policy.rules.kinds
    assert kinds[kind("solid"), : rules.THROWS].tolist() == [1, 1, 1]
    assert kinds[kind("ledge"), : rules.THROWS].tolist() == [0, 0, 1]
    assert not kinds[kind("empty")][: rules.BECOMES].any()
    assert kinds[kind("spring"), rules.THROWS]
    assert np.flatnonzero(kinds[:, rules.WINS]).tolist() == [kind("goal")]
    assert kinds[kind("enemy_left"), rules.DRIFT_X] < 0 < kinds[kind("mover_right"), rules.DRIFT_X]
    assert kinds[kind("beam_charging"), [rules.LIFETIME, rules.BECOMES]].tolist() == [10, kind("beam_on")]
    half_width, half_height = physics.HALF_WIDTH / fields.TILE, physics.BODY_HEIGHT / 2 / fields.TILE
    assert policy.rules.reach / scene.TILE == pytest.approx([half_width, half_height, half_height], abs=0.03)
    lines = policy.describe()
    assert any(line.startswith("spikes kills") for line in lines)
    assert any("a wall on the right, action 2 has no effect" in line for line in lines)


def test_it_reads_its_displacement_from_the_observations(policy):
    slots = start(policy, "medium/train/0..7")
    origin = slots.states[:, [fields.X, fields.Y]].copy()
    actions = policy.act(slots.observe())
    first = policy.scenes.pose[:, [scene.X, scene.Y]].copy()
    for _ in range(100):
        slots.step(slots.all, actions)
        actions = policy.act(slots.observe())
    moved = (slots.states[:, [fields.X, fields.Y]] - origin) / fields.TILE
    assert moved[:, 0].max() > 30
    assert (policy.scenes.pose[:, [scene.X, scene.Y]] - first) / scene.TILE == pytest.approx(moved, abs=0.01)


def test_a_death_scars_the_map_until_the_episode_ends(policy, tmp_path):
    (tmp_path / "pit.txt").write_text("  @               G\n##########   #######\n##########   #######\n")
    slots, frozen = start(policy, f"file:{tmp_path / 'pit.txt'}"), policy.arrays()
    policy.act(slots.observe())
    spawn = policy.scenes.pose[0, [scene.X, scene.Y]].tolist()
    while not slots.states[0, fields.DEATHS]:
        slots.step(slots.all, np.array([RIGHT]))
        policy.act(slots.observe())
    assert policy.scenes.pose[0, [scene.X, scene.Y]].tolist() == spawn
    assert policy.scenes.cells[0, ..., scene.SCARS].sum() == 1
    policy.reset(slots.all, slots.all)
    policy.act(slots.observe())
    assert not policy.scenes.cells[0, ..., scene.SCARS].any()
    assert all(np.array_equal(array, frozen[name]) for name, array in policy.arrays().items())


@pytest.mark.parametrize(
    ("blocking", "at_first", "later"),
    [("on", True, False), ("never_reopen", True, True), ("off", False, False)],
)
def test_walking_into_a_wall_is_blocked_and_reopened(policy, tmp_path, blocking, at_first, later):
    (tmp_path / "wall.txt").write_text("    #\n  @ #  G\n########\n")
    player = PlatformerAgent(F3Settings(blocking=blocking)).load(policy.arrays())
    slots, blocked = start(player, f"file:{tmp_path / 'wall.txt'}"), []
    for _ in range(planner.PATIENCE + 12):
        player.perceive(slots.all, slots.observe())
        here = scene.Scene(player.scenes.cells[0], player.scenes.pose[0])
        blocked.append(bool(planner.blocked_actions(player.rules, player.style, here, False) >> RIGHT & 1))
        slots.step(slots.all, np.array([RIGHT]))
    assert (blocked[0], blocked[10], blocked[-1]) == (False, at_first, later)


def test_without_looking_ahead_it_does_worse(policy):
    scores = {}
    for choice in ("full", "greedy"):
        player = PlatformerAgent(F3Settings(choice=choice)).load(policy.arrays())
        scores[choice] = evaluate(
            player, "SkylineRun", worlds="medium/validation/0..9", episodes=1
        ).completion
    assert scores["full"] > scores["greedy"] + 0.3


class Disguised:
    """Envs whose tile codes are negated, and which give no reward."""

    needs_saving = False

    def __init__(self, envs):
        self._envs = envs

    def reset(self, seed):
        obs, info = self._envs.reset(seed=seed)
        obs[:, :TILES] *= -1
        return obs, info

    def step(self, actions):
        obs, _, terminated, truncated, info = self._envs.step(actions)
        for window in (*obs, *(final for final in info.get("final_obs", ()) if final is not None)):
            window[:TILES] *= -1
        return obs, None, terminated, truncated, info


def test_it_needs_neither_the_tiles_meanings_nor_the_reward():
    class Deceived(PlatformerAgent):
        def _play_round(self, run, envs, player, length):
            super()._play_round(run, Disguised(envs), player, length)

    agents = PlatformerAgent(), Deceived()
    for agent in agents:
        train(agent, "SkylineRun", plan=PLAN, budget=20_000, boundaries=1)
    plain, negated = (agent.freeze().memory for agent in agents)
    assert plain.stops[kind("solid"), m.BELOW, m.HITS] > 1000
    assert np.array_equal(plain.motion, negated.motion)
    assert np.array_equal(plain.stops[: scene.UNSEEN], negated.stops[: scene.UNSEEN][::-1])


def test_it_continues_from_a_policy_and_stops_once_its_rules_settle(folder, monkeypatch):
    monkeypatch.setattr(training, "SETTLED", 1)
    monkeypatch.setattr(training, "SLOTS", 8)
    agent = F3Agent(F3Settings())
    used = train(agent, "SkylineRun", plan=PLAN, start_from=folder, boundaries=1).result["steps_used"]
    assert used < 8 * training.ROUND * training.MOST_ROUNDS
    assert agent.freeze().memory.steps[0] == 120_000 + used


def test_it_keeps_the_contract():
    check_agent("f3", "F3/SkylineRun-v0", budget=1003)


def test_bad_input_is_refused(policy):
    with pytest.raises(F3Error, match="Leave out access=informed"):
        train("f3", "SkylineRun", settings={"access": "informed"})
    with pytest.raises(F3Error, match="reset"):
        policy.act(np.zeros((1, SIZE), np.float32))
    with pytest.raises(F3Error, match="443 floats"):
        policy.act(np.zeros((1, 7), np.float32))
    arrays = policy.arrays()
    assert all(name.startswith("runner.") for name in arrays)
    with pytest.raises(F3Error, match=r"runner\.stops is missing"):
        PlatformerAgent().load({name: array for name, array in arrays.items() if name != "runner.stops"})
    arrays["runner.motion"][0, 0, 0, 0, m.NEXT_STANCE] = 9999
    with pytest.raises(F3Error, match="impossible numbers"):
        PlatformerAgent().load(arrays)


@pytest.fixture(scope="module")
def from_one_world():
    return train("f3", "SkylineRun", plan="single", budget=50_000, boundaries=1)


def test_it_tries_a_kind_of_tile_that_training_never_showed(from_one_world):
    assert not any("ledge" in rule for rule in from_one_world.policy.policy.describe())
    assert evaluate(from_one_world, worlds="easy/validation/101", episodes=1).completion == 1


def test_it_takes_a_risk_rather_than_wait_for_ever(from_one_world):
    # By its rules there is no safe way through these worlds.
    assert evaluate(from_one_world, worlds="medium/validation/101..104", episodes=1).completion >= 0.5


def test_doubt_narrows_the_search_of_half_learned_rules_only(policy):
    half_learned = train(F3Agent, "SkylineRun", plan=PLAN, budget=4000, boundaries=1).policy.policy

    def imagined(memory, doubt):
        player = type(policy)(memory, F3Settings(doubt=doubt))
        evaluate(player, "SkylineRun", worlds="easy/validation/0..3", episodes=1, env_args={"time_limit": 60})
        return player._intents[:, planner.IMAGINED].sum()

    assert imagined(half_learned.memory, True) < imagined(half_learned.memory, False) / 2
    assert imagined(policy.memory, True) > imagined(policy.memory, False) * 0.9


@pytest.mark.parametrize("factors", [(1, 1, 1), (0.85, 1.2, 0.5), (1.12, 0.9, 1.4)])
def test_it_estimates_the_physics_as_it_plays(policy, factors):
    chosen = WorldSet(load_game("SkylineRun"), "easy/validation/0")
    slots = Slots(chosen, 1, physics=dict(zip(("gravity", "speed", "grip"), factors, strict=True)))
    slots.start(slots.all, [slots.lookup(0)])
    policy.reset(slots.all, slots.all)
    for _ in range(60):
        slots.step(slots.all, policy.act(slots.observe()))
    gravity, speed, grip = policy.rules.physics
    assert (gravity, speed) == pytest.approx(factors[:2], abs=0.05)
    assert grip == pytest.approx(factors[2], rel=0.25)
    policy.reset(slots.all, slots.all)
    policy.act(slots.observe())
    assert policy.rules.physics.tolist() == [1, 1, 1]
