"""A small scored run of a real language model behind `transformers serve`. `make language-model` runs it."""

import os
import socket
import subprocess
import sys
import time
from pathlib import Path

MODEL, OUT = "HuggingFaceTB/SmolLM2-135M-Instruct", "runs/smollm2"
PORT = 8642  # it is among the run's settings, so it must be the same when the run resumes
SETTINGS = ("turns=2", "history=1", "parallel=1", "request.max_tokens=24", "request.temperature=0")
STARTUP_SECONDS = 900  # the first start downloads 270 MB


def f3(*arguments: str) -> None:
    """The local server gets no key of the user's."""
    command = [sys.executable, "-m", "f3_agents.cli", *arguments]
    subprocess.run(command, check=True, env=os.environ | {"OPENAI_API_KEY": ""})


def is_listening() -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", PORT)) == 0


def main() -> None:
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        probe.bind(("127.0.0.1", PORT))  # which fails if another program has the port
    options = ["--host", "127.0.0.1", "--port", str(PORT), "--device", "cpu", "--dtype", "float32"]
    with subprocess.Popen(
        [Path(sys.executable).with_name("transformers"), "serve", MODEL, *options]
    ) as server:
        try:
            deadline = time.monotonic() + STARTUP_SECONDS
            while not is_listening():
                if server.poll() is not None or time.monotonic() > deadline:
                    sys.exit("The model's server did not start.")
                time.sleep(1)
            settings = [f"--set={text}" for text in (f"base_url=http://127.0.0.1:{PORT}/v1", *SETTINGS)]
            f3(
                "import",
                f"chat:{MODEL}",
                "--env",
                "Rulebook",
                "--out",
                OUT,
                "--label",
                "SmolLM2-135M",
                *settings,
            )
            f3("score", OUT, "--worlds", "3")
        finally:
            server.terminate()
    f3("compare", OUT, "random", "--tests", "adapt")


if __name__ == "__main__":
    main()
