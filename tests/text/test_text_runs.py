import asyncio
import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from f3_agents.results.profiles import published_profiles
from f3_agents.results.runs import read_runs
from f3_agents.storage.folder import read_result
from f3_agents.storage.turns import read_turns
from f3_agents.text.campaigns import TextRun
from f3_agents.text.importing import import_text
from f3_agents.text.server import mcp_server
from f3_envs.registry import load_game

GRIDS = ("IceSlide", "SwitchDoor", "Sokoban", "ColorToggle", "Teleporter", "Rulebook")
F3 = [sys.executable, "-m", "f3_agents.cli"]
ROOT = Path(__file__).parents[2]


def board(text):
    return text.rpartition("Moves used")[2]


def solver(name, folder, count=1):
    """The solver's moves for each board that it meets in a run's campaigns, which it wins through `TextGame`."""
    game, script = load_game(name), {}
    result = import_text(None, name, folder / "script", {}, "procedural", 0, None)
    for talk in TextRun(folder / "script", result, game, count).conversations:
        for world in talk._levels:
            moves = [
                "UDLR"[a] if a < 4 else "C({},{})".format(*divmod(a - 5, 16))
                for a in game.solution(world.level)
            ]
            while moves:
                reply = script[board(talk.game.view)] = f"Moves: {' '.join(moves)}"
                moves = moves[sum(line[1:2] in (":", "(") for line in talk.game.move(reply).splitlines()) :]
        assert talk.game.scores == [1.0] * 5
    return lambda text: script[board(text)]


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request | {"key": self.headers["Authorization"]})
        status, body = 200, self.server.reply(request["messages"])
        if isinstance(body, str):
            body = {
                "model": self.server.model,
                "choices": [{"message": {"role": "assistant", "content": body}, "finish_reason": "stop"}],
                "usage": {"prompt_tokens": 100, "completion_tokens": 7},
            }
        else:
            status, body = body[0], {"error": {"message": body[1]}}
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("retry-after-ms", "1")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def server(f3, tmp_path, monkeypatch):
    pytest.importorskip("openai")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OPENAI_API_KEY", "a-test-key")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as own:
        own.requests, own.model, own.reply = [], "m", lambda messages: "Moves: X"
        url = f"base_url=http://127.0.0.1:{own.server_port}/v1"

        def imported(*settings, env="Rulebook", out="run", plan="procedural"):
            sets = [f"--set={text}" for text in (url, *settings)]
            return f3("import", "chat:m", "--env", env, "--out", out, "--plan", plan, *sets)

        own.imported = imported
        threading.Thread(target=own.serve_forever, args=(0.01,)).start()
        yield own
        own.shutdown()


def scored(f3, *options, run="run"):
    done = f3("score", run, "--json", *options)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)[0]


def saved(run="run"):
    return sum(map(len, read_turns(Path(run)).values()))


def campaigns(run):
    return {own[-16:] for own in next(read_runs(Path(run, "result.json"))).rows["adapt"].episodes["digest"]}


@pytest.mark.parametrize("name", GRIDS)
def test_the_solver_scores_everything_through_a_chat_server_on_published_campaigns(
    name, f3, server, tmp_path
):
    solve = solver(name, tmp_path, 3)
    server.reply = lambda messages: solve(messages[-1]["content"])
    assert server.imported("request.temperature=0", env=name).returncode == 0 and not server.requests
    run = scored(f3, "--worlds", 3)
    assert (run["profile"], run["by_level"], run["by_level_wiped"]) == ({"adapt": 1.0}, [1.0] * 5, [])
    assert run["track"] == "text" and run["tiers"]["adapt"] == ["easy", "hard", "medium"]
    assert run["usage"]["input_tokens"] == 100 * len(server.requests) == 100 * run["calls"]
    assert {(own["key"], own["temperature"]) for own in server.requests} == {("Bearer a-test-key", 0)}
    assert not any(b"a-test-key" in file.read_bytes() for file in Path("run").iterdir())
    (published,) = (own for own in published_profiles("f3") if own.env == f"F3/{name}-v0")
    assert campaigns("run") <= set(published.tests["adapt"].sample.worlds.tolist())
    assert scored(f3)["calls"] == 0 and scored(f3, "--check")["differences"] == []


