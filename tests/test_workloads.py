"""The parts of `python -m benchmarks.tuning` that its figures rest on."""

import pytest

from benchmarks import tuning
from benchmarks.workloads import REAL


def test_an_output_that_differs_in_any_round_is_marked(tmp_path):
    answers = {"plain": "1\n1\n1\n", "same": "1\n1\n1\n", "other": "2\n2\n2\n", "once": "1\n2\n1\n"}
    for label, lines in answers.items():
        (tmp_path / label).mkdir()
        (tmp_path / label / "answers").write_text(lines)
    folders = {label: tmp_path / label for label in answers}
    ratios, changed = tuning.time_builds("head -1 answers && sed -i 1d answers", folders, 3)
    assert changed == {"other", "once"}
    assert ratios["plain"] == [1, 1, 1]


@pytest.mark.parametrize("program", REAL, ids=lambda x: x.name)
def test_a_program_is_timed_on_another_input_than_it_was_tuned_on(program, tmp_path):
    (tmp_path / "debian/tests").mkdir(parents=True)
    (tmp_path / "debian/tests/test.fasta").write_text("".join(f">{x}\nACD\n" for x in range(50)))

    def written(seed):
        program.write_input(tmp_path, seed)
        return {path.name: hash(path.read_bytes()) for path in tmp_path.glob("*.*")}

    first, second = written(1), written(2)
    assert all(first[name] != second[name] for name in first)
    assert first == written(1) != {}
