"""Tiny recipes, running them in a process group of their own, and comparing what two runs made."""

import contextlib
import json
import os
import signal
import subprocess
import time

from support import shell_environment

_RUNTIME = ("runtime.checkpoint_every=3", "runtime.log_every=1", "runtime.device=cpu")
TINY = {
    "events": (
        "corpus.options.synthetic_clips=6",
        "events.train={steps:24,batch_size:2,chunk_seconds:1,evaluations:2}",
        *_RUNTIME,
    ),
    "demo": (
        "corpus.options.sentences_per_voice=2",
        "simulate={train_meetings:8,held_out_meetings:6,dev_meetings:2,test_meetings:2,meeting_seconds:15}",
        *(
            f"{model}.train={{steps:24,batch_size:4,chunk_seconds:{seconds},evaluations:2}}"
            for model, seconds in (("speaker", 1), ("osd", 2), ("sond", 4))
        ),
        *_RUNTIME,
    ),
}


class Running:
    """run.sh as a terminal starts it, with all that it prints in `log`."""

    def __init__(self, recipe, *arguments, environment=None):
        self._log = recipe / f".{time.time_ns()}.log"
        with self._log.open("w") as log:
            self.process = subprocess.Popen(
                [recipe / "run.sh", *arguments],
                env=shell_environment() | (environment or {}),
                stdout=log,
                stderr=log,
                start_new_session=True,
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.process.poll() is None:
            self.send(signal.SIGKILL)

    @property
    def log(self):
        return self._log.read_text()

    def wait_until(self, condition):
        while not condition():
            assert self.process.poll() is None, f"the run ended first:\n{self.log}"
            time.sleep(0.002)

    def send(self, number):
        """To the whole group. Returns run.sh's status as a shell shows it."""
        os.killpg(self.process.pid, number)
        status = self.process.wait()
        return status if status >= 0 else 128 - status

    def finish(self):
        assert self.process.wait() == 0 and "Traceback" not in self.log, self.log


def written_since(file, nanoseconds):
    with contextlib.suppress(FileNotFoundError):
        return file.stat().st_mtime_ns >= nanoseconds
    return False


def made_by(recipe, name="default"):
    """An experiment's scores, and every array, sound, label file and weight behind them."""
    experiment = recipe / "exp" / name
    results = json.loads((experiment / "results.json").read_text())
    folders = [*experiment.glob("stages/*/"), experiment / "model"]
    files = {
        str(file.relative_to(experiment)): hash(file.read_bytes())
        for folder in folders
        for file in folder.rglob("*")
        if file.suffix in (".npy", ".wav", ".rttm", ".safetensors", ".draft")
    }
    assert "model/frames/weights.safetensors" in files
    return {key: results[key] for key in ("headline", "sets", "tuned")} | files
