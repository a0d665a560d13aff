"""Split a command line as clang does. The wrapper runs this on every compile, so it imports little."""

import os

TAKES_VALUE = frozenset(
    """-o -x -I -D -U -L -l -B -F -T -u -z -e -MF -MT -MQ -MJ -include -imacros -include-pch -isystem -iquote
    -idirafter -iprefix -iwithprefix -iwithprefixbefore -isysroot -iframework -ivfsoverlay -cxx-isystem
    --sysroot -target -arch -mllvm -Xclang -Xpreprocessor -Xassembler -Xlinker -Xanalyzer -framework --param
    --config --output --serialize-diagnostics -serialize-diagnostics -dependency-file -dependency-dot
    -resource-dir -dumpdir -dumpbase -aux-info -wrapper -specs -gen-cdb-fragment-path -rpath
    -fdebug-compilation-dir -meabi -mthread-model -mmlir -module-dependency-dir -isystem-after
    -Ttext -Tdata -Tbss -fexperimental-openacc-macro-override -fmodules-user-build-path -ftrapv-handler
    -stdlib++-isystem -filelist -force_load -fnew-alignment -multiply_defined
    -lazy_library -lazy_framework -working-directory -vfsoverlay --vfsoverlay -iwithsysroot -imultilib
    -iframeworkwithsysroot -iapinotes-modules -fmodule-implementation-of -object-file-name -A -G -V -b
    --assert --define-macro --undefine-macro --imacros --include --include-directory --include-directory-after
    --include-prefix --include-with-prefix --include-with-prefix-after --include-with-prefix-before --language
    --system-header-prefix --no-system-header-prefix --std --stdlib --rtlib --specs --prefix --dyld-prefix
    --for-linker --force-link --library-directory --mhwdiv --analyzer-output --CLASSPATH --classpath
    --bootclasspath --encoding --extdirs --output-class-directory --resource -Xclangas -Xcuda-fatbinary
    -Xcuda-ptxas -Xmicrosoft-visualc-tools-root -Xmicrosoft-visualc-tools-version -Xmicrosoft-windows-sdk-root
    -Xmicrosoft-windows-sdk-version -Xmicrosoft-windows-sys-root -Zlinker-input -ccc-gcc-name -ccc-install-dir
    -ccc-arcmt-migrate -ccc-objcmt-migrate -arcmt-migrate-report-output -hlsl-entry -validator-version
    -darwin-target-variant -darwin-target-variant-triple -dsym-dir -alias_list -allowable_client -arch_only
    -bundle_loader -client_name -compatibility_version -current_version -dylib_file -dylinker_install_name
    -exported_symbols_list -unexported_symbols_list -image_base -init -install_name -multiply_defined_unused
    -pagezero_size -read_only_relocs -reexport_framework -reexport_library -seg1addr -seg_addr_table
    -seg_addr_table_filename -segs_read_only_addr -segs_read_write_addr -sub_library -sub_umbrella -umbrella
    -undefined -weak_framework -weak_library -weak_reference_mismatches""".split()  # noqa: SIM905
)
_JOINED_AND_SEPARATE = ("-Xarch_", "-Xopenmp-target", "-Xoffload-linker", "-Xoffload-compiler")
_VALUE_COUNTS = (
    dict.fromkeys(TAKES_VALUE, 1)
    | dict.fromkeys(("-sectobjectsymbols", "-segaddr"), 2)
    | dict.fromkeys(("-sectalign", "-sectcreate", "-sectorder", "-segcreate", "-segprot"), 3)
)
SOURCE_LANGUAGES = {".c": "c"} | dict.fromkeys((".cc", ".cpp", ".cxx", ".c++", ".cp", ".C", ".CPP"), "c++")
HEADER_SUFFIXES = (".h", ".hh", ".hpp", ".hxx", ".h++", ".H", ".inl", ".ipp", ".tpp", ".tcc", ".inc")

_MAX_RESPONSE_DEPTH = 16


def options(arguments: list[str]) -> list[list[str]]:
    """Group each option with its separate values, if it takes any. After `--`, every word is an input."""
    grouped: list[list[str]] = []
    position = 0
    while position < len(arguments):
        if (word := arguments[position]) == "--":
            return [*grouped, [word], *(["./" * x.startswith("-") + x] for x in arguments[position + 1 :])]
        size = 1 + _VALUE_COUNTS.get(word, word.startswith(_JOINED_AND_SEPARATE))
        grouped.append(list(arguments[position : position + size]))
        position += size
    return grouped


def expand_responses(arguments: list[str], directory: str = "", depth: int = 0) -> list[str]:
    """Put the words of each `@file` in its place. Raises ValueError for one that can't be read."""
    expanded = []
    for argument in arguments:
        if not argument.startswith("@"):
            expanded.append(argument)
            continue
        path = os.path.join(directory, argument[1:])
        if depth > _MAX_RESPONSE_DEPTH:
            raise ValueError(f"the response file {path} includes itself")
        # Reading a pipe would leave nothing in it for the compiler.
        if not os.path.isfile(path) or not os.access(path, os.R_OK):
            raise ValueError(f"can't read the response file {path}")
        with open(path, "rb") as stream:
            data = stream.read().removeprefix(b"\xef\xbb\xbf")
        # These are clang's own rules. The wrapper must see the same flags as the compiler.
        text = data.decode("utf-16") if data.startswith((b"\xff\xfe", b"\xfe\xff")) else os.fsdecode(data)
        expanded += expand_responses(_words(text), directory, depth + 1)
    return expanded


def _words(text: str) -> list[str]:
    """Split into words. Unlike a shell, clang takes a backslash as an escape inside either kind of quotes."""
    words, word, quote = [], "", ""
    characters = iter(text)
    for character in characters:
        if character == "\\":
            word += next(characters, character)
        elif character == quote or (not quote and character in "'\""):
            quote = "" if quote else character
        elif quote or character not in " \t\r\n":
            word += character
        else:
            words.append(word)
            word = ""
    return list(filter(None, (*words, word)))
