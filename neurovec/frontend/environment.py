"""Tell whether a text sets floating-point rules by pragma, or uses the floating-point environment."""

import re

HAS_OTHER_MODES = "(__builtin_ia32_stmxcsr() & 0x7f80) != 0x1f80"
"""Whether an exception traps, or rounding isn't to the nearest. In a stored copy, it counts as no use."""
_FP_PRAGMAS = (b"float_control", b"clang fp", b"FP_CONTRACT", b"FENV_")
# Two patterns are five times as fast as one with alternatives.
_RELAXING_PRAGMAS = (re.compile(rb"float_control\s*\(\s*precise\s*,\s*off"), re.compile(rb"clang\s+fp\s"))
_SETTING_PRAGMAS = (re.compile(rb"STDC\s+F(?:P_CONTRACT|ENV_)"), re.compile(rb"float_control\s*\("))
_STEMS = (
    b"except",
    b"etround",
    b"etenv",
    b"updateenv",
    b"etmode",
    b"csr",
    b"_MM_",
    b"fpcr",
    b"fpsr",
    b"_FPU_",
)
_USE = re.compile(
    r"(__builtin_)?fe((test|clear|raise|hold|enable|disable|get|set)except(flag)?|setround|[gs]etenv|updateenv|setmode)"
    r"|_mm_[gs]etcsr|_MM_[GS]ET_(EXCEPTION|ROUNDING|FLUSH_ZERO|DENORMALS_ZERO)_\w+|_FPU_[GS]ET(CW|FPSR)"
    r"|__builtin_(ia32_(ld|st)mxcsr|aarch64_[gs]et_fp[cs]r(64)?)"
    r'|".*\b(v?(ld|st)mxcsr|fp[cs]r)\b.*"'
)
_CLUE = re.compile(
    rb"fe(?:test|clear|raise|hold|enable|disable|get|set|update)(?:except|round|env|mode)|_mm_[gs]etcsr"
    rb"|_MM_[GS]ET_|_FPU_[GS]|mxcsr|fp[cs]r"
)


def has_fp_pragma(content: bytes) -> bool:
    return any(pragma in content for pragma in _FP_PRAGMAS)


def sets_fp_rules(content: bytes) -> bool:
    """Narrower than `has_fp_pragma`, which the C library's own headers would pass."""
    return any(pragma.search(content) for pragma in _SETTING_PRAGMAS)


def relaxes_fp(content: bytes) -> bool:
    return any(pragma.search(content) for pragma in _RELAXING_PRAGMAS)


def uses_fp_environment(content: bytes) -> bool:
    """Whether it reads or sets exception flags, traps or the rounding mode."""
    if not any(stem in content for stem in _STEMS) or not _CLUE.search(content):
        return False
    from neurovec.frontend.directives import read_text  # To tell code from comments, which is seldom needed.

    text = read_text(content.replace(HAS_OTHER_MODES.encode(), b""))
    words = set(text.words).union(*(directive.words for directive in text.directives))
    return any(map(_USE.fullmatch, words))
