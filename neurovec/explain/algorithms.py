"""The standard algorithms that hold a loop, and how to tell a call of one in the source."""

import re

SEARCHES = frozenset(["find", "find_if", "find_if_not", "any_of", "all_of", "none_of"])
EXTREMES = frozenset(["min_element", "max_element"])
REORDERING = {"accumulate": "std::reduce", "inner_product": "std::transform_reduce"}
"""What may add in any order, in place of those that may not."""
_OTHERS = """
    adjacent_difference adjacent_find binary_search copy copy_backward copy_if copy_n count count_if equal
    equal_range exclusive_scan fill fill_n find_end find_first_of fold_left for_each for_each_n generate
    generate_n includes inclusive_scan iota is_partitioned is_sorted is_sorted_until lexicographical_compare
    lower_bound make_heap merge minmax_element mismatch nth_element partial_sort partial_sum partition reduce
    remove remove_copy remove_copy_if remove_if replace replace_copy replace_copy_if replace_if reverse
    reverse_copy rotate search search_n set_difference set_intersection set_union shuffle sort sort_heap
    stable_partition stable_sort swap_ranges transform transform_reduce unique unique_copy upper_bound
"""
_NAMES = "|".join(sorted([*SEARCHES, *EXTREMES, *REORDERING, *_OTHERS.split()]))
_CALL = re.compile(rf"(?<![\w.>:])(?:\w*::)*({_NAMES})\s*[(<]".encode())


def mentions_algorithm(text: bytes) -> bool:
    return bool(_CALL.search(text))


def algorithm_at(line: bytes, column: int) -> str | None:
    """The one whose call starts there. A container's method of the same name is none."""
    return call[1].decode() if column and (call := _CALL.match(line, column - 1)) else None
