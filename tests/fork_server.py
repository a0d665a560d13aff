"""Runs `neurovec` and its wrapper in forks of one process, since importing takes half of a short command.

Usage: python -m tests.fork_server [MODULE_TO_PRELOAD]...
Each line of standard input asks for one command, and is answered with its exit status.
"""

import gc
import importlib
import json
import os
import sys
import tempfile

from neurovec.cli import app
from neurovec.wrapper import main as wrapper
from tests.installed import remember_versions


def run_command(command, folder, environment, stdout, stderr):
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    tempfile.tempdir = None
    for descriptor, path in enumerate((os.devnull, stdout, stderr)):
        os.dup2(opened := os.open(path, os.O_RDWR), descriptor)
        os.close(opened)
    sys.argv[:] = command
    sys.exit(app.main() if command[0] == "neurovec" else wrapper.main())


def serve(preloaded):
    for name in preloaded:
        importlib.import_module(name)
    remember_versions()
    gc.freeze()  # Or each fork would copy every page, as it collects.
    for line in sys.stdin:
        if (child := os.fork()) == 0:
            run_command(**json.loads(line))
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)


if __name__ == "__main__":
    serve(sys.argv[1:])
