"""Peak memory: of training, and of a large vector env."""

from benchmarks.speed.learners import SKYLINE, whole_run
from benchmarks.speed.processes import run_python
from benchmarks.speed.table import heading, row
from f3_agents.agents.registry import AGENTS
from f3_agents.storage.records import BUDGET

MANY_ENVS = """import gymnasium as gym
envs = gym.make_vec("f3_envs:F3/IceSlide-v0", 65_536)
obs, _ = envs.reset(seed=0)
for _ in range(3):
    obs, *_ = envs.step(envs.action_space.sample())
print(obs.nbytes / 2**20)
"""


def memory(_: str) -> None:
    heading("Peak memory in MB", "Work", "200k steps", "2M steps")
    for agent in (name for name, spec in AGENTS.items() if not spec.baseline and name != "f3"):
        row(
            f"`f3 train {agent}` on Skyline Run",
            *(whole_run(agent, SKYLINE, n).peak_mb for n in (200_000, BUDGET)),
        )
    heading("65,536 IceSlide envs, in MB", "A batch of observations", "Peak")
    many = run_python(MANY_ENVS)
    row(float(many.printed[0]), many.peak_mb)
