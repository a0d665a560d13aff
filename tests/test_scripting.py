"""The pre-commit hooks and shell completion."""

import re
import shlex
import sys
from pathlib import Path

import yaml

from neurovec.toolchain.arguments import HEADER_SUFFIXES, SOURCE_LANGUAGES
from tests.support import LOOP, PRAGMA, ROOT, run, write

NEUROVEC = Path(sys.executable).with_name("neurovec")
HOOKS = {hook["id"]: hook for hook in yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())}


def hook(name, *files, status):
    run(NEUROVEC, *shlex.split(HOOKS[name]["entry"])[1:], *files, status=status)


def test_the_hooks_take_every_suffix_that_annotate_does():
    suffixes = {*SOURCE_LANGUAGES, *HEADER_SUFFIXES}
    for definition in HOOKS.values():
        assert {x for x in (*suffixes, ".cs", ".c.in") if re.search(definition["files"], f"a{x}")} == suffixes


def test_the_hooks_heed_the_settings_although_they_name_each_file():
    write("neurovec.toml", 'hint = "16,1"\nexclude = ["vendor/"]\n'), write("compile_flags.txt", "-O2\n")
    ours, theirs = write("a.c"), write("vendor/b.c")
    hook("neurovec-check", ours, theirs, status=1)
    assert ours.read_text() == LOOP
    hook("neurovec", ours, theirs, status=0)
    assert PRAGMA in ours.read_bytes() and theirs.read_text() == LOOP
    hook("neurovec-check", ours, theirs, status=0)


def test_bash_completes_commands_and_options():
    script = """eval "$(neurovec --show-completion)"
        COMP_WORDS=(neurovec "$@"); COMP_CWORD=$#; _neurovec_completion neurovec; echo "${COMPREPLY[@]}"
    """

    def completed(*words):
        return run("bash", "-c", f"PATH={NEUROVEC.parent}:$PATH; {script}", "bash", *words).stdout.split()

    assert completed("an") == ["annotate"]
    assert completed("passes", "tune", "--bud") == ["--budget"]
