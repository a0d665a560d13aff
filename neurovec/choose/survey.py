"""What one unit's compile shows of each of its loops."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from neurovec.choose.describe import describe
from neurovec.embeddings.description import Description
from neurovec.errors import SourceError
from neurovec.safety.gate import Gate
from neurovec.safety.risks import Risks
from neurovec.source.find import Loop, Site
from neurovec.toolchain.database import Unit
from neurovec.toolchain.probe import Place
from neurovec.toolchain.remarks import Copy
from neurovec.toolchain.target import Target


@dataclass(frozen=True)
class View:
    """A loop as one unit sees it. A header's loop has a view for each unit that includes it."""

    site: Site
    target: Target
    risks: Risks
    copies: list[Copy]
    may_reorder: bool
    description: Description | None


@dataclass(frozen=True)
class Survey:
    unit: Unit
    target: Target | None = None
    names: dict[Path, str] = field(default_factory=dict)
    views: list[View] = field(default_factory=list)
    error: SourceError | None = None


def view(loop: Loop, risks: Risks, copies: Mapping[Place, list[Copy]], unit: Unit, target: Target) -> View:
    site = loop.site
    gate = Gate([risks], copies.get((site.path, site.line, site.column), []), target, loop.may_reorder)
    description = None if gate.obstacle() else describe(loop, unit.language, target, gate.llvm_choice)
    return View(site, target, risks, list(gate.copies), loop.may_reorder, description)