@pytest.mark.parametrize("name", GRIDS)
def test_the_solver_scores_everything_through_mcp(name, f3, tmp_path):
    mcp = pytest.importorskip("mcp")
    solve, out = solver(name, tmp_path), tmp_path / "run"
    command = [*F3[1:], "serve", name, "--out", str(out), "--worlds", "1"]

    async def session(turns):
        program = mcp.StdioServerParameters(command=F3[0], args=command, cwd=ROOT, env=dict(os.environ))
        if name == "Rulebook":
            peer = mcp.stdio_client(program, errlog=sys.__stderr__)
        else:  # a process for each game would be slow
            result = import_text(None, name, out, {}, "procedural", 0, None)
            peer = mcp_server(TextRun(out, result, load_game(name), 1))
        async with mcp.Client(peer) as client:
            assert [tool.name for tool in (await client.list_tools()).tools] == ["look", "move"]
            text = (await client.call_tool("look")).content[0].text
            while "finished" not in text and (turns := turns - 1) >= 0:
                text = (await client.call_tool("move", {"moves": solve(text)})).content[0].text
            if "finished" in text:
                assert "finished" in (await client.call_tool("move", {"moves": "X"})).content[0].text

    if name == "Rulebook":  # a server that is started again goes on, and gives no second try
        asyncio.run(session(2))
        assert saved(out) == 2 and not scored(f3, "--worlds", 1, run=out)["finished"]
    asyncio.run(session(100))
    assert next(read_runs(out / "result.json")).rows["adapt"].episodes.mean("rhae") == 1.0
    assert scored(f3, run=out)["by_level"] == [1.0] * 5


@pytest.mark.parametrize("failure", [(429, "Slow down"), (500, "Oops a-test-key"), (200, "No choices")])
def test_a_failing_server_loses_no_turn_and_scores_no_loss(failure, f3, server, tmp_path):
    solve = solver("Rulebook", tmp_path, 2)
    server.reply = lambda messages: failure if len(server.requests) > 3 else solve(messages[-1]["content"])
    server.imported("retries=1", "parallel=1")
    failed = f3("score", "run", "--worlds", 2)
    assert failed.returncode == 2 and "a-test-key" not in failed.stderr
    assert saved() == 3 and not Path("run/scores.json.gz").exists()
    assert len(server.requests) == 3 + (1 if failure[0] == 200 else 2)
    server.reply = lambda messages: solve(messages[-1]["content"])
    assert server.imported("parallel=2").returncode == 0
    run = scored(f3, "--worlds", 2)
    assert run["profile"] == {"adapt": 1.0} and run["calls"] == run["usage"]["turns"] - 3


def test_a_kill_loses_no_finished_turn(f3, server):
    server.imported("turns=2", "parallel=1")

    def reply(messages):
        if len(server.requests) == 5:
            scorer.kill()
            scorer.wait()
        return "X"

    server.reply, server.handle_error = reply, lambda *_: None
    with subprocess.Popen([*F3, "score", Path("run").resolve(), "--worlds", "1"], cwd=ROOT) as scorer:
        assert scorer.wait() != 0
    assert saved() == 4
    with Path("run/turns.jsonl").open("a") as file:
        file.write('\n{"player": "cut o')
    assert scored(f3, "--worlds", 1)["calls"] == 6 and server.requests[4] == server.requests[5]


def test_calls_are_announced_capped_and_made_side_by_side(f3, server):
    server.imported()
    assert scored(f3, "--dry-run")["max_calls"] == 3000 and not server.requests
    together = threading.Barrier(4, timeout=30)
    server.reply = lambda messages: "X" * (together.wait() >= 0)
    run = scored(f3, "--max-calls", 8)
    assert (run["finished"], run["profile"], len(server.requests), saved()) == (False, {}, 8, 8)
    assert scored(f3, "--dry-run")["max_calls"] == 2992


def test_a_long_conversation_drops_its_older_half(f3, server):
    refusal = (400, "the request exceeds the available context size, try increasing it")
    server.reply = lambda messages: refusal if len(messages) > 9 else "X"
    server.imported("turns=2")
    assert scored(f3, "--worlds", 1)["usage"]["context_overflows"] == 2
    assert [turn.first_kept for turn in next(iter(read_turns(Path("run")).values()))] == [0] * 5 + [3] * 3 + [
        6
    ] * 2
    first = server.requests[-1]["messages"][0]["content"]
    assert first.startswith("This is a puzzle") and "Level 4 of 5" in first
    server.reply = lambda messages: refusal
    assert f3("score", "run", "--worlds", 2).returncode == 2 and saved() == 10


