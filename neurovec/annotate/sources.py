"""Read the files that a run may change, and find every unit that compiles them."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from neurovec.annotate.report import Report
from neurovec.edit.copies import StoredCopy, blanked, find_copies
from neurovec.edit.stored import Edited
from neurovec.errors import SourceError, shown
from neurovec.patterns import Excludes
from neurovec.pipeline.instance import UnitAnalysis
from neurovec.toolchain.arguments import SOURCE_LANGUAGES
from neurovec.toolchain.collect import collect
from neurovec.toolchain.database import Builds, Unit
from neurovec.toolchain.units import Units


class Sources:
    """Its tables are by resolved path. What goes wrong is noted in the report."""

    def __init__(self, paths: Sequence[Path], builds: Builds, excludes: Excludes, report: Report) -> None:
        self.units, self._report = Units(builds), report
        found = collect(paths, excludes, report.errors)
        unlisted = [x for x in found if x.suffix in SOURCE_LANGUAGES and self.units.is_unlisted(x)]
        included = self.units.included(unlisted)
        self._only_included = [path for path in unlisted if path.resolve() in included]
        self.unlisted = set(unlisted).difference(self._only_included)
        report.skipped_files = {path: self.units.why_unlisted(path) for path in sorted(self.unlisted)}
        self.named: dict[Path, Path] = {}
        self.files: dict[Path, Edited] = {}
        self.copies: dict[Path, list[StoredCopy]] = {}
        """The copies of nests in each, with their offsets in the text without hints."""
        for path, file in report.read([path for path in found if path not in self.unlisted]).items():
            try:
                find_copies(file.text, path)  # An error has the line of the file as it is.
            except SourceError as error:
                report.errors.append(error)
                continue
            real = path.resolve()
            self.named[real], self.files[real], self.copies[real] = path, file, find_copies(file.plain, path)
        self.texts = {real: blanked(file.plain, self.copies[real]) for real, file in self.files.items()}
        """Without hints, and with spaces for copies."""
        self.changed = frozenset(
            real for real, file in self.files.items() if file.offsets or self.copies[real]
        )

    def own_units(self) -> Sequence[Unit]:
        sources = (path for path in self.named.values() if path.suffix in SOURCE_LANGUAGES)
        own = self.units.of_sources(sources)
        return [*own, *self.units.of_unity_files(own), *self.units.that_may_include(self._only_included)]

    def notes(self) -> list[str]:
        return self.units.notes([*self.named.values(), *sorted(self.unlisted)])

    def includers(self, analyses: Sequence[UnitAnalysis]) -> Iterator[tuple[str, Sequence[Unit]]]:
        """A change must be safe in every includer, which a source may have too.

        These compiles weren't asked for, so their errors aren't reported.
        """
        named, units, report = self.named, self.units, self._report
        # A part of a unity file may lean on the parts before it, and then doesn't compile alone.
        report.errors += {str(x.error): x.error for x in analyses if x.error and not x.unit.unity}.values()

        def unseen_headers() -> list[Path]:
            seen = {real for analysis in analyses for real in analysis.names}
            return [x for real, x in named.items() if real not in seen and x.suffix not in SOURCE_LANGUAGES]

        yield "Looking for includers", units.that_may_include(unseen_headers())
        instances = (instance for analysis in analyses for instance in analysis.instances)
        changeable = {instance.site.path for instance in instances if not instance.subject.risks[0].obstacle}
        yield "Looking for includers", units.that_may_include([named[real] for real in changeable])
        for failed in (analysis for analysis in analyses if analysis.error and not analysis.unit.unity):
            for real in units.reach(failed.unit, changeable):
                why = f"{shown(failed.unit.path)} may include it and doesn't compile, so it is left as it is"
                report.skipped_files[named[real]] = why
                report.notes.append(f"{shown(named[real])}: {why}")
                changeable.remove(real)
        for language in ("c", "c++"):
            yield "Reading headers", units.of_lone_headers(unseen_headers(), language)

    def failed(self) -> set[Path]:
        paths = (*(error.path for error in self._report.errors), *self._report.skipped_files)
        return {Path(os.path.realpath(path)) for path in paths}

    def finishable(self, analyses: Sequence[UnitAnalysis]) -> list[Path]:
        """The files that were read without an error. Those that no unit includes are noted as skipped."""
        failed, seen = self.failed(), {real for analysis in analyses for real in analysis.names}
        for real in self.named:
            if real not in seen and real not in failed:
                self._report.skipped_files[self.named[real]] = "no source that compiles includes it"
        return [real for real in self.named if real in seen and real not in failed]
