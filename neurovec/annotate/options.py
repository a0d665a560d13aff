"""Turn what the user asked for into the options of a run."""

import contextlib
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from neurovec import settings
from neurovec.annotate.run import Options
from neurovec.cpu import cpu_family, cpu_name
from neurovec.embeddings.description import ANY_CPU
from neurovec.errors import NeurovecError
from neurovec.pipeline.model_policy import ModelPolicy, policy_for
from neurovec.pipeline.policy import Policy
from neurovec.pipeline.rewrite_policy import RewritePolicy
from neurovec.toolchain.clang import Clang, find_clang
from neurovec.toolchain.database import Builds
from neurovec.toolchain.factors import Factors
from neurovec.toolchain.profile import prepared
from neurovec.workers import Track, untracked, usable_cores


@contextlib.contextmanager
def annotation_options(
    given: settings.Settings,
    paths: Sequence[Path],
    flags: Sequence[str],
    measure: bool,
    profile: Path | None,
    jobs: int | None,
    track: Track = untracked,
    policy: Policy | None = None,
) -> Iterator[Options]:
    """Without a policy, the settings name one."""
    asked = {"--hint": given.hint is not None, "--plan": given.plan, "--model": given.model}
    asked |= {} if given.model else {"--measure": measure}
    if len(named := [name for name, value in asked.items() if value]) > 1:
        raise NeurovecError(f"each says who chooses the hints, so give only one of {' and '.join(named)}")
    if given.hint is not None:
        Factors.parse(given.hint)  # An empty one would leave the choice to the model.
    chosen = settings.resolve(given, *paths)
    clang, cpu = find_clang(chosen.cc), ANY_CPU if chosen.any_cpu else cpu_family(cpu_name())
    if measure:
        policy = measuring(ModelPolicy(chosen.model, cpu).loaded(), clang, jobs, track)
    policy = policy or policy_for(chosen, cpu)
    if isinstance(policy, ModelPolicy):
        policy = policy.loaded()
    with tempfile.TemporaryDirectory(prefix="neurovec-") as scratch:
        yield Options(
            policy=policy,
            clang=clang,
            builds=Builds(chosen.build_dir, flags),
            fp_reorder=bool(chosen.fp_reorder),
            excludes=chosen.excludes,
            jobs=jobs or len(usable_cores()),
            profile=profile and prepared(clang, profile, Path(scratch)),
            wrapper_policy=None if chosen.rewrite is False or chosen.hint else rewrite_policy(chosen),
        )


def measuring(what_if: Policy, clang: Clang, jobs: int | None, track: Track) -> Policy:
    from neurovec.pipeline.measured import MeasuringPolicy

    cores = min(len(usable_cores()), jobs + 1) if jobs else len(usable_cores())
    return MeasuringPolicy(what_if, clang, cores, track)


def rewrite_policy(chosen: settings.Settings) -> Policy:
    """The agent, unless the settings name a plan, or a schedule in place of a hint."""
    return policy_for(chosen) if chosen.plan or "(" in (chosen.hint or "") else RewritePolicy(chosen.model)
