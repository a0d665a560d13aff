"""Turn a compile's outcomes into the replacements that the wrapper caches."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from neurovec.edit.lines import unseen_before
from neurovec.edit.stored import pragma
from neurovec.pipeline.instance import UnitAnalysis
from neurovec.pipeline.outcome import Outcome
from neurovec.wrapper.decisions import Edit


def edits_for(
    outcomes: Sequence[Outcome],
    names: Mapping[Path, str],
    contents: Mapping[str, bytes],
    analyses: Sequence[UnitAnalysis],
) -> Iterator[Edit]:
    for outcome in (outcome for outcome in outcomes if len(outcome.choices) == 1):
        site, choice, name = outcome.site, outcome.choices[0], names[outcome.site.path]
        if not (choice.checked and choice.checked.guard and choice.checked.draft.region):
            pragma_line = pragma(choice.pragma.clauses).encode()
            changes = [(name, *unseen_before(contents[name], site.hint_offset, [pragma_line]))]
        else:
            from neurovec.codegen.inline import at_the_top, before_the_nest, function_name

            rewritten = function_name(site), choice.checked.draft.region, choice.checked.guard
            changes = [(name, *before_the_nest(*rewritten, contents[name], site.hint_offset))]
            for source in (x.reads[0] for x in analyses if site.path in x.names):
                changes[:0] = [(source, *x) for x in at_the_top(*rewritten, name, source, contents[source])]
        yield name, site.line, choice.schedule.label, changes