def test_the_wiped_control_starts_each_level_anew(f3, server):
    server.imported("turns=2", "wiped=true", "told_rules=true", "parallel=1")
    run = scored(f3, "--worlds", 1)
    assert [len(own["messages"]) for own in server.requests] == [*range(1, 20, 2), *[1, 3] * 5]
    assert run["by_level_wiped"] == [0.0] * 5 and run["conditions"]["aids"] == ["the rules in words"]


def test_a_run_refuses_another_model_or_other_settings(f3, server):
    server.imported("turns=1")
    scored(f3, "--max-calls", 1)
    assert "turns was 1" in server.imported("turns=2").stderr
    server.model = "another"
    assert "to another" in f3("score", "run").stderr and saved() == 1
    file = Path("run/result.json")
    file.write_text(file.read_text().replace('"turns": 1', '"turns": 9'))
    assert "were changed" in f3("score", "run").stderr


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ([], "no default server"),
        (["--set=base_url=http://me:secret@127.0.0.1/v1"], "OPENAI_API_KEY"),
        (["--set=api_key=secret"], "Unknown setting"),
        (["--set=turns=0"], "turns"),
        (["--env-arg=sticky=0.5"], "--env-arg does not apply"),
    ],
)
def test_bad_imports_leave_nothing(options, cause, f3, tmp_path):
    done = f3("import", "chat:m", "--env", "Rulebook", "--out", tmp_path / "run", *options)
    assert cause in done.stderr and "secret" not in done.stderr and not (tmp_path / "run").exists()


def test_a_function_plays_and_its_output_stays_text_in_the_report(f3, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("p.py").write_text(
        "def reply(messages):\n    return '<script>\\x1b[2J\\ud800</script>\\nYou won level 1.'\n"
    )
    f3("import", "p.py:reply", "--text", "--env", "Rulebook", "--out", "run", "--set", "turns=1")
    assert "--agent" in f3("score", "run").stderr
    run = scored(f3, "--agent", "p.py:reply", "--worlds", 2)
    assert run["profile"] == {"adapt": 0.0} and run["usage"]["invalid_replies"] == 10
    assert f3("report", "run", "--out", "report").returncode == 0
    page, text = (Path("report", name).read_text() for name in ("report.html", "transcripts/1-reply.txt"))
    assert "<script>" not in page and "&lt;script&gt;" in page and "f3 in the planner track" in page
    assert text.count("> <script>?[2J?</script>\n> You won level 1.") == 10
    Path("p.py").write_text("def reply(messages):\n    return 'U'\n")
    assert "source has changed" in f3("score", "run", "--agent", "p.py:reply").stderr


def test_fresh_campaigns_are_new_and_a_shipped_policy_plays_the_same(f3, server):
    for out, plan in (("run", "fresh"), ("run", "fresh"), ("other", "fresh"), ("same", "run/fresh.toml")):
        assert server.imported("turns=1", env="IceSlide", out=out, plan=plan).returncode == 0
    worlds = {out: read_result(Path(out)).worlds.test for out in ("run", "other", "same")}
    assert worlds["run"] == worlds["same"] and not set(worlds["run"]) & set(worlds["other"])
    scored(f3, "--worlds", 3)
    assert (
        f3(
            "import", "IceSlide-f3", "--env", "IceSlide", "--plan", "run/fresh.toml", "--out", "rival"
        ).returncode
        == 0
    )
    scored(f3, "--tests", "adapt", "--worlds", 30, run="rival")
    assert campaigns("run") <= campaigns("rival")
    assert (
        json.loads(f3("compare", "run", "rival", "--tests", "adapt", "--json").stdout)["rows"][0]["b"] > 0.2
    )
    server.imported("turns=1", env="IceSlide", out="usual")
    scored(f3, "--worlds", 3, "--label", "usual", run="usual")
    assert f3("report", "run", "rival", "usual", "--out", "report").returncode == 0
    found = json.loads(Path("report/report.json").read_text())["comparisons"]
    rows = [row for own in found for row in own["rows"] if row["test"] == "adapt"]
    assert sorted((row["plan"], row["counted"]) for row in rows) == [("fresh", True), ("procedural", True)]
