"""Ask clang's driver what it would really run. Config files, variables and shim scripts all add flags.

The wrapper asks on every compile, so this imports little, and remembers an answer where it can tell by
`stat` that the answer still holds.
"""

# ruff: noqa: PTH100, PTH113, PTH116, PTH118, PTH120, PTH123, PTH208
import os
import time

from neurovec import cache
from neurovec.toolchain.arguments import options

# With -grecord-command-line the driver hands the front end all its own flags, wherever they came from.
_QUESTION = ("-c", "-v", "-###", "-grecord-command-line")
_VARIABLES = """CCC_OVERRIDE_OPTIONS CLANG_NO_DEFAULT_CONFIG HOME XDG_CONFIG_HOME COMPILER_PATH CPATH
    C_INCLUDE_PATH CPLUS_INCLUDE_PATH SDKROOT MACOSX_DEPLOYMENT_TARGET""".split()  # noqa: SIM905
_FOR_ONE_FILE = ("-I", "-D", "-U", "-isystem", "-iquote", "-imacros")
_NOT_ASKED = ("-o", "-M", "-Wp,-M", "-E", "-x")
_NOT_FLAGS = ("-o", "-x", "-Z-", "-dumpdir", "--config", "--no-default-config", "--driver-mode=")
_TIMEOUT_SECONDS = 60
# A file's times are coarse, so one that has just been written could change again and keep them.
SETTLED_NANOSECONDS = 2_000_000_000

Signature = tuple[int, int, int, int]


class Answer:
    def __init__(self, flags: list[str], frontend: list[str], is_shim: bool, is_as_typed: bool) -> None:
        self.flags = flags
        """All that the driver goes by, in its own spelling, without inputs and outputs."""
        self.frontend = frontend
        """The -cc1 command. It is empty if the driver refuses, or isn't clang's."""
        self.is_shim = is_shim
        self.is_as_typed = is_as_typed
        """Nothing adds to the command line."""

    @property
    def stamp(self) -> str:
        """A hash that changes whenever the compile could."""
        return cache.key(self.flags, self.frontend, [signature(name) for name in self.frontend[:1]])


def for_target(command: list[str], flags: list[str], language: str, directory: str = "") -> Answer:
    """Ask about no file in particular, and without the preprocessor's flags, so files share the answer."""
    flags = [
        word for group in options(flags) if _is_flag(group, _FOR_ONE_FILE + _NOT_ASKED) for word in group
    ]
    names_files = any(flag.startswith(("--config", "--sysroot", "--gcc-")) for flag in flags)
    program, variables = os.path.abspath(command[0]), [os.environ.get(name) for name in _VARIABLES]
    place = names_files and os.path.abspath(directory)
    name = cache.key("driver", program, command[1:], flags, language, variables, place)
    known = cache.load(name)
    if known and all(signature(path) == seen for path, seen in known[1].items()):
        return Answer(**known[0])
    settled = time.time_ns() - SETTLED_NANOSECONDS
    answer, said = _ask(command, [*flags, "-x", language, os.devnull], directory)
    if answer.frontend and not answer.is_shim and (paths := _grounds(program, said, directory)):
        signatures = {path: signature(path) for path in paths}
        if all(seen is None or seen[3] < settled for seen in signatures.values()):
            cache.save(name, (vars(answer), signatures))
    return answer


def for_files(
    command: list[str], flags: list[str], language: str, sources: list[str], directory: str = ""
) -> Answer:
    """Ask about one compile. The answer is never cached."""
    flags = [word for group in options(flags) if _is_flag(group, _NOT_ASKED) for word in group]
    present = [name for name in sources if os.path.isfile(os.path.join(directory, name))]
    return _ask(command, [*flags, "-x", language, *(present or [os.devnull])], directory)[0]


def for_key(
    command: list[str], flags: list[str], language: str, sources: list[str], directory: str = ""
) -> Answer:
    """Give the cheapest answer that, with the flags, settles the compile. A shim may do anything."""
    if not _is_script(command[0]) and not (shared := for_target(command, flags, language, directory)).is_shim:
        return shared
    return for_files(command, flags, language, sources, directory)


def real_flags(
    command: list[str], flags: list[str], language: str, sources: list[str], directory: str = ""
) -> list[str]:
    """Give these flags with all that is added to them, in the order that counts."""
    if not _is_script(command[0]) and for_target(command, flags, language, directory).is_as_typed:
        return flags
    return for_files(command, flags, language, sources, directory).flags or flags


