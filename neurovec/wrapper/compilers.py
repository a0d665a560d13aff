"""Find the real compiler behind the wrapper, without ever finding the wrapper again."""

import os

from neurovec.toolchain.arguments import HEADER_SUFFIXES, SOURCE_LANGUAGES

# A script may hand the command back to a link of ours. This lists where it has been, so that it moves on.
_TRIED = "NEUROVEC_TRIED"
_OWN_PREFIX = "neurovec-c"
_LAUNCHERS = ("ccache", "sccache", "distcc", "icecc")
_INPUT_SUFFIXES = (*SOURCE_LANGUAGES, *HEADER_SUFFIXES, ".o", ".a", ".so", ".s", ".S", ".i", ".ii", ".dylib")
_PROGRAM_STARTS = (b"#!", b"\x7fELF", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe")  # The last two are Mach-O's.
_RELOCATABLE = b"\x01"
_DEFAULT_NAMES = ("clang", *(f"clang-{major}" for major in range(23, 13, -1)))
_CXX_NAMES = (("clang", "clang++"), ("gcc", "g++"), ("cc", "c++"))


class Compiler:
    def __init__(
        self, command: list[str], launcher: list[str], is_nested: bool, is_named: bool, sources: list[str]
    ) -> None:
        self.command = command
        self.launcher = launcher
        """ccache or the like. It gets the plain compiles; it couldn't tell one hinted text from another."""
        self.is_nested = is_nested
        """An outer wrapper has already dealt with this compile."""
        self.is_named = is_named
        """The wrapper was used as a prefix."""
        self.sources = sources
        """The arguments that look like sources. A shim may choose its flags by them."""

    @property
    def is_cxx(self) -> bool:
        return "++" in os.path.basename(self.command[0]) or len(self.command) > 1


def find_compiler(own_name: str, arguments: list[str]) -> tuple[Compiler, list[str]]:
    """Find the compiler, and the arguments that are for it. Raises LookupError."""
    called = os.path.basename(own_name)
    is_link = not called.startswith(_OWN_PREFIX)
    tried = [path for path in os.environ.get(_TRIED, "").split(os.pathsep) if path]
    launcher: list[str] = []
    named = None
    while not is_link and not named and arguments and _is_program(arguments[0]):
        first, *arguments = arguments
        if os.path.basename(first) in _LAUNCHERS:
            launcher += _on_path(first)[:1]
        elif not os.path.basename(first).startswith(_OWN_PREFIX):
            named = first
    setting = None if tried else _setting(launcher)
    defaults = (called,) if is_link else _DEFAULT_NAMES
    for name in [chosen] if (chosen := named or setting) else (*defaults, *_default_names_for(called)):
        # A link of ours or of ccache's stands for the next program of that name on PATH.
        candidates = _on_path(name)
        if os.sep in name and candidates:
            candidates += _on_path(os.path.basename(name))
        for path in candidates:
            target = os.path.basename(os.path.realpath(path))
            if target in _LAUNCHERS:
                launcher = launcher or [os.path.realpath(path)]
            elif not target.startswith(_OWN_PREFIX) and path not in tried:
                command = [path] if named else _in_language(path, "++" in called)
                if not _is_plain_clang(target, path):
                    os.environ[_TRIED] = os.pathsep.join([*tried, path, command[0]])
                sources = [x for x in arguments if x.endswith(tuple(SOURCE_LANGUAGES)) and x[0] != "-"]
                return Compiler(
                    command, [] if tried else launcher, bool(tried), bool(named), sources
                ), arguments
    if chosen:
        raise LookupError(f"the compiler {chosen!r} was not found, or is not executable")
    raise LookupError("no clang was found on PATH; install one, or name it in NEUROVEC_CC")


def _setting(launcher: list[str]) -> str | None:
    """Read NEUROVEC_CC. If it starts with a launcher, that is added to `launcher`."""
    setting = os.environ.get("NEUROVEC_CC", "")
    first, _, rest = setting.partition(" ")
    if rest and os.path.basename(first) in _LAUNCHERS:
        launcher += _on_path(first)[:1]
        setting = rest.strip()
    return None if not setting or os.path.basename(setting).startswith(_OWN_PREFIX) else setting


def _default_names_for(called: str) -> tuple[str, ...]:
    """List the clangs that a link's name may stand for. Debian's clang-N packages have no plain `clang`."""
    return _DEFAULT_NAMES if called in ("clang", "clang++") else ()


def _is_program(word: str) -> bool:
    """Tell whether the first argument names a compiler, rather than an option or an input."""
    name = os.path.basename(word)
    if word.startswith(("-", "@")) or name.endswith(_INPUT_SUFFIXES) or ".so." in name:
        return False
    return any(map(_can_start, _on_path(word))) or (name.startswith("clang") and not os.path.exists(word))


def _can_start(path: str) -> bool:
    """Tell whether a file is a program. On a Windows or shared drive every file is marked executable."""
    try:
        with open(path, "rb") as stream:
            head = stream.read(17)
    except OSError:
        return True
    return head.startswith(_PROGRAM_STARTS) and not (head[1:4] == b"ELF" and head[16:] == _RELOCATABLE)


def _on_path(name: str) -> list[str]:
    search = os.environ.get("PATH", os.defpath).split(os.pathsep)
    folders = [""] if os.sep in name else [folder or "." for folder in search]
    paths = (os.path.join(folder, name) for folder in folders)
    return [path for path in paths if os.access(path, os.X_OK) and os.path.isfile(path)]


def _in_language(path: str, wants_cxx: bool) -> list[str]:
    """Give the compiler's name for C or for C++. Links aren't resolved, since the name picks the driver."""
    folder, name = os.path.split(path)
    if ("++" in name) == wants_cxx:
        return [path]
    for c_name, cxx_name in _CXX_NAMES:
        old, new = (c_name, cxx_name) if wants_cxx else (cxx_name, c_name)
        sibling = os.path.join(folder, name.replace(old, new, 1))
        if old in name and _on_path(sibling):
            return [sibling]
    return [path, "--driver-mode=g++"] if wants_cxx else [path]


def _is_plain_clang(target: str, path: str) -> bool:
    try:
        with open(path, "rb") as stream:
            return target.startswith("clang") and stream.read(2) != b"#!"
    except OSError:
        return False
