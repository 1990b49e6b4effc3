"""frametk as a user has it: from a wheel, in an environment of its own."""

import os
import subprocess
import sys
import sysconfig

from support import ROOT


def install_wheel(home):
    """Returns a function that runs a command in `home` with that environment active, and checks its status."""
    venv = home / "my venv"
    environment = {
        "PATH": f"{venv / 'bin'}{os.pathsep}{os.defpath}",
        "HOME": str(home),
        "OMP_NUM_THREADS": "1",
    }

    def run(*command, cwd=home, status=0, **variables):
        done = subprocess.run(command, cwd=cwd, env=environment | variables, capture_output=True, text=True)
        assert done.returncode == status and "Traceback" not in done.stderr, done.stderr
        return done

    run(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", home, cwd=ROOT)
    run(sys.executable, "-m", "venv", "--without-pip", venv)
    pip = sys.executable, "-m", "pip", "--python", venv / "bin/python"
    run(*pip, "install", "--no-deps", "--no-index", next(home.glob("*.whl")))
    # The dependencies are borrowed. A plain path does not bring along an editable frametk.
    (next(venv.glob("lib/*/site-packages")) / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    assert run("frametk", "root").stdout.startswith(str(venv.resolve()))
    return run