def _ask(command: list[str], arguments: list[str], directory: str) -> tuple[Answer, list[str]]:
    import re
    import subprocess  # Behind a shim a cache hit comes here, and `neurovec.processes` would import far more.

    def words(text: str, pattern: str) -> list[str]:
        return [re.sub(r"(?s)\\(.)", r"\1", word) for word in re.findall(pattern, text, re.DOTALL)]

    try:
        done = subprocess.run(
            [os.path.abspath(command[0]), *command[1:], *arguments, *_QUESTION],
            cwd=directory or None,
            timeout=_TIMEOUT_SECONDS,
            stdin=subprocess.DEVNULL,
            capture_output=True,
        )
        said = os.fsdecode(done.stderr)
    except (OSError, subprocess.TimeoutExpired):
        said = ""
    quoted = r'"((?:[^"\\]|\\.)*)"'
    jobs = [words(job[0], quoted) for job in re.finditer(rf'(?ms)^ {quoted} "-cc1"(?: {quoted})*', said)]
    records = [job[job.index("-dwarf-debug-flags") + 1] for job in jobs if "-dwarf-debug-flags" in job]
    if not records:
        return Answer([], [], False, False), []
    groups = options(words(records[0], r"(?:[^ \\]|\\.)+")[1:])
    for flag in _QUESTION:
        if [flag] in groups:
            groups.pop(len(groups) - 1 - groups[::-1].index([flag]))
    flags = [word for group in groups if _is_flag(group, _NOT_FLAGS) for word in group]
    frontend = [word for word in jobs[0] if "-compilation-dir=" not in word and word != records[0]]
    is_shim = os.path.realpath(frontend[0]) != os.path.realpath(command[0])
    has_more = is_shim or "\nConfiguration file: " in said or bool(os.environ.get("CCC_OVERRIDE_OPTIONS"))
    return Answer(flags, frontend, is_shim, not has_more), said.splitlines()


def _grounds(program: str, said: list[str], directory: str) -> list[str]:
    """List the files and folders that an answer depends on, or none if that can't be told."""

    def named(*labels: str) -> list[str]:
        names = (line.partition(": ")[2] for line in said if line.startswith(labels))
        return [os.path.join(os.path.abspath(directory), name) for name in names]

    # A folder's time changes when a file comes or goes.
    folders = [os.path.dirname(program), os.path.dirname(os.path.realpath(program))]
    folders += named("System configuration file directory: ", "User configuration file directory: ")
    paths = [program, *folders, *map(os.path.dirname, named("Found candidate GCC installation: "))]
    pending, read = named("Configuration file: "), set()
    try:
        for folder in filter(os.path.isdir, folders):  # A link's target may yet appear.
            paths += [os.path.join(folder, name) for name in os.listdir(folder) if name.endswith(".cfg")]
        while pending:
            paths.append(path := pending.pop())
            if (place := (os.path.realpath(path), os.path.realpath(os.path.dirname(path)))) not in read:
                read.add(place)
                pending += _included(path)
    except (OSError, ValueError):
        return []
    return paths


def _included(config: str) -> list[str]:
    """List the files that a config file names with `@`. Raises ValueError where only clang could tell."""
    with open(config, "rb") as stream:
        text = os.fsdecode(stream.read())
    lines = [line for line in text.split("\n") if not line.lstrip().startswith("#")]
    names = [word for line in lines for word in line.split() if "@" in word or "--config" in word]
    is_spliced = any(line.rstrip("\r").endswith("\\") for line in lines)
    if "\0" in text or is_spliced or any(name[0] != "@" or set(name) & set("\\'\"<") for name in names):
        raise ValueError(config)
    return [os.path.join(os.path.dirname(config), name[1:]) for name in names]


def _is_flag(group: list[str], unwanted: tuple[str, ...]) -> bool:
    return group[0].startswith("-") and group[0] not in ("-", "--") and not group[0].startswith(unwanted)


def _is_script(path: str) -> bool:
    try:
        with open(path, "rb") as stream:
            return stream.read(2) == b"#!"
    except OSError:
        return False


def signature(path: str) -> Signature | None:
    """Give what changes whenever a file does, or None if it is missing."""
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
