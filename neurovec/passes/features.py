"""Compute Autophase's 56 features, which count blocks, edges, constants and instructions."""

from collections import Counter
from collections.abc import Iterable

from neurovec.passes.llvm import Library

NAMES = tuple(
    """BBNumArgsHi BBNumArgsLo onePred onePredOneSuc onePredTwoSuc oneSuccessor twoPred twoPredOneSuc twoEach
    twoSuccessor morePreds BB03Phi BBHiPhi BBNoPhi BeginPhi BranchCount returnInt CriticalCount NumEdges
    const32Bit const64Bit numConstZeroes numConstOnes UncondBranches binaryConstArg NumAShrInst NumAddInst
    NumAllocaInst NumAndInst BlockMid BlockLow NumBitCastInst NumBrInst NumCallInst NumGetElementPtrInst
    NumICmpInst NumLShrInst NumLoadInst NumMulInst NumOrInst NumPHIInst NumRetInst NumSExtInst NumSelectInst
    NumShlInst NumStoreInst NumSubInst NumTruncInst NumXorInst NumZExtInst TotalBlocks TotalInsts TotalMemInst
    TotalFuncs ArgsPhi testUnary""".split()  # noqa: SIM905
)

# The numbers are those of LLVM's C interface.
_OPCODES = {
    1: "Ret", 2: "Br", 5: "Invoke", 8: "Add", 10: "Sub", 12: "Mul", 20: "Shl", 21: "LShr", 22: "AShr",
    23: "And", 24: "Or", 25: "Xor", 26: "Alloca", 27: "Load", 28: "Store", 29: "GetElementPtr", 30: "Trunc",
    31: "ZExt", 32: "SExt", 41: "BitCast", 42: "ICmp", 44: "PHI", 45: "Call", 46: "Select",
    70: "Br", 71: "Br",  # LLVM 23 tells conditional branches from the others.
}  # fmt: skip
_BINARY = range(8, 26)
_UNARY = {26, 27, *range(30, 42), 49, 53, 60, 66, 68}
_MEMORY = ("Alloca", "Load", "Store", "GetElementPtr", "Call", "Invoke")
_INTEGER_TYPE = 8
_SHAPES = {(1, 1): "onePredOneSuc", (1, 2): "onePredTwoSuc", (2, 1): "twoPredOneSuc", (2, 2): "twoEach"}


def features(llvm: Library, functions: Iterable[int]) -> tuple[int, ...]:
    counts = Counter[str]()
    for function in functions:
        counts["TotalFuncs"] += 1
        ends = {block: llvm.GetBasicBlockTerminator(block) for block in llvm.children("BasicBlock", function)}
        successors = {
            block: [llvm.GetSuccessor(end, number) for number in range(llvm.GetNumSuccessors(end))]
            for block, end in ends.items()
        }
        predecessors = Counter(target for targets in successors.values() for target in targets)
        for block, targets in successors.items():
            _count_edges(counts, predecessors[block], [predecessors[target] for target in targets])
            _count_block(llvm, counts, block, len(targets))
    counts["BranchCount"], counts["BeginPhi"] = counts["NumBrInst"], counts["NumPHIInst"]
    counts["TotalMemInst"] = sum(counts[f"Num{name}Inst"] for name in _MEMORY)
    return tuple(counts[name] for name in NAMES)


def _count_edges(counts: Counter[str], entries: int, entries_of_successors: list[int]) -> None:
    exits = len(entries_of_successors)
    counts["TotalBlocks"] += 1
    counts["NumEdges"] += exits
    counts["CriticalCount"] += sum(count > 1 for count in entries_of_successors) * (exits > 1)
    counts[("", "onePred", "twoPred", "morePreds")[min(entries, 3)]] += 1
    counts[("", "oneSuccessor", "twoSuccessor", "")[min(exits, 3)]] += 1
    counts[_SHAPES.get((entries, exits), "")] += 1


def _count_block(llvm: Library, counts: Counter[str], block: int, exits: int) -> None:
    length = phis = incoming = 0
    for instruction in llvm.children("Instruction", block):
        opcode, length = llvm.GetInstructionOpcode(instruction), length + 1
        name = _OPCODES.get(opcode)
        counts[f"Num{name}Inst"] += 1
        counts["testUnary"] += opcode in _UNARY
        if name == "PHI":
            phis, incoming = phis + 1, incoming + llvm.CountIncoming(instruction)
        elif name == "Call":
            counts["returnInt"] += llvm.GetTypeKind(llvm.TypeOf(instruction)) == _INTEGER_TYPE
        elif name == "Br":
            counts["UncondBranches"] += exits == 1
        operands = [
            llvm.GetOperand(instruction, number) for number in range(llvm.GetNumOperands(instruction))
        ]
        counts["binaryConstArg"] += opcode in _BINARY and any(map(llvm.IsAConstant, operands))
        for constant in filter(llvm.IsAConstantInt, operands):
            if (bits := llvm.GetIntTypeWidth(llvm.TypeOf(constant))) <= 64:
                counts[f"const{bits}Bit"] += 1
                counts["numConstZeroes"] += (value := llvm.ConstIntGetZExtValue(constant)) == 0
                counts["numConstOnes"] += value == 1
    counts["TotalInsts"] += length
    counts["BlockLow" if length < 15 else "BlockMid" if length <= 500 else ""] += 1
    counts["BBNoPhi" if not phis else "BB03Phi" if phis <= 3 else "BBHiPhi"] += 1
    counts["BBNumArgsHi" if incoming > 5 else "BBNumArgsLo" if incoming else ""] += 1
    counts["ArgsPhi"] += incoming
