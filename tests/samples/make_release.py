"""Store what a release saves, so that later ones are tested on it. Run it on the released commit:

python tests/samples/make_release.py tests/samples/release-VERSION.zip
python tests/samples/make_release.py tests/samples/usage-VERSION.zip

The first holds the zoo. The second holds a user's folder: own agents and games, scored runs, what the commands
printed, and the examples. Each release stores what it added or changed, since the earlier archives have the rest.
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
import torch
from stable_baselines3 import PPO

import f3_agents
from f3_agents import evaluate, import_policy, train

_RAW = {"hidden": 8, "channels": 4, "depth": 1, "num_envs": 16}
TIED, EDITING = "examples/tied_network.py:TiedAgent", "examples/level_editing.py:EditingAgent"
SMALL = {  # only sizes differ from the defaults
    "ppo": {"hidden": [4], "num_envs": 16},
    **dict.fromkeys(("ppo-raw", "own_method.py:Anchored", TIED, EDITING), _RAW),
    "imitation": _RAW | {"memory": 64, "batch_size": 16},
}
LEARNERS = {"SwitchDoor": ("ppo-raw", "imitation")}
PLAN = 'train = ["easy/train/0..19", "medium/train/0..9"]\nvalidation = "easy/validation/0"\n'
PLAN += 'test = "easy/test/0..4"\n'
SUITE = 'agents = ["ga", "random"]\nenvs = ["SkylineRun", "Sokoban"]\nplans = "small.toml"\nseeds = [1]\n'
SUITE += "budget = 3000\nepisodes = 1\n\n[settings.ga]\nhidden = [4]\npopulation = 12\n"
PLAYED = {"worlds": "easy/validation/100..102", "episodes": 1}


class Killed(Exception):
    pass


def kill(boundary):
    if boundary.index == 3:
        raise Killed


def arguments(agent, env, **settings):
    settings = SMALL.get(agent, {}) | settings
    budget = 6000 if agent == "f3" else 1500
    return {
        "agent": agent,
        "env": env,
        "plan": "small.toml",
        "seed": 1,
        "budget": budget,
        "settings": settings,
    }


def zoo_cases():
    cases = {f"{agent}-{env}": arguments(agent, env) for env, agents in LEARNERS.items() for agent in agents}
    return cases | {f"f3-{env}": arguments("f3", env) for env in (*LEARNERS, "Rulebook")}


def policies():
    played = {}
    for name, given in zoo_cases().items():
        file = Path("policies", f"{name}.safetensors")
        train(**given, boundaries=1).policy.save(file)
        played[name] = [[e.steps, e.completed, e.total_reward] for e in evaluate(file, **PLAYED).episodes]
    return played


def killed_runs():
    cases = zoo_cases()
    cases["f3-SwitchDoor"]["budget"] = cases["f3-Rulebook"]["budget"] = 600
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
OWN_FILE = Path(__file__).resolve().with_name("own_method.py")
ANCHORED, SWING, BALANCE, REPLY = (
    f"own_method.py:{name}" for name in ("Anchored", "SWING", "balance", "reply")
)
CARTPOLE = "gym:CartPole-v1"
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

[shifts.lag]
curve = { sticky = [0.1, 0.5] }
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
    plan = {CARTPOLE: "seeds.toml", SWING: "procedural"}.get(env, "small.toml")
    return arguments(agent, env, **settings) | {"plan": plan, "seed": seed, "budget": budget}


def own_code(given):
    """What must be named again to open such a run."""
    return {key: given[key] for key in ("agent", "env") if ".py:" in given[key] or "gym:" in given[key]}


def flags(named):
    return [word for key, value in named.items() for word in (f"--{key}", value)]


def users_policies():
    cases = {"own-network": brief(TIED, "IceSlide", budget=30_000)}
    found = {}
    for name, given in cases.items():
        file = Path("policies", f"{name}.safetensors")
        train(**given, boundaries=1).policy.save(file)
        played = own_code(given) | PLAYED
        episodes = [[e.steps, e.completed, e.total_reward] for e in evaluate(file, **played).episodes]
        found[name] = {"played": played, "episodes": episodes}
    return found


def users_killed_runs():
    cases = {
        "edited-levels": brief(EDITING, "IceSlide", budget=6000, rollout_steps=8)
        | {"env_args": {"time_limit": 8}}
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
    cases["runs/swing"] = brief(ANCHORED, SWING) | {"label": "anchored"}
    cases["runs/cartpole"] = brief("ppo", CARTPOLE)
    for folder, given in cases.items():
        train(**given, out=folder)
    return cases


def imported_runs():
    """By folder: the flags that scoring it needs."""
    model = PPO("MlpPolicy", "CartPole-v1", n_steps=64, policy_kwargs={"net_arch": [4]}, seed=1).learn(512)
    short = {"plan": "seeds.toml", "env_args": {"time_limit": 40}}
    import_policy(model, CARTPOLE, out="runs/imported", **short)
    import_policy(BALANCE, CARTPOLE, out="runs/function", trained_on="train/0..3", **short)
    torch.onnx.export(torch.nn.Linear(4, 2), (torch.zeros(1, 4),), "linear.onnx", dynamo=False)
    import_policy("linear.onnx", CARTPOLE, out="runs/onnx", **short)
    needs = {f"runs/{name}": ["--env", CARTPOLE] for name in ("imported", "onnx")}
    return needs | {"runs/function": ["--env", CARTPOLE, "--agent", BALANCE]}


def text_run():
    """What `f3 score --json` printed of a text player."""
    f3("import", REPLY, "--text", "--env", "Sokoban", "--set", "turns=3", "--out", "text")
    return json.loads(f3("score", "text", "--agent", REPLY, "--worlds", 2, "--json"))


def safe_ranges():
    """What `f3 limits --json` printed."""
    shutil.copytree("runs/function", "limited")
    vary = "--vary", "attr.length=0.02..0.6", "--fail-below", 40, "--max-failures", 0.3
    return json.loads(f3("limits", "limited", "--env", CARTPOLE, "--agent", BALANCE, *vary, "--json"))


def pack(folder, archive):
    """No command writes an archive, so this needs the release's own modules."""
    from f3_agents.storage.folder import read_result
    from f3_agents.storage.scores import load_scores, write_archive

    runs = [file.parent for file in folder.rglob("result.json")]
    write_archive(
        archive,
        {r.relative_to(folder).as_posix(): (read_result(r), load_scores(r)) for r in runs},
    )


def scored_runs(trained):
    """By folder: the flags that scoring it needs, and what `f3 score --json` printed."""
    needs = {folder: flags(own_code(given)) for folder, given in trained.items()} | imported_runs()
    for folder, more in needs.items():
        f3("score", folder, *more, *(["--shift", "rooms.sok"] if "/ppo/" in folder else []))
    f3("score", "runs/swing", *needs["runs/swing"], "--shift-arg", "gravity.g=[6,14]")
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
    sides = ("runs/ppo shifts:random", "runs/function runs/imported")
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
    shutil.copy(OWN_FILE, ".")
    for name, text in USERS_FILES.items():
        Path(name).write_text(text)
    trained = trained_runs()
    contents = {"trained": trained, "scored": scored_runs(trained), **outputs(), **public_interface()}
    contents |= {"text": text_run(), "limits": safe_ranges()}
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
