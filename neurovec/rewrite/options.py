"""Turn what the user asked of `rewrite` into the options of a run."""

from collections.abc import Sequence
from pathlib import Path

from neurovec import settings
from neurovec.annotate.options import measuring, rewrite_policy
from neurovec.annotate.run import Options
from neurovec.errors import NeurovecError
from neurovec.pipeline.rewrite_policy import CostRulePolicy
from neurovec.toolchain.clang import find_clang
from neurovec.toolchain.database import Builds
from neurovec.workers import Track, untracked, usable_cores


def rewrite_options(
    given: settings.Settings,
    paths: Sequence[Path],
    flags: Sequence[str],
    measure: bool,
    jobs: int | None,
    track: Track = untracked,
) -> Options:
    if measure and given.plan:
        raise NeurovecError("each says who chooses the rewrites, so give only one of --plan and --measure")
    chosen = settings.resolve(given, *paths)
    clang = find_clang(chosen.cc)
    return Options(
        clang,
        Builds(chosen.build_dir, flags),
        measuring(CostRulePolicy(), clang, jobs, track) if measure else rewrite_policy(chosen),
        fp_reorder=bool(chosen.fp_reorder),
        excludes=chosen.excludes,
        jobs=jobs or len(usable_cores()),
    )
