"""The whole `frametk score der` command beside md-eval.pl and spyder, and its growth with the number of turns.

python tests/benchmarks/scoring_speed.py REFERENCE.rttm HYPOTHESIS.rttm

Times are CPU seconds, the least of several interleaved runs, so that a busy machine changes little.
"""

import os
import resource
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from frametk.formats.rttm import read_rttm, write_rttm
from frametk.timeline import Turn

COMMANDS = {
    "frametk": lambda reference, hypothesis: ["frametk", "score", "der", reference, hypothesis],
    "md-eval.pl": lambda reference, hypothesis: ["sctk", "md-eval", "-r", reference, "-s", hypothesis],
    "spyder": lambda reference, hypothesis: ["spyder", reference, hypothesis],
}


def cpu_seconds(command):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(command, check=True, capture_output=True, env=os.environ | {"OMP_NUM_THREADS": "1"})
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def more_recordings(turns, times, _):
    return {f"{name}-{copy}": own for name, own in turns.items() for copy in range(times)}


def longer_recordings(turns, times, period):
    return {
        name: [
            Turn(start + copy * period, end + copy * period, label)
            for copy in range(times)
            for start, end, label in own
        ]
        for name, own in turns.items()
    }


def against_peers(files):
    commands = {name: make(*files) for name, make in COMMANDS.items()}
    if absent := [command[0] for command in commands.values() if not shutil.which(command[0])]:
        sys.exit(f"Install {', '.join(absent)}: Debian's sctk has md-eval.pl, and PyPI's spy-der has spyder.")
    runs = [{name: cpu_seconds(command) for name, command in commands.items()} for _ in range(7)]
    least = {name: min(run[name] for run in runs) for name in commands}
    for name, seconds in least.items():
        print(f"{name}: {seconds:.2f} s, {seconds / least['frametk']:.2f} times frametk's")
    return least["frametk"]


def growth(files, base_seconds):
    sides = [read_rttm(Path(file)) for file in files]
    period = 1 + round(max(turn.end for side in sides for own in side.values() for turn in own))
    with tempfile.TemporaryDirectory() as folder:
        enlarged = [Path(folder, name) for name in ("reference.rttm", "hypothesis.rttm")]
        for enlarge in (more_recordings, longer_recordings):
            for times in (10, 100):
                for path, side in zip(enlarged, sides, strict=True):
                    write_rttm(path, enlarge(side, times, period))
                seconds = cpu_seconds(COMMANDS["frametk"](*enlarged))
                ratio = seconds / base_seconds
                print(f"{times} times the turns, as {enlarge.__name__}: {seconds:.2f} s, {ratio:.1f} times")


if __name__ == "__main__":
    growth(sys.argv[1:], against_peers(sys.argv[1:]))
