"""Programs to tune, each with a workload whose input comes from a seed."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from benchmarks import workload_inputs as inputs

NUMERIC = Path(__file__).parent / "numeric"
_KRIGING = Path(__file__).resolve().with_name("nest_programs") / "kriging.c"
_GSL_PARTS = (
    "linalg/cholesky.c blas/blas.c err/error.c err/stream.c block/init.c vector/init.c vector/subvector.c"
    " vector/oper.c matrix/init.c matrix/rowcol.c matrix/submatrix.c matrix/swap.c"
    " cblas/dcopy.c cblas/ddot.c cblas/dgemm.c cblas/dgemv.c cblas/dscal.c cblas/dsyrk.c cblas/dtrsm.c"
    " cblas/dtrsv.c cblas/xerbla.c"
)
_GSL_CONFIG = r"#define HAVE_INLINE 1\n#define GSL_RANGE_CHECK 0\n#define RETURN_IF_NULL(x) if (!x) return\n"
"""What these files need of configure, which takes longer than they do."""


@dataclass(frozen=True)
class Program:
    name: str
    build: str
    """The command uses $CC, $CXX and $FLAGS."""
    run: str
    """It reads what `write_input` wrote, or takes $SEED."""
    budget: int
    """Seconds for `tune`."""
    package: str | None = None
    write_input: Callable[[Path, int], None] | None = None
    configure: str = "true"


def _make(linker: str, sources: str, options: str = "", libraries: str = "-lm") -> str:
    """Build `program` by make's own rules, so that `tune` compiles only the files that it changes."""
    objects = rf"objects=$(ls {sources} | sed 's/\.[a-z]*$/.o/')"
    make = f'make -s -f /dev/null CFLAGS="$FLAGS {options}" CXXFLAGS="$FLAGS {options}" $objects'
    return f"{objects} && {make} && {linker} $FLAGS $objects {libraries} -o program"


def _cmake(target: str, options: str) -> str:
    flags = '-DCMAKE_C_FLAGS="$FLAGS" -DCMAKE_CXX_FLAGS="$FLAGS"'
    return f"(test -d out || cmake -B out -G Ninja {flags} {options}) && ninja -C out {target}"


REAL = [
    Program(
        "Clearcut",
        _make("$CC", "*.c", "-w"),
        "./program --in=input.dist --distance --neighbor --stdout",
        40,
        "clearcut",
        inputs.distances,
    ),
    Program(
        "Butteraugli",
        _make("$CXX", "butteraugli/*.cc", "-w -std=c++11 -I.", "-lpng -ljpeg"),
        "./program original.png distorted.png made.ppm && cksum made.ppm",
        70,
        "butteraugli",
        inputs.picture_pair,
    ),
    Program(
        "SoundTouch",
        _make("$CXX", "source/Sound*/*.cpp", "-w -DSOUNDTOUCH_DISABLE_X86_OPTIMIZATIONS -Iinclude"),
        "./program input.wav made.wav -bpm -tempo=12 -pitch=2 2>&1 && cksum made.wav",
        60,
        "soundtouch",
        inputs.music,
        "touch include/soundtouch_config.h",
    ),
    Program(
        "FastTree",
        _make("$CC", "fasttree.c", "-w -DUSE_DOUBLE"),  # As Debian builds it.
        "./program -quiet -nopr input.fasta",
        90,
        "fasttree",
        inputs.proteins,
    ),
    Program(
        "codeml",
        _make("$CC", "src/codeml.c src/tools.c", "-w"),
        "./program </dev/null >/dev/null && grep -v '^Time used' made.txt && cat lnf",
        100,
        "paml",
        inputs.genes,
        "sed -i 's/SetSeed(-1, 0)/SetSeed(1, 0)/' src/codeml.c",  # Or each run starts from other values.
    ),
]
PROGRAMS = [
    *REAL,
    Program(
        "kriging",  # Only the library is real: this driver is ours.
        _make("$CC", f"kriging.c {_GSL_PARTS}", "-w -I. -ffunction-sections", "-Wl,--gc-sections -lm"),
        "./program $SEED",
        60,
        "gsl",
        configure=f"cp {_KRIGING} . && printf '{_GSL_CONFIG}' > config.h"
        " && mkdir -p gsl && cp gsl_*.h [!g]*/gsl_*.h gsl",
    ),
    Program(
        "OpenJPEG",
        _cmake("opj_compress opj_decompress", "-DBUILD_STATIC_LIBS=OFF -DCMAKE_DISABLE_FIND_PACKAGE_TIFF=ON"),
        "out/bin/opj_compress -i input.ppm -o made.j2k -I -r 20 >/dev/null"
        " && out/bin/opj_decompress -i made.j2k -o made.ppm >/dev/null && cksum made.j2k made.ppm",
        300,
        "openjpeg2",
        inputs.picture,
    ),
    Program(
        "WavPack",
        _cmake("wavpackapp wvunpack", "-DWAVPACK_ENABLE_ASM=OFF -DWAVPACK_BUILD_PROGRAMS=ON"),
        "out/wavpack -q -y -x2 input.wav -o made.wv && out/wvunpack -q -y made.wv && cksum made.*",
        180,
        "wavpack",
        inputs.music,
    ),
    *(
        Program(x.stem, f"$CC $FLAGS {x.name} -o program", "./program $SEED", 60)
        for x in sorted(NUMERIC.glob("*.c"))
    ),
]
