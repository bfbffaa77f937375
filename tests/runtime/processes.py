"""Running a script in a fresh interpreter."""

import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

WATCHDOG = 90  # seconds


@contextmanager
def started(script, **environment):
    """Start a script from the repository's root, and leave no process behind."""
    with subprocess.Popen(
        [sys.executable, "-c", script],
        cwd=Path(__file__).parents[2],
        env=os.environ | {name: str(value) for name, value in environment.items()},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def output_of(process):
    output, errors = process.communicate(timeout=WATCHDOG)
    assert process.returncode == 0, errors
    return output.strip()


def run(script, **environment):
    with started(script, **environment) as process:
        return output_of(process)
