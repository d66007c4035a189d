"""Store what a release saves, so that later ones are tested on it. Run it on the released commit:

python tests/samples/make_release.py tests/samples/release-VERSION.zip
python tests/samples/make_release.py tests/samples/usage-VERSION.zip

The first holds the zoo, with each agent's default view. The archive of 0.1.0 has the others.
The second holds a user's folder: own agents and games, scored runs, what the commands printed, and the examples.
"""

import contextlib
import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import gymnasium
import interface

import f3_agents
from f3_agents import evaluate, train

LEARNERS = ("ga", "dqn", "erl", "ppo", "ppo-raw", "neat", "neat-baldwin", "neat-lamarck")
GAMES = ("SkylineRun", "SwitchDoor")
SMALL = {  # only sizes differ from the defaults
    "ga": {"hidden": [4], "population": 8},
    "dqn": {"hidden": [4], "num_envs": 16, "replay_size": 400},
    "erl": {"hidden": [4], "population": 3, "explorers": 1, "episodes": 2, "replay_size": 400},
    "ppo": {"hidden": [4], "num_envs": 16},
    "ppo-raw": {"hidden": 8, "channels": 4, "depth": 1, "num_envs": 16},
    **{name: {"population": 8, "episodes": 2} for name in ("neat", "neat-baldwin", "neat-lamarck")},
}
PLAN = 'train = ["easy/train/0..19", "medium/train/0..9"]\nvalidation = "easy/validation/0"\n'
PLAN += 'test = "easy/test/0..2"\n'
SUITE = 'agents = ["ga", "random"]\nenvs = ["SkylineRun", "Sokoban"]\nplans = "small.toml"\nseeds = [1]\n'
SUITE += "budget = 3000\nepisodes = 1\n\n[settings.ga]\nhidden = [4]\npopulation = 8\n"
PLAYED = {"worlds": "easy/validation/100..102", "episodes": 1}


class Killed(Exception):
    pass


def kill(boundary):
    if boundary.index == 3:
        raise Killed


def arguments(agent, env, **settings):
    settings = SMALL.get(agent, {}) | settings
    return {"agent": agent, "env": env, "plan": "small.toml", "seed": 1, "budget": 6000, "settings": settings}


def policies():
    cases = {
        f"{agent}-{env}": arguments(agent, env) for agent in (*LEARNERS, "f3", "random") for env in GAMES
    }
    cases["explorer-SwitchDoor"] = arguments("explorer", "SwitchDoor")
    cases["f3-Sokoban-informed"] = arguments("f3", "Sokoban", access="informed")
    cases["pattern-SkylineRun"] = arguments("pattern", "SkylineRun")
    cases["f3-SkylineRun"]["budget"] = 150_000  # with less it is stuck, and slow to play
    played = {}
    for name, given in cases.items():
        file = Path("policies", f"{name}.safetensors")
        train(**given, boundaries=1).policy.save(file)
        played[name] = [[e.steps, e.completed, e.total_reward] for e in evaluate(file, **PLAYED).episodes]
    return played


def killed_runs():
    cases = {f"{agent}-{env}": arguments(agent, env) for agent in (*LEARNERS, "f3") for env in GAMES}
    cases["ga-SwitchDoor"]["budget"] = 30_000  # with less it ends before it is killed
    cases["f3-SwitchDoor"]["budget"] = 600
    cases["f3-SkylineRun"] |= {"budget": 20_000, "env_args": {"time_limit": 40}}
    for name, given in cases.items():
        with contextlib.suppress(Killed):
            train(**given, out=Path("killed", name), callback=kill)
    return cases


