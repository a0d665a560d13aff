"""The shared writer, runner, workers, records and cards."""

import codecs
import json
import math
import os
import signal
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import psutil
import pytest

from neurovec import cards, processes, records
from neurovec.atomic import Replacing
from neurovec.errors import MissingHeaderError, NeurovecError
from neurovec.toolchain.clang import Clang, find_clang
from neurovec.toolchain.database import Builds, Unit
from neurovec.toolchain.probe import check_syntax
from neurovec.toolchain.target import _cached, find_target
from neurovec.workers import Worker, WorkerDiedError, workers
from tests.support import CLANG, write


@dataclass
class Row:
    name: str
    times: list[float]


def test_a_write_that_fails_leaves_the_old_file_and_nothing_else():
    path = write("out/a.txt", "old")
    with pytest.raises(KeyboardInterrupt), Replacing(path) as scratch:
        Path(scratch).write_text("new")
        raise KeyboardInterrupt
    assert list(path.parent.iterdir()) == [path] and path.read_text() == "old"


def test_a_record_keeps_any_file_name_and_any_number():
    records.save(Path("row.json"), Row(name := os.fsdecode(b"caf\xe9.c"), [np.float32(2), math.inf]))
    assert records.load(Path("row.json"), Row, "row") == Row(name, [2, math.inf])


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b'{"version": 1, "name": "a", "times": [1, "x"]}', r"row.json is not a row: 'times\[1\]'"),
        (b'{"version": 1, "name": "a"}', "missing required field `times`"),
        (b'{"version": 2}', "newer neurovec"),
        ('{"version": 1}'.encode("utf-16"), "save it as UTF-8"),
    ],
)
def test_a_bad_record_names_its_cause(data, message):
    Path("row.json").write_bytes(data)
    with pytest.raises(NeurovecError, match=message):
        records.load(Path("row.json"), Row, "row")


def test_a_byte_order_mark_changes_nothing_and_utf_16_is_named():
    Path("row.json").write_bytes(codecs.BOM_UTF8 + records.encode(Row("a", [1])))
    assert records.load(Path("row.json"), Row, "row") == Row("a", [1])
    database = Path("compile_commands.json")
    text = json.dumps([{"directory": ".", "file": "a.c", "command": "cc -O2 a.c"}])
    database.write_text(text, "utf-8-sig")
    assert [unit.flags for unit in Builds(database, ()).of(Path("a.c")).units(Path("a.c"))] == [("-O2",)]
    database.write_text(text, "utf-16")
    with pytest.raises(NeurovecError, match="UTF-16"):
        Builds(database, ())


@pytest.mark.parametrize("key", ["weights_sha256", "sha256"])
def test_a_card_guards_its_weights_under_either_name_of_the_checksum(key):
    cards.save(folder := Path("model"), {"w": np.ones(2, np.float32)}, Row("a", []))
    card = folder / cards.CARD
    card.write_text(card.read_text().replace("weights_sha256", key))
    with cards.opened(folder, Row, "a model") as (weights, row):
        assert (weights["w"].tolist(), row) == ([1, 1], Row("a", []))
    (folder / cards.WEIGHTS).write_bytes(b"other")
    with pytest.raises(NeurovecError, match="checksum"), cards.opened(folder, Row, "a model"):
        pass


@pytest.mark.parametrize("own_group", [False, True])
def test_a_program_gives_its_exact_output_or_runs_out_of_time(own_group):
    done = processes.run(["sh", "-c", "cat; echo no >&2; exit 3"], stdin=b"\xe9\r\n", own_group=own_group)
    assert (done.returncode, done.stdout, done.stderr, done.timed_out) == (3, "\udce9\r\n", "no\n", False)
    done = processes.run(["sleep", "60"], timeout=0.05, own_group=own_group)
    assert done.timed_out and done.returncode == -signal.SIGKILL


def test_nothing_outlives_a_command_in_its_own_group():
    child = int(processes.run(["sh", "-c", "sleep 60 & echo $!"], own_group=True).stdout)
    left = [process for process in psutil.process_iter() if process.pid == child]
    assert all(process.status() == psutil.STATUS_ZOMBIE for process in psutil.wait_procs(left, 0.5)[1])


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can limit another process")
def test_a_program_is_cut_off_by_its_cpu_time():
    done = processes.run(["sh", "-c", "while :; do :; done"], cpu_limit=1, timeout=60)
    assert done.timed_out and done.cpu_seconds < 2


def scaled(factor, number):
    return factor * number if number else os._exit(1)


def test_a_crash_costs_one_job():
    with workers(10, 2) as run:
        assert run(scaled, [1, 0, 2, 3], "", if_fatal=lambda _: None) == [10, None, 20, 30]
        with pytest.raises(WorkerDiedError):
            run(scaled, [0], "")


def test_a_worker_lasts_until_it_crashes_and_is_then_replaced():
    worker = Worker()
    try:
        assert (first := worker.call(os.getpid)) == worker.call(os.getpid) != os.getpid()
        with pytest.raises(WorkerDiedError):
            worker.call(scaled, 1, 0)
        assert worker.call(os.getpid) != first
    finally:
        worker.stop()


def test_a_target_is_asked_for_once(monkeypatch):
    clang = find_clang(CLANG)
    _cached.cache_clear()
    target = find_target(clang, "c", ["-O2"])
    _cached.cache_clear()
    monkeypatch.delattr(Clang, "run")
    assert find_target(clang, "c", ["-O2", "-DX"]) == target


def test_a_missing_header_has_its_own_error():
    unit = Unit(write("a.c", '#include "absent.h"\n').resolve(), Path.cwd(), "c", ())
    with pytest.raises(MissingHeaderError):
        check_syntax(find_clang(CLANG), unit)
