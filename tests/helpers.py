import os
import subprocess
import sys
import textwrap
from pathlib import Path

ROOT = Path(__file__).parents[1]


def python(code, *arguments, **environment):
    """Run a script in a new process, and return what it prints."""
    command = [sys.executable, "-c", textwrap.dedent(code), *map(str, arguments)]
    done = subprocess.run(
        command,
        capture_output=True,
        text=True,
        timeout=300,
        env=os.environ | environment,
        cwd=environment.get("PYTHONPATH"),
    )
    assert done.returncode == 0, done.stderr
    return done.stdout
