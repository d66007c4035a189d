"""`make test-openenv` installs the package that this needs."""

import runpy
import socket
import threading
from pathlib import Path

import gymnasium
import pytest

from f3_envs import TextGame

generic = pytest.importorskip("openenv.core.generic_client")
uvicorn = pytest.importorskip("uvicorn")


@pytest.fixture
def url():
    app = runpy.run_path(Path(__file__).parents[2] / "examples/openenv_rulebook.py")["app"]
    server = uvicorn.Server(uvicorn.Config(app, log_level="warning"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        server.should_exit = True
        thread.join()


def test_a_client_earns_each_levels_rhae(url):
    same = TextGame("Rulebook", "easy/train/0..4999", turns=1)
    same.reset(3)
    while not same.done:
        same.move("")
    solutions = []
    for level in same.outcomes:
        env = gymnasium.make("F3/Rulebook-v0", worlds=level.world.name).unwrapped
        env.reset()
        solutions.append("".join("UDLR"[action] for action in env.solution()))
    with generic.GenericEnvClient(base_url=url).sync() as client:
        assert "Level 1 of 5" in client.reset(seed=3).observation["text"]
        results = [client.step({"text": text}) for text in ("no idea", "X", *solutions)]
    fewest = len(solutions[0])
    assert [own.reward for own in results] == pytest.approx([0, 0, (fewest / (fewest + 1)) ** 2, 1, 1, 1, 1])
    assert [own.done for own in results] == [False] * 6 + [True]
