"""Store what a release saves, so that later ones are tested on it. Run it on the released commit:

python tests/samples/make_release.py tests/samples/release-VERSION.zip

It takes each agent's default view. The archive of 0.1.0 has the others.
"""

import contextlib
import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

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


def main(archive):
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        Path("small.toml").write_text(PLAN)
        Path("suite.toml").write_text(SUITE)
        for command in (["bench", "suite.toml", "--out", "bench"], ["report", "bench", "--out", "report"]):
            subprocess.run([sys.executable, "-m", "f3_agents.cli", *command], check=True)
        shutil.move("report/report.json", "report.json")
        shutil.rmtree("report")
        contents = {"played": PLAYED, "policies": policies(), "killed": killed_runs()}
        Path("contents.json").write_text(json.dumps(contents, indent=1))
        shutil.make_archive(str(archive.with_suffix("")), "zip")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
