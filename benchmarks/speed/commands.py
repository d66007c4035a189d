"""Every command and public function in a new process, on a small input and on one ten times as large.

python -m benchmarks.speed.commands [WORD ...]

The first time, the figures include compiling the games and generating their worlds, so run it twice.
"""

import contextlib
import shlex
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

import f3_agents
import f3_envs
from benchmarks.speed.checkouts import HERE
from benchmarks.speed.results import F3, GROWTH, Usage, growth_row, usage
from benchmarks.speed.table import heading, row

# `{n}` is the size, which is given beside each row, or 0 where nothing can grow. Later rows use earlier rows' files.
COMMANDS = {
    "--help": 0,
    "list": 0,
    "train ppo --env IceSlide --budget {n} --out run": 20_000,
    "bench demo --seeds 1 --budget {n} --workers 1 --out bench": 20_000,
    "import mine.py:balance --env gym:CartPole-v1 --trained-on train/1..{n} --out cart": 1_000,
    "serve Sokoban --worlds {n} --out served": 2,
    "score run --worlds {n} --workers 1": 30,
    "score run --check --workers 1": 30,
    "compare run ppo": 30,
    "compare run ppo --out paper": 30,
    "report run": 30,
    "eval SkylineRun-ppo --episodes {n}": 3,
    "audit Sokoban-ppo --episodes {n}": 20,
    "limits cart --env gym:CartPole-v1 --agent mine.py:balance --vary attr.force_mag=8..12 "
    "--fail-below 12 --max-failures {share}": 2,
    "watch SkylineRun-ppo --gif watch.gif": 0,
    "play Sokoban --worlds easy/train/1..{n}": 10,
    "race SkylineRun-dqn SkylineRun-ppo --gif race.gif": 0,
    "worlds show --env Sokoban easy/train/1..{n}": 20,
    "worlds solve --env Sokoban easy/train/1..{n}": 20,
    "worlds export --env Sokoban easy/train/1..{n} --out worlds": 20,
    "worlds export --env Sokoban easy/train/1..{n} --format arc --out games": 2,
    "rules IceSlide-f3": 0,
    "ablate --games IceSlide --sections campaigns --seeds {n} --campaigns 1": 1,
    "arc games --agent random --max-actions 200": 2,
}
FUNCTIONS = {
    "train('ppo-raw', 'IceSlide', budget={n})": 5_000,
    "import_policy('mine.py:balance', 'gym:CartPole-v1', trained_on='train/1..{n}', out='own')": 1_000,
    "evaluate('Sokoban-ppo', episodes={n})": 3,
    "score(['own'], env='gym:CartPole-v1', agent='mine.py:balance', worlds={n})": 5,
    "limits('own', {{'attr.length': (0.4, 0.6)}}, env='gym:CartPole-v1', agent='mine.py:balance', "
    "fail_below=12, max_failures={share})": 2,
    "compare('run', 'dqn').to_dict()": 30,
    "audit('SkylineRun-ppo', episodes={n})": 20,
    "load_policy('Sokoban-ppo')": 0,
    "check_agent('ppo', budget={n})": 2_000,
    "ablate(['IceSlide'], ['campaigns'], seeds=1, campaigns=1)": 0,  # its growth is the command's
    "TorchPolicy(torch.nn.Linear(4, {n}))": 100_000,
    "from_sb3(stable_baselines3.PPO('MlpPolicy', to_sb3(gymnasium.make_vec('F3/SkylineRun-v0', {n})), n_steps=8))": 64,
    "[sampler(0) for sampler in [LevelReplay({n}, 0)] * {n}]": 2_000,
    "WorldPlan([f'easy/train/{{k}}' for k in range({n})])": 1_000,
    "register(GymGame(lambda: gymnasium.make('CartPole-v1'), 'Mine'))": 0,
    "[game.move('up') for game in [TextGame('Sokoban')] * {n} if game.reset()]": 100,
    "check_game('Sokoban', worlds={n})": 2,
    "rhae([10] * {n}, [20] * {n})": 10_000,
    "[env.step(dict.fromkeys(env.agents, 0)) for env in [parallel_env(4)] * {n} if env.agents or env.reset()]": 1_000,
}
_IMPORTS = {
    "TorchPolicy": "import torch",
    "from_sb3": "import gymnasium, stable_baselines3",
    "GymGame": "import gymnasium",
    "parallel_env": "from skyline.race import parallel_env",
    "ablate": "from f3_agents.analysis.ablation import ablate",
}
_POLICY = "def balance(obs):\n    return int(obs[2] > 0)\n"  # it lasts about 40 steps
# `f3 play` ends at its first frame. `f3 serve` ends once it is ready, since its input is closed.
_FIRST_FRAME = (
    "import os, sys, pygame; os.environ['SDL_VIDEODRIVER'] = 'dummy'; pygame.display.flip = sys.exit\n"
)
_ARC_PYTHON = HERE / ".venv-arc" / "bin" / "python"  # from `make test-arc`


def _sized(work: str, size: int) -> str:
    """A search for limits plays about ten times the episodes to rule out a tenth of the failures."""
    return work.format(n=size, share=1 / size if size else 0)


def _command(text: str) -> Usage:
    name, *words = shlex.split(text)
    python = str(_ARC_PYTHON) if name == "arc" else sys.executable
    return usage(_FIRST_FRAME * (name == "play") + F3, name, *words, python=python)


def _call(text: str) -> Usage:
    lines = [line for name, line in _IMPORTS.items() if f"{name}(" in text]
    for package in (f3_agents, f3_envs):
        lines += [f"from {package.__name__} import {name}" for name in package.__all__ if f"{name}(" in text]
    return usage("\n".join([*lines, text]))


def commands(_: str, words: Sequence[str] = ()) -> None:
    """With `words`, only the rows that hold one of them."""
    heading("Each command and function, with its start-up", "Work, at the small size", *GROWTH)
    with tempfile.TemporaryDirectory() as folder:

        def measured(measure: Callable[[str], Usage], work: str, size: int, factor: int) -> Usage:
            (own := Path(folder, str(factor))).mkdir(exist_ok=True)
            (own / "mine.py").write_text(_POLICY)
            with contextlib.chdir(own):
                return measure(_sized(work, size * factor))

        for prefix, table, measure in (("f3 ", COMMANDS, _command), ("", FUNCTIONS, _call)):
            for work, size in table.items():
                label = f"`{prefix}{_sized(work, size)}`"
                if words and not any(word in label for word in words):
                    continue
                if work.startswith("arc") and not _ARC_PYTHON.exists():
                    row(label, "needs `make test-arc` first")
                elif size:
                    growth_row(label, *(measured(measure, work, size, factor) for factor in (1, 10)))
                else:
                    row(label, *measured(measure, work, 0, 1).cells)


if __name__ == "__main__":
    commands("", sys.argv[1:])