def f3(*words):
    command = [sys.executable, "-m", "f3_agents.cli", *map(str, words)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def zoo():
    Path("suite.toml").write_text(SUITE)
    f3("bench", "suite.toml", "--out", "bench")
    f3("report", "bench", "--out", "report")
    shutil.move("report/report.json", "report.json")
    shutil.rmtree("report")
    return {"played": PLAYED, "policies": policies(), "killed": killed_runs()}


CHECKOUT = Path(f3_agents.__file__).parents[1]
OWN_AGENT = Path(__file__).resolve().with_name("own_agent.py")
WRAPPED, CORRIDOR = "own_agent.py:Wrapped", "examples/corridor.py:GAME"
CARTPOLE, MINIGRID = "gym:CartPole-v1", "gym:minigrid:MiniGrid-Empty-Random-6x6-v0"
USERS_FILES = {
    "seeds.toml": 'train = "train/0..3"\nvalidation = "validation/0"\ntest = "test/0..5"\n',
    "rooms.sok": "######\n#@$ .#\n######\n\n#####\n#@  #\n# $ #\n# . #\n#####\n",
    "shifts.toml": """\
agents = ["ppo", "random"]
envs = ["Sokoban"]
plans = "small.toml"
seeds = [1, 2]
budget = 80_000
episodes = 1

[settings.ppo]
hidden = [4]
num_envs = 16
learning_rate = 0.01

[shifts.rooms]
worlds = "rooms.sok"

[shifts.slippery]
env_args = { twists = { slip = 0.2 } }
""",
    "tuning.toml": """\
agents = ["random"]
envs = ["Sokoban"]
plans = "small.toml"
seeds = [1]
budget = 100
test = false
worlds = "easy/validation/100..107"
""",
}


def brief(agent, env, seed=1, budget=2000, **settings):
    plan = "seeds.toml" if env in (CORRIDOR, CARTPOLE, MINIGRID) else "small.toml"
    short = {"env_args": {"time_limit": 30}} if env in (MINIGRID, "SkylineRun") else {}
    return arguments(agent, env, **settings) | {"plan": plan, "seed": seed, "budget": budget} | short


def own_code(given):
    """What must be named again to open such a run."""
    return {key: given[key] for key in ("agent", "env") if ".py:" in given[key] or "gym:" in given[key]}


def flags(named):
    return [word for key, value in named.items() for word in (f"--{key}", value)]


def sb3(algorithm, env, width=4, **settings):
    # A policy that is still near uniform would play alike whatever it was shown.
    settings = {"learning_rate": 0.03, "policy_kwargs": {"net_arch": [width]}} | settings
    return brief(algorithm, env, **settings)


def users_policies():
    stacked = {"n_steps": 16, "normalize": True, "frame_stack": 2}
    lstm = {"net_arch": [4], "lstm_hidden_size": 4}
    cases = {
        "sb3-ppo-stacked": sb3(
            "stable_baselines3:PPO", "Sokoban", budget=10_000, obs_mode="cells", **stacked
        ),
        "sb3-dqn": sb3("stable_baselines3:DQN", CARTPOLE, 16, buffer_size=2000),
        "sb3-maskable": sb3("sb3_contrib:MaskablePPO", "ColorToggle", 1, obs_mode="cells", n_steps=16),
        "sb3-recurrent": sb3("sb3_contrib:RecurrentPPO", CARTPOLE, n_steps=16, policy_kwargs=lstm),
        "torch-example": brief("examples/torch_agent.py:ScriptAgent", CARTPOLE, budget=20_000),
        "own-grid": brief("ppo", "examples/harvest.py:GAME", budget=30_000, learning_rate=0.01),
    }
    found = {}
    for name, given in cases.items():
        file = Path("policies", f"{name}.safetensors")
        train(**given, boundaries=1).policy.save(file)
        worlds = "validation/100..102" if given["env"] == CARTPOLE else PLAYED["worlds"]
        played = own_code(given) | {"worlds": worlds, "episodes": 1}
        episodes = [[e.steps, e.completed, e.total_reward] for e in evaluate(file, **played).episodes]
        found[name] = {"played": played, "episodes": episodes}
    return found


def users_killed_runs():
    cases = {
        "cartpole": brief("dqn", CARTPOLE),
        "minigrid": brief("ppo", MINIGRID, budget=320, num_envs=2, rollout_steps=16),
        "wrapped": brief(WRAPPED, CORRIDOR, budget=800),
    }
    for name, given in cases.items():
        with contextlib.suppress(Killed):
            train(**given, out=Path("killed", name), callback=kill)
    return cases


def trained_runs():
    """Long enough to learn something, since scores of 0 would survive most mistakes."""
    cases = {
        f"runs/ppo/{seed}": brief("ppo", "Sokoban", seed, 100_000, learning_rate=0.01) for seed in (1, 2)
    }
    cases["runs/continued"] = brief("ppo", "Sokoban", 3) | {
        "start_from": "runs/ppo/1",
        "env_args": {"sticky": 0.25},
    }
    for seed in (1, 2):
        cases[f"runs/wrapped/{seed}"] = brief(WRAPPED, CORRIDOR, seed, 4000)
        cases[f"runs/slower/{seed}"] = brief(WRAPPED, CORRIDOR, seed, 4000, rate=0.5)
    cases["runs/tiny"] = brief("examples/tiny_agent.py:TinyAgent", "SkylineRun")
    cases["runs/sb3"] = sb3("stable_baselines3:PPO", CARTPOLE, n_steps=16, normalize=True, frame_stack=2)
    cases["runs/cartpole"] = brief("ppo", CARTPOLE)
    cases["runs/minigrid"] = brief("ppo", MINIGRID, budget=10_000, learning_rate=0.01)
    for folder, given in cases.items():
        train(**given, out=folder)
    return cases


def pack(folder, archive):
    """No command writes an archive, so this needs the release's own modules."""
    from f3_agents.bench.scoring.archive import write_archive
    from f3_agents.bench.scoring.files import load_scores
    from f3_agents.contract.storage.folder import read_result

    runs = [file.parent for file in folder.rglob("result.json")]
    write_archive(archive, {r.relative_to(folder).as_posix(): (read_result(r), load_scores(r)) for r in runs})


def scored_runs(trained):
    """By folder: the flags that scoring it needs, and what `f3 score --json` printed."""
    needs = {folder: flags(own_code(given)) for folder, given in trained.items()}
    for folder in trained:
        f3("score", folder, *needs[folder], *(["--shift", "rooms.sok"] if "/ppo/" in folder else []))
    for suite in ("shifts", "tuning"):
        f3("bench", f"{suite}.toml", "--out", suite, "--workers", 1)
    pack(Path("shifts"), Path("archived/shifts.runs.json.xz"))
    needs |= {"shifts": [], "tuning": [], "archived": []}
    return {
        folder: {"flags": more, "printed": json.loads(f3("score", folder, *more, "--json"))}
        for folder, more in needs.items()
    }


def outputs():
    """By command line: the JSON that it printed, or the JSON and the tables that it wrote."""
    sides = ("runs/ppo shifts:random", "shifts:ppo archived:random", "runs/wrapped runs/slower")
    printing = [f"compare {pair} --json" for pair in sides] + [
        f"score runs/cartpole --env {CARTPOLE} --check --json",
        "eval runs/ppo/1 --split test --json",
        f"eval runs/cartpole --env {CARTPOLE} --json",
        "audit runs/ppo/1 --episodes 6 --picture out/deaths.png --json",
    ]
    writing = {
        "compare shifts:ppo shifts:random --out out": ["comparison.csv"],
        "report shifts --out out --agents ppo --baseline random": ["report.json", "curves.csv"],
    }
    found = {"printed": {line: json.loads(f3(*line.split())) for line in printing}, "written": {}}
    for line, names in writing.items():
        f3(*line.split())
        found["written"][line] = {name: Path("out", name).read_text("utf-8") for name in names}
    shutil.rmtree("out")
    return found


def public_interface():
    names = interface.public_names(CHECKOUT)
    return {
        "signatures": interface.signatures(names),
        "abstract": {name: methods for name in names if (methods := interface.abstract_methods(name))},
        "exported": {module: sys.modules[module].__all__ for module in interface.EXPORTING},
        "commands": interface.commands(),
        "env_ids": [env_id for env_id in gymnasium.registry if env_id.startswith("F3/")],
        "shipped": sorted(file.stem for file in CHECKOUT.glob("f3_agents/policies/*.safetensors")),
    }


def usage():
    shutil.copytree(CHECKOUT / "examples", "examples")
    shutil.copy(OWN_AGENT, ".")
    for name, text in USERS_FILES.items():
        Path(name).write_text(text)
    trained = trained_runs()
    contents = {"trained": trained, "scored": scored_runs(trained), **outputs(), **public_interface()}
    return contents | {"policies": users_policies(), "killed": users_killed_runs()}


def main(archive):
    make = {"release": zoo, "usage": usage}[archive.name.partition("-")[0]]
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        Path("small.toml").write_text(PLAN)
        Path("contents.json").write_text(json.dumps(make(), indent=1))
        for compiled in list(Path().rglob("__pycache__")):  # these hold absolute paths
            shutil.rmtree(compiled)
        shutil.make_archive(str(archive.with_suffix("")), "zip")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
