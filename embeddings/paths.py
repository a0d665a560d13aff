"""code2vec's path contexts: two leaves of a syntax tree and the path between them."""

import itertools
from random import Random
from typing import NamedTuple

from tree_sitter import Node

from neurovec.embeddings.description import Context

MAX_CONTEXTS = 48
_INNER_SHARE = 0.75
_LEAF_REACH = 5
_MAX_PATH = 7
_MAX_NAMES = 8
# Bounds the work on a huge nest, whose far ends say little about this loop.
_NEARBY_BYTES = 1500
_TRANSPARENT = (
    "parenthesized_expression",
    "expression_statement",
    "compound_statement",
    "subscript_argument_list",
)
_KEPT_TEXT = ("primitive_type", "sized_type_specifier")


class _Leaf(NamedTuple):
    token: str
    ancestors: tuple[tuple[int, str], ...]
    is_inner: bool


def path_contexts(nest: Node, innermost: Node) -> tuple[list[Context], int]:
    """A fixed sample of the nest's contexts, and how many of the first are the innermost loop's."""
    leaves = _leaves(nest, innermost)
    pairs = [
        (left, right) for at, left in enumerate(leaves) for right in leaves[at + 1 : at + 1 + _LEAF_REACH]
    ]
    Random(0).shuffle(pairs)
    inner = [pair for pair in pairs if pair[1].is_inner]
    outer = [pair for pair in pairs if not pair[1].is_inner]
    quota = int(MAX_CONTEXTS * _INNER_SHARE)
    own = _contexts(inner[: 4 * quota], quota)
    return own + _contexts(outer + inner[4 * quota :], MAX_CONTEXTS - len(own)), len(own)


def _contexts(pairs: list[tuple[_Leaf, _Leaf]], limit: int) -> list[Context]:
    joined = ((left.token, path, right.token) for left, right in pairs if (path := _path(left, right)))
    return list(itertools.islice(joined, limit))


def _leaves(nest: Node, innermost: Node) -> list[_Leaf]:
    found: list[tuple[Node, tuple[tuple[int, str], ...]]] = []
    pending: list[tuple[Node, tuple[tuple[int, str], ...]]] = [(nest, ())]
    low, high = innermost.start_byte - _NEARBY_BYTES, innermost.end_byte + _NEARBY_BYTES
    while pending:
        node, ancestors = pending.pop()
        if node.type == "comment" or node.end_byte < low or node.start_byte > high:
            continue
        if not node.named_children or node.type in _KEPT_TEXT:
            found.append((node, ancestors))
            continue
        if node.type not in _TRANSPARENT:
            operator = node.child_by_field_name("operator")
            ancestors = (*ancestors, (node.id, operator.type if operator else node.type.partition("_")[0]))
        pending += [(child, ancestors) for child in reversed(node.named_children)]

    def is_inner(node: Node) -> bool:
        return innermost.start_byte <= node.start_byte < innermost.end_byte

    # Numbered from the innermost loop's header on, so that its counter is always the first name.
    names: dict[bytes | None, int] = {}
    for node, _ in sorted(found, key=lambda leaf: not is_inner(leaf[0])):
        if node.type == "identifier":
            names.setdefault(node.text, min(len(names), _MAX_NAMES))
    return [_Leaf(_token(node, names), ancestors, is_inner(node)) for node, ancestors in found]


def _token(node: Node, names: dict[bytes | None, int]) -> str:
    text = (node.text or b"").decode("ascii", "replace")
    if node.type == "identifier":
        return f"name{names[node.text]}"
    if node.type == "number_literal":
        digits = text.rstrip("uUlL")
        if not digits.isdecimal():
            return "real" if "." in text else "mask"
        return digits if int(digits) <= 4 else f"2^{int(digits).bit_length()}"
    return " ".join(text.split()) if node.type in _KEPT_TEXT else node.type


def _path(left: _Leaf, right: _Leaf) -> str | None:
    shared = sum(mine == theirs for mine, theirs in zip(left.ancestors, right.ancestors, strict=False))
    up, down = left.ancestors[shared:], right.ancestors[shared:]
    if not shared or len(up) + len(down) >= _MAX_PATH:
        return None
    rising = [label for _, label in reversed(up)]
    return " ".join([*rising, f"[{left.ancestors[shared - 1][1]}]", *(label for _, label in down)])
