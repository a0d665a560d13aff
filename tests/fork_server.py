"""Runs `neurovec` commands in forks of one process, since importing takes half of a short command's time.

Each line of standard input asks for one command, and is answered with its exit status.
"""

import importlib
import json
import os
import sys

from neurovec.cli.app import main

PRELOADED = ("neurovec.api", "neurovec.agents.model")


def run_command(arguments, folder, environment, stdout, stderr):
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    for descriptor, path in enumerate((os.devnull, stdout, stderr)):
        os.dup2(opened := os.open(path, os.O_RDWR), descriptor)
        os.close(opened)
    sys.argv[1:] = arguments
    sys.exit(main())


def serve():
    for name in PRELOADED:
        importlib.import_module(name)
    for line in sys.stdin:
        if (child := os.fork()) == 0:
            run_command(**json.loads(line))
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)


if __name__ == "__main__":
    serve()
