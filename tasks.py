"""`python tasks.py demo` and `python tasks.py test`: the two commands, where there is no `make`.

Each builds `.venv` first, if it is missing or out of date. `setup` does only that. `test-lowest` runs the tests on the
lowest version of each dependency that pyproject.toml allows.
"""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parent
# The tests start many processes, and under PYTHONDONTWRITEBYTECODE each would compile the source again.
TEST = ["compileall -q f3_agents f3_envs skyline", "pytest -n 2"]
TASKS = {
    "setup": [],
    "demo": [
        "f3_agents.cli bench demo --out runs/demo",
        "f3_agents.cli report runs/demo",
    ],
    "test": TEST,
    "test-lowest": TEST,
}
# pip picks the versions that fit. Every release of TorchRL needs a torch of its own, so its tests are skipped.
TEST_TOOLS = ("build", "minigrid", "optuna", "pytest", "pytest-xdist", "sb3-contrib")


def run(*command: object) -> None:
    if code := subprocess.run(list(map(str, command)), cwd=ROOT).returncode:
        sys.exit(code)


def lowest_versions() -> list[str]:
    import tomllib

    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    extras = project["optional-dependencies"]
    claimed = [*project["dependencies"], *extras["cluster"], *extras["onnx"], *extras["tensorboard"]]
    return [*(line.replace(">=", "==") for line in claimed), *TEST_TOOLS]


def environment(folder: Path, requirements: list[str]) -> Path:
    """The Python of an environment that has these requirements and the project."""
    python, stamp = folder / ("Scripts" if os.name == "nt" else "bin") / "python", folder / ".ready"
    edited = max((ROOT / name).stat().st_mtime for name in ("requirements.txt", "pyproject.toml"))
    if not stamp.exists() or stamp.stat().st_mtime < edited:
        run(sys.executable, "-m", "venv", folder)
        run(python, "-m", "pip", "install", *requirements)
        run(python, "-m", "pip", "install", "--no-deps", "-e", ".")
        stamp.touch()
    return python


def main(task: str) -> None:
    if not (3, 11) <= sys.version_info < (3, 15):  # the pinned torch and NumPy have no wheels for 3.15
        sys.exit("These commands need Python 3.11 to 3.14. With make, name one: make PYTHON=python3.12 ...")
    if task not in TASKS:
        sys.exit(f"Give one of: {', '.join(TASKS)}")
    if task == "test-lowest":
        python = environment(ROOT / ".venv-lowest", lowest_versions())
    else:
        python = environment(ROOT / ".venv", ["-r", "requirements.txt"])
    for command in TASKS[task]:
        run(python, "-m", *command.split())


if __name__ == "__main__":
    main(" ".join(sys.argv[1:]))
