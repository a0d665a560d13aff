"""Real projects, and how each is configured, built and tested."""

import os
import subprocess
from collections import Counter
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean

from neurovec.measure.limits import pin
from neurovec.workers import usable_cores

_CMAKE = "cmake -B build -G Ninja -DCMAKE_BUILD_TYPE=Release -DCMAKE_EXPORT_COMPILE_COMMANDS=ON"
CLANG = {"CC": "clang-19", "CXX": "clang++-19"}


@dataclass(frozen=True)
class Project:
    package: str
    kind: str
    configure: str
    build: str
    test: str
    sources: tuple[str, ...] = ()
    """The folders to annotate."""

    @property
    def clean(self) -> str:
        return "ninja -C build clean" if self.build.startswith("ninja") else "make clean"


PROJECTS = {
    project.package: project
    for project in (
        Project(
            "libvorbis",
            "C, CMake",
            f"{_CMAKE} -DBUILD_TESTING=ON",
            "ninja -C build -j1",
            "$CC -O2 -Iinclude test/test.c test/util.c test/write_read.c build/lib/libvorbisfile.a"
            " build/lib/libvorbisenc.a build/lib/libvorbis.a -logg -lm -o build/test && build/test",
            ("lib",),
        ),
        Project(
            "opus",
            "C, Autotools",
            "./configure --disable-shared --disable-doc --disable-maintainer-mode CFLAGS=-O2",
            "make",
            "make check",
            ("celt", "silk", "src"),
        ),
        Project(
            "libyuv",
            "C++, CMake",
            f"{_CMAKE} -DTEST=ON -DCMAKE_DISABLE_FIND_PACKAGE_JPEG=ON -DCMAKE_CXX_FLAGS='-Wall -Wextra'",
            "ninja -C build -j1 yuv",
            "ninja -C build -j1 libyuv_unittest && build/libyuv_unittest",
            ("source",),
        ),
        Project("libdeflate", "C, Make", "true", "make all test_programs", "make check"),
        Project(
            "spdlog",
            "C++, CMake and Ninja, PCH",
            f"{_CMAKE} -DSPDLOG_ENABLE_PCH=ON -DSPDLOG_FMT_EXTERNAL=ON -DSPDLOG_BUILD_TESTS=ON",
            "ninja -C build -j1 spdlog",
            "ninja -C build -j1 spdlog-utests && ctest --test-dir build",
        ),
        Project(
            "libspng",
            "C, Meson",
            "meson setup build --buildtype=release -Ddev_build=true",
            "ninja -C build -j1",
            "meson test -C build",
        ),
    )
}


@dataclass(frozen=True)
class Finished:
    output: str
    seconds: float
    """This is CPU time, which other work on the machine disturbs less than wall time."""

    @property
    def warnings(self) -> Counter[str]:
        """Count the warnings without their places, since hints shift lines."""
        return Counter(
            line.partition("warning: ")[2] for line in self.output.splitlines() if "warning: " in line
        )


def shell(command: str, folder: Path, environment: Mapping[str, str] = CLANG) -> Finished:
    with subprocess.Popen(
        command,
        shell=True,
        cwd=folder,
        env={**os.environ, **environment},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    ) as process:
        assert process.stdout is not None
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{output[-4000:]}\n`{command}` failed in {folder}")
    return Finished(output, usage.ru_utime + usage.ru_stime)


def against(baseline: Callable[[], Finished], subject: Callable[[], Finished]) -> tuple[Finished, Finished]:
    """Run the baseline over and over beside the subject, on one core, so that both see the same slow spells.

    It gives the baseline with its mean time, and the subject.
    """
    pin(usable_cores()[-1])
    with ThreadPoolExecutor() as pool:
        running = pool.submit(subject)
        runs = [baseline()]
        while wait([running], timeout=runs[0].seconds / 2).not_done:
            runs.append(baseline())
    return replace(runs[0], seconds=fmean(run.seconds for run in runs)), running.result()
