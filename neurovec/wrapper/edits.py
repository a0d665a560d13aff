"""Turn a compile's outcomes into the replacements that the wrapper caches."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from neurovec.edit.lines import unseen_before
from neurovec.edit.skipped_lines import after_branches
from neurovec.edit.stored import pragma
from neurovec.frontend.nest import Site
from neurovec.pipeline.instance import UnitAnalysis
from neurovec.pipeline.outcome import Outcome
from neurovec.toolchain.clang import Clang
from neurovec.wrapper.decisions import Edit


def edits_for(
    outcomes: Sequence[Outcome],
    names: Mapping[Path, str],
    contents: Mapping[str, bytes],
    analyses: Sequence[UnitAnalysis],
    clang: Clang,
) -> Iterator[Edit]:
    chosen = [outcome for outcome in outcomes if len(outcome.choices) == 1]
    instantiations = _instantiations([x for x in chosen if x.is_for_some], analyses[0], clang)
    taken: set[str] = set()
    for outcome in chosen:
        if outcome.is_for_some and not instantiations[outcome.site]:
            continue
        site, choice, name = outcome.site, outcome.choices[0], names[outcome.site.path]
        if not (choice.checked and choice.checked.guard and choice.checked.draft.region):
            pragma_line = pragma(choice.pragma.clauses).encode()
            changes = [(name, *unseen_before(contents[name], site.hint_offset, [pragma_line]))]
        else:
            from neurovec.codegen.inline import at_the_top, before_the_nest, function_name

            rewritten = function_name(site, taken), choice.checked.draft.region, choice.checked.guard
            test = before_the_nest(*rewritten, contents[name], site.hint_offset, instantiations.get(site, ()))
            changes = [(name, *test)]
            for source in (x.reads[0] for x in analyses if site.path in x.names):
                changes[:0] = [(source, *x) for x in at_the_top(*rewritten, name, source, contents[source])]
        changes += [(name, *x) for x in after_branches(contents[name], site.hint_offset)]
        yield name, site.line, choice.schedule.label, changes


def _instantiations(
    outcomes: Sequence[Outcome], analysis: UnitAnalysis, clang: Clang
) -> dict[Site, list[str]]:
    """The names of those that each outcome is for, without any that another instantiation has too."""
    if not outcomes or not analysis.target:
        return {}
    from neurovec.frontend.instantiations import pretty_names

    texts = {x: analysis.blanked.get(x) or analysis.contents[name] for x, name in analysis.names.items()}
    names = pretty_names(clang, analysis.unit, analysis.target, texts, [outcome.site for outcome in outcomes])
    found = {}
    for outcome in outcomes:
        own, all_names = {x.site.instantiation for x in outcome.instances}, names[outcome.site.key]
        count = sum(x.site.is_whole and x.site.key == outcome.site.key for x in analysis.instances)
        others = {"", *(name for number, name in enumerate(all_names) if number not in own)}
        found[outcome.site] = sorted(set(all_names) - others) if len(all_names) == count else []
    return found
