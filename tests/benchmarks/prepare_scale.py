"""Stage 1 on ever longer lists: its processor time for each utterance, and its peak memory.

python tests/benchmarks/prepare_scale.py [--layouts segments files] [--sizes 10000 100000 1000000]
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))
from long_lists import LAYOUTS, copy_of_recipe


def cost(recipe, *arguments, output=subprocess.DEVNULL):
    """A command's processor seconds and peak megabytes."""
    command = [sys.executable, "-m", "frametk", *arguments]
    process = subprocess.Popen(command, cwd=recipe, stdout=output, stderr=output)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"frametk {' '.join(arguments)} failed in {recipe}")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--layouts", nargs="+", choices=LAYOUTS, default=list(LAYOUTS))
    parser.add_argument("--sizes", nargs="+", type=int, default=[10_000, 100_000])
    args = parser.parse_args()
    print("layout      utterances  stage 1 s  µs each  peak MB  status s")
    for name in args.layouts:
        for size in args.sizes:
            with tempfile.TemporaryDirectory() as scratch:
                corpus = Path(scratch, "corpus")
                recipe = copy_of_recipe(LAYOUTS[name](corpus, size), Path(scratch))
                cost(recipe, "stage", "0", f"corpus.dir={corpus}")
                (seconds, megabytes), (status, _) = cost(recipe, "stage", "1"), cost(recipe, "status")
            figures = f"{seconds:>10.1f} {1e6 * seconds / size:>8.0f} {megabytes:>8.0f} {status:>9.1f}"
            print(f"{name:<10} {size:>11,} {figures}", flush=True)


if __name__ == "__main__":
    main()
