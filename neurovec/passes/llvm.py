"""Bind the parts of libLLVM's C interface that a search needs. Passes can abort: load it only in a worker."""

import contextlib
import ctypes
import functools
from collections.abc import Callable, Iterator
from ctypes import byref, c_char_p, c_int, c_size_t, c_void_p
from typing import Any

from neurovec.errors import NeurovecError
from neurovec.toolchain.clang import Clang

OLDEST = 19
_TARGETS = ("X86", "AArch64", "ARM", "RISCV", "AVR", "Mips", "PowerPC", "LoongArch", "SystemZ", "MSP430")
_PARTS = ("TargetInfo", "Target", "TargetMC", "AsmPrinter", "AsmParser")
_DEFAULT_LEVEL, _STATIC, _PIC, _OBJECT_FILE = 2, 1, 2, 1
# Each function that is used: its result and its parameters. p is a pointer, i an int and z a size.
_SIGNATURES = """ABISizeOfType z:pp AddAttributeAtIndex :pip AliasGetAliasee p:p CloneModule p:p
    ConstIntGetZExtValue z:p ContextCreate p: ContextDispose :p ContextSetDiscardValueNames :pi
    CountIncoming i:p CreateBinary p:ppp CreateEnumAttribute p:piz
    CreateMemoryBufferWithMemoryRangeCopy p:pzp CreatePassBuilderOptions p: CreateTargetMachine p:ppppiii
    DisposeBinary :p DisposeMemoryBuffer :p DisposeMessage :p DisposeModule :p DisposeSectionIterator :p
    DisposeSymbolIterator :p DisposeTargetMachine :p GetBasicBlockTerminator p:p GetBufferSize z:p
    GetBufferStart p:p GetEnumAttributeAtIndex p:pii GetEnumAttributeKindForName i:pz GetErrorMessage p:p
    GetFirstBasicBlock p:p GetFirstFunction p:p GetFirstGlobal p:p GetFirstGlobalAlias p:p
    GetFirstInstruction p:p GetFirstUse p:p GetInstructionOpcode i:p GetIntTypeWidth i:p GetLinkage i:p
    GetModuleDataLayout p:p GetModuleFlag p:ppz GetNextBasicBlock p:p GetNextFunction p:p GetNextGlobal p:p
    GetNextGlobalAlias p:p GetNextInstruction p:p GetNumOperands i:p GetNumSuccessors i:p GetOperand p:pi
    GetSectionName p:p GetSectionSize z:p GetSuccessor p:pi GetSymbolName p:p GetSymbolSize z:p
    GetTarget p:p GetTargetFromTriple i:ppp GetTypeKind i:p GetValueName2 p:pp GlobalGetValueType p:p
    IsAConstant p:p IsAConstantInt p:p IsDeclaration i:p MoveToContainingSection :pp MoveToNextSection :p
    MoveToNextSymbol :p ObjectFileCopySectionIterator p:p ObjectFileCopySymbolIterator p:p
    ObjectFileIsSectionIteratorAtEnd i:pp ObjectFileIsSymbolIteratorAtEnd i:pp ParseIRInContext i:pppp
    PrintModuleToString p:p RemoveEnumAttributeAtIndex :pii RunPasses p:pppp SetComdat :pp SetLinkage :pi
    SetModuleInlineAsm2 :ppz StripModuleDebugInfo i:p TargetMachineEmitToMemoryBuffer i:ppipp TypeOf p:p
    WriteBitcodeToMemoryBuffer p:p""".split()  # noqa: SIM905
_FROM_23 = {"<Oz>": "<O2>", "no-pre;": "no-scalar-pre;", "mergereturn": "no-op-function"}
"""How it spells a pipeline. It takes the wish for small code from each function's attributes."""
_TYPES = {"p": c_void_p, "i": c_int, "z": c_size_t, "": None}


