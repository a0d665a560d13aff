"""Run a job on each of a project's units, in worker processes that are started only if they would help."""

import contextlib
import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

from neurovec.choose.trial import Project
from neurovec.workers import Track, worker_pool

T = TypeVar("T")
"""Passes results through while it shows progress: (results, label, total)."""
RunJobs = Callable[[Callable[[Project, Any], Any], Sequence[Any], str], list[Any]]
"""(job, items, label)"""

_project: Project


def untracked(results: Iterable[T], label: str, total: int) -> Iterable[T]:
    return results


@contextlib.contextmanager
def project_workers(project: Project, count: int, track: Track) -> Iterator[RunJobs]:
    with contextlib.ExitStack() as stack:
        pool = functools.cache(lambda: stack.enter_context(worker_pool(count, _adopt, project)))

        def run(job: Callable[[Project, Any], T], items: Sequence[Any], label: str) -> list[T]:
            if count > 1 and len(items) > 1:
                results = pool().map(functools.partial(_work, job), items)
            else:
                results = map(functools.partial(job, project), items)
            return list(track(results, label, len(items))) if items else []

        yield run


def _adopt(project: Project) -> None:
    global _project
    _project = project


def _work(job: Callable[[Project, Any], T], item: Any) -> T:
    return job(_project, item)
