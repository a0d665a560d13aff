"""Keep a ccache in front of the wrapper from serving objects that were made with other hints.

ccache knows the wrapper only by its size and time, and in its direct mode it doesn't run it at all.
"""

import os

from neurovec import cache
from neurovec.toolchain.arguments import SOURCE_LANGUAGES, options
from neurovec.wrapper import StepAside, processes, reasons
from neurovec.wrapper.compilers import Compiler

_SELECTORS = ("NEUROVEC_DISABLE", "NEUROVEC_ONLY", "NEUROVEC_LIMIT")


def is_parent() -> bool:
    try:
        return os.path.basename(_parent()) == "ccache"
    except OSError:
        return False


def stamp_flags(compiler: Compiler, arguments: list[str]) -> list[str]:
    """Give the flags to add to the preprocessor run whose output ccache hashes.

    They add a header that is named after the model, the settings and our comments, and that makes ccache run
    the preprocessor every time.
    """
    from neurovec.wrapper import identity, scan

    groups = options(arguments)
    sources = [name for name, *_ in groups if os.path.splitext(name)[1] in SOURCE_LANGUAGES]
    if not sources or not all(map(os.path.isfile, sources)):
        return []
    commented = [text for _, text in scan.project_files(sources, groups) if b"neurovec:" in text]
    selectors = [os.environ.get(name) for name in _SELECTORS]
    # ccache won't trust a file that mentions __TIME__. If told to, it still can't hash a missing one.
    stamp = (
        b'#line 1 "/absent/neurovec.h"\n' if b"time_macros" in _setting("sloppiness") else b"/* __TIME__ */\n"
    )
    settings = identity.of_compiler(compiler, arguments), identity.of_settings(sources)
    name = cache.key(settings, selectors, commented, stamp)
    try:
        if not os.path.exists(cache.path(name)):
            cache.write(name, stamp)
    except OSError:
        return ["-fno-such-flag"]  # When preprocessing fails, ccache compiles without storing the result.
    return ["-include", cache.path(name)]


def check_arrangement(compiler: Compiler) -> None:
    """Raise StepAside where ccache's key can't be reached."""
    if not is_parent():
        return
    if _setting("depend_mode") == b"true":
        raise StepAside(reasons.CCACHE_DEPEND_MODE)
    if compiler.is_named:
        with open(f"/proc/{os.getppid()}/cmdline", "rb") as stream:
            if b"neurovec-c" not in stream.read():
                raise StepAside(reasons.CCACHE_PREFIX)


def _parent() -> str:
    return os.readlink(f"/proc/{os.getppid()}/exe")


def _setting(name: str) -> bytes:
    return processes.run([_parent(), "--get-config", name])[1][0].strip()
