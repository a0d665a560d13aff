"""Say what a search chose, what each choice was up against, and what it had to leave."""

from collections.abc import Container, Iterator, Sequence

from neurovec.plan import Entry
from neurovec.tune.hotspots import Hotspot
from neurovec.tune.search import Choice, Search, bypasses, excludes, is_default

_DEFAULT = "the wrapper's default"


def choice_lines(search: Search, choices: Sequence[Choice]) -> Iterator[str]:
    """List the plan's entries, each above its best rivals, and then the defaults that proved slower."""
    shown = set(choices)
    for choice in sorted(choices, key=lambda choice: (-search.shares.get(choice[0], 0), -choice[0].heat)):
        yield _line(search, choice)
        for rival in _rivals(search, choice, {hotspot for hotspot, _ in choices}):
            shown.add(rival)
            yield f"  in place of {_line(search, rival)}"
    for hotspot in search.shares:
        entry = hotspot.default
        if entry and (hotspot, entry) not in shown and (search.speedup(entry) or 1) < 1:
            yield f"left out {_line(search, (hotspot, entry))}"


def rejection_lines(search: Search) -> Iterator[str]:
    for entry, speedup, reason in search.rejected_though_faster():
        advice = reason.splitlines()[-1].strip()
        yield f"{entry} made the program {speedup:.2f}x as fast in one run, but changes the output: {advice}"


def _rivals(search: Search, choice: Choice, chosen: Container[Hotspot]) -> Iterator[Choice]:
    """Give the loop's own default, and the default and the best choice of each hotspot that it shuts out."""

    def speedup(entry: Entry) -> float:
        return search.speedup(entry) or 0

    for hotspot in search.shares:
        best = None if hotspot == choice[0] else max(hotspot.choices, key=speedup)
        for entry in dict.fromkeys(filter(None, (hotspot.default, best))):
            rival = hotspot, entry
            competes = hotspot == choice[0] or excludes(choice, rival) or excludes(rival, choice)
            competes |= bypasses(rival, choice) and hotspot not in chosen
            if competes and entry != choice[1] and speedup(entry):
                yield rival


def _line(search: Search, choice: Choice) -> str:
    speedup = search.speedup(choice[1])
    notes = [f"{speedup:.2f}x" if speedup else "not timed", *[_DEFAULT] * is_default(choice)]
    return f"{choice[1]} ({', '.join(notes)})"