class Library:
    """`library.GetFoo(a)` calls LLVMGetFoo."""

    def __init__(self, clang: Clang) -> None:
        folder, major = clang.resource_dir.parent.parent, clang.major
        self._spellings = _FROM_23 if major >= 23 else {}
        sonames = f"libLLVM.so.{major}.1", f"libLLVM-{major}.so"
        for name in (*map(str, sorted(folder.glob("libLLVM*.so*"))), *sonames):
            with contextlib.suppress(OSError):
                self._library = ctypes.CDLL(name)
                break
        else:
            raise NeurovecError(f"libLLVM {major} was not found; {clang.path} may have it linked in")
        for target in _TARGETS:
            for part in _PARTS:
                getattr(self._library, f"LLVMInitialize{target}{part}", int)()

    def __getattr__(self, name: str) -> Callable[..., Any]:
        result, parameters = _SIGNATURES[_SIGNATURES.index(name) + 1].split(":")
        function = getattr(self._library, f"LLVM{name}")
        function.restype, function.argtypes = _TYPES[result], [_TYPES[letter] for letter in parameters]
        setattr(self, name, function)
        return function  # type: ignore[no-any-return]

    def children(self, kind: str, owner: int) -> Iterator[int]:
        """Iterate over a module's functions, globals or aliases, or over blocks or instructions."""
        item, following = getattr(self, f"GetFirst{kind}")(owner), getattr(self, f"GetNext{kind}")
        while item:
            yield item
            item = following(item)

    def name(self, value: int) -> str:
        start = self.GetValueName2(value, byref(size := c_size_t()))
        return ctypes.string_at(start, size.value).decode(errors="surrogateescape")

    def text(self, module: int) -> bytes:
        return self._message(self.PrintModuleToString(module))

    def parse(self, bitcode: bytes, context: int) -> int:
        module, buffer = c_void_p(), self.CreateMemoryBufferWithMemoryRangeCopy(bitcode, len(bitcode), b"")
        problem = c_void_p()
        if self.ParseIRInContext(context, buffer, byref(module), byref(problem)) or not module.value:
            raise self._error(problem)
        return module.value

    def bitcode(self, module: int) -> bytes:
        buffer = self.WriteBitcodeToMemoryBuffer(module)
        data = ctypes.string_at(self.GetBufferStart(buffer), self.GetBufferSize(buffer))
        self.DisposeMemoryBuffer(buffer)
        return data

    def machine_for(self, module: int) -> int:
        """Create a target machine for the module's triple. Functions carry their own CPU and features."""
        triple, target, problem = ctypes.string_at(self.GetTarget(module)), c_void_p(), c_void_p()
        if self.GetTargetFromTriple(triple, byref(target), byref(problem)):
            raise self._error(problem)
        model = _PIC if self.GetModuleFlag(module, b"PIC Level", len("PIC Level")) else _STATIC
        return int(self.CreateTargetMachine(target, triple, b"", b"", _DEFAULT_LEVEL, model, 0))

    def run(self, module: int, pipeline: str, machine: int) -> None:
        for old, new in self._spellings.items():
            pipeline = pipeline.replace(old, new)
        if error := self.RunPasses(module, pipeline.encode(), machine, self._options):
            raise NeurovecError(ctypes.string_at(self.GetErrorMessage(error)).decode(errors="replace"))

    def symbol_sizes(self, module: int, machine: int) -> dict[str, int]:
        """Generate code, which changes the module, and return the size of each symbol."""
        buffer, problem = c_void_p(), c_void_p()
        if self.TargetMachineEmitToMemoryBuffer(machine, module, _OBJECT_FILE, byref(problem), byref(buffer)):
            raise self._error(problem)
        with self._binary(buffer.value) as binary:
            return {name: self.GetSymbolSize(item) for name, item in self._items(binary, "Symbol")}

    def section_sizes(self, data: bytes) -> list[tuple[str, int]]:
        with self._binary(self.CreateMemoryBufferWithMemoryRangeCopy(data, len(data), b"")) as binary:
            return [(name, self.GetSectionSize(item)) for name, item in self._items(binary, "Section")]

    def symbols_in_no_section(self, data: bytes) -> frozenset[str]:
        with self._binary(self.CreateMemoryBufferWithMemoryRangeCopy(data, len(data), b"")) as binary:
            section, found = self.ObjectFileCopySectionIterator(binary), set()
            for name, symbol in self._items(binary, "Symbol"):
                self.MoveToContainingSection(section, symbol)
                if self.ObjectFileIsSectionIteratorAtEnd(binary, section):
                    found.add(name)
            self.DisposeSectionIterator(section)
            return frozenset(found)

    @contextlib.contextmanager
    def _binary(self, buffer: int | None) -> Iterator[int]:
        if not (binary := self.CreateBinary(buffer, None, byref(problem := c_void_p()))):
            raise self._error(problem)
        yield binary
        self.DisposeBinary(binary)
        self.DisposeMemoryBuffer(buffer)

    def _items(self, binary: int, kind: str) -> Iterator[tuple[str, int]]:
        item = getattr(self, f"ObjectFileCopy{kind}Iterator")(binary)
        while not getattr(self, f"ObjectFileIs{kind}IteratorAtEnd")(binary, item):
            name = ctypes.cast(getattr(self, f"Get{kind}Name")(item), c_char_p).value or b""
            yield name.decode(errors="surrogateescape"), item
            getattr(self, f"MoveToNext{kind}")(item)
        getattr(self, f"Dispose{kind}Iterator")(item)

    @functools.cached_property
    def _options(self) -> int:
        return int(self.CreatePassBuilderOptions())

    def _error(self, message: c_void_p) -> NeurovecError:
        return NeurovecError(self._message(message.value).decode(errors="replace").strip())

    def _message(self, pointer: int | None) -> bytes:
        text = ctypes.string_at(pointer) if pointer else b""
        self.DisposeMessage(pointer)
        return text
