"""Python processes that end with the test, alone or as workers on loopback."""

import contextlib
import subprocess
import sys
from pathlib import Path

from benchmarks.loopback import worker_environments

ROOT = Path(__file__).parents[2]
TIMEOUT = 300


@contextlib.contextmanager
def started(*commands):
    """One process for each list of arguments. Several form a cluster."""
    environments = worker_environments(len(commands))
    output = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    processes = [
        subprocess.Popen([sys.executable, *map(str, command)], cwd=ROOT, env=environment, **output)
        for command, environment in zip(commands, environments, strict=True)
    ]
    try:
        yield processes
    finally:
        for process in processes:
            process.kill()
            process.communicate()


def finished(*commands):
    """Each process's standard output and standard error."""
    with started(*commands) as processes:
        outputs = [process.communicate(timeout=TIMEOUT) for process in processes]
        failed = any(process.returncode for process in processes)
        assert not failed, "\n".join(errors[-2000:] for _, errors in outputs)
    return outputs
