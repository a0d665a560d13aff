"""Unpack Debian's source packages, for `neurovec ir train translate` and `ir evaluate translate`.

Usage: ir_corpus FOLDER [learn | validation | test]
It fills a folder of that name for each, with a folder for each package. Run it again to resume.
"""

import sys
from pathlib import Path

from benchmarks import debian
from benchmarks.real_loops import TEST_PACKAGES, guess_flags

# Each is plain C with many short functions, and needs few other libraries' headers.
_LEARNING_PACKAGES = """alsa-lib apr bash c-ares cairo cmark curl dash dbus e2fsprogs elfutils expat
    fontconfig freetype git glib2.0 glpk gsl hwloc isl jansson jq krb5 lcms2 leptonlib libevent
    libgcrypt20 libgit2 libpng1.6 libsndfile libsodium libssh libwebp libxml2 libyaml lz4 mbedtls metis
    nghttp2 nlopt openssh openssl opus readline rsync tmux util-linux xz-utils"""
_PACKAGES = {
    "learn": _LEARNING_PACKAGES.split(),
    "validation": ["flac", "libgd2", "jbig2dec", "json-c"],
    "test": [*TEST_PACKAGES, "libunistring", "libusb-1.0", "libzip", "lighttpd", "nano"],
}


def main(root: Path, splits: list[str]) -> None:
    for split in splits or _PACKAGES:
        (root / split).mkdir(parents=True, exist_ok=True)
        for package in _PACKAGES[split]:
            if ((folder := (root / split / package).absolute()) / "compile_flags.txt").exists():
                continue
            try:
                print(debian.unpack(package, folder), flush=True)
            except SystemExit as failure:
                print(f"{package} is left out: {failure}", file=sys.stderr)
            else:
                guess_flags(folder)


if __name__ == "__main__":
    if len(sys.argv) < 2 or not _PACKAGES.keys() >= set(sys.argv[2:]):
        sys.exit(__doc__)
    main(Path(sys.argv[1]), sys.argv[2:])
