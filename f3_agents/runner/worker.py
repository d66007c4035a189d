"""Each run gets a process of its own, so that a crash takes no other with it and its memory is its own.

The parent sends a job as one line of JSON, and reads back lines of `share X` and then `done` or
`error MESSAGE`.
"""

import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from f3_agents.runner.jobs import Job
from f3_envs.errors import F3Error
from f3_envs.progress import heard_by

_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


def run_in_process(
    job: Job,
    folder: Path,
    progress: Callable[[float], None],
    stop: threading.Event,
    max_seconds: float | None,
    imports: Sequence[Path] = (),
) -> str | None:
    """Train and score a job in `folder`, and give the reason if it fails. Setting `stop` ends it.

    The job's modules are also looked for in the folders `imports`.
    """
    error, done, late = None, False, threading.Event()
    with (
        tempfile.TemporaryFile() as log,
        subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, folder, *imports],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            env=os.environ | _ONE_THREAD,
            text=True,
        ) as process,
    ):
        assert process.stdin and process.stdout

        def give_up() -> None:
            late.set()
            process.kill()

        timer = threading.Timer(max_seconds or threading.TIMEOUT_MAX, give_up)
        timer.daemon = True
        timer.start()
        print(json.dumps(job.to_dict()), file=process.stdin, flush=True)
        for line in process.stdout:
            kind, _, value = line.partition(" ")
            if stop.is_set():
                process.kill()
            elif kind == "share":
                progress(float(value))
            elif kind == "error":
                error = json.loads(value)
            done |= kind == "done"
        timer.cancel()
        process.wait()
        if done or error:
            return error
        if late.is_set():
            return f"It was stopped after {max_seconds:g} seconds. The same command resumes it."
        log.seek(max(log.seek(0, os.SEEK_END) - 2000, 0))
        last_words = log.read().decode(errors="replace").strip().rpartition("\n")[2]
    how = f"signal {-process.returncode}" if process.returncode < 0 else f"exit code {process.returncode}"
    return f"Its worker died ({how}). {last_words}".strip()


def _main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides what Ctrl-C does
    job, folder = Job(**json.loads(sys.stdin.readline())), Path(sys.argv[1])
    sys.path += sys.argv[2:]
    channel, share = os.fdopen(os.dup(1), "w", buffering=1), [0.0]
    os.dup2(2, 1)  # what an agent prints stays out of the channel

    def note(done: float) -> None:
        share[0] = done

    def report_until_orphaned() -> None:
        try:
            while True:
                channel.write(f"share {share[0]}\n")
                time.sleep(0.2)
        except OSError:  # the bench has died, and must find this folder unlocked when it starts again
            os._exit(1)

    threading.Thread(target=report_until_orphaned, daemon=True).start()
    try:
        with heard_by(note):
            job.run(folder)
        channel.write("done \n")
    except F3Error as error:
        channel.write(f"error {json.dumps(str(error))}\n")
    os._exit(0)  # an agent's stray threads must not keep the process alive


if __name__ == "__main__":
    _main()
