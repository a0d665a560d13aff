"""Keep a ccache in front of the wrapper from serving objects that were made with other hints.

ccache knows the wrapper only by its size and time, and in its direct mode it doesn't run it at all.
"""

import os

from neurovec.wrapper import StepAside
from neurovec.wrapper.compilers import Compiler

_SELECTORS = ("NEUROVEC_DISABLE", "NEUROVEC_ONLY", "NEUROVEC_LIMIT")


def is_parent() -> bool:
    try:
        return os.path.basename(os.readlink(f"/proc/{os.getppid()}/exe")) == "ccache"
    except OSError:
        return False


def stamp_flags(compiler: Compiler, arguments: list[str]) -> list[str]:
    """Flags for the preprocessor run whose output ccache hashes.

    They add a header that is named after the model and the settings. It mentions __TIME__, which makes ccache
    run the preprocessor every time. Comments are kept, since they can switch hints off.
    """
    from neurovec.toolchain.arguments import SOURCE_LANGUAGES
    from neurovec.wrapper import cache, identity

    sources = [word for word in arguments if os.path.splitext(word)[1] in SOURCE_LANGUAGES]
    if not sources:
        return []
    selectors = [os.environ.get(name) for name in _SELECTORS]
    name = cache.key(identity.of_compiler(compiler, arguments), identity.of_settings(sources[-1]), selectors)
    try:
        if not os.path.exists(cache.path(name)):
            cache.write(name, b"/* __TIME__ */\n")
    except OSError:
        return ["-fno-such-flag"]  # When preprocessing fails, ccache compiles without storing the result.
    return ["-C", "-imacros", cache.path(name)]


def check_arrangement(compiler: Compiler) -> None:
    """Raise StepAside where ccache's key can't be reached."""
    if not is_parent():
        return
    if os.environ.get("CCACHE_DEPEND"):
        raise StepAside("ccache's depend mode could serve stale hints")
    if compiler.is_named:
        with open(f"/proc/{os.getppid()}/cmdline", "rb") as stream:
            if b"neurovec-c" not in stream.read():
                raise StepAside("as ccache's prefix_command, the wrapper could leave stale hints")
