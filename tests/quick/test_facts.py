"""Facts are proved or absent, also where the predicated analysis and the estimates assume more."""

import pickle

from neurovec.analysis.facts import Facts
from neurovec.analysis.predicated import PredicatedEvolution
from neurovec.analysis.risks import assess
from neurovec.refusal import Reason
from tests.quick.support import read

PARAMETERS = "int *y, float *x, int *__restrict alone, int *n, char *bytes, unsigned k, unsigned char c"


def nests_of(loops):
    functions = (f"void f{number}({PARAMETERS}) {{ {loop} }}\n" for number, loop in enumerate(loops))
    nests, target = read("struct Box { float *p; };\n" + "".join(functions))
    return dict(zip(loops, nests, strict=True)), target


def test_a_loaded_bound_is_invariant_only_if_no_store_can_reach_it():
    expected = {
        "for (int i = 0; i < *n; i++) y[i] = 0;": False,
        "for (int i = 0; i < *n; i++) x[i] = 0;": False,  # As under -fno-strict-aliasing.
        "for (int i = 0; i < *n; i++) n[n[0]] = 0;": False,
        "for (int i = 0; i < *n; i++) alone[i] = 0;": True,
        "for (int i = 0; i < *n; i++) n[1] = i;": True,
        "for (int i = 0; i < k + 1; i++) y[i] = 0;": True,
    }
    for loop, nest in nests_of(expected)[0].items():
        facts = Facts(nest.trace)
        assert facts.is_invariant(nest.trace.condition.args[1]) == expected[loop], loop
        assert bool(PredicatedEvolution(facts).exit_test()) == ("n[n[0]]" not in loop), loop


def test_accesses_are_apart_only_if_no_wrapping_can_bring_them_together():
    expected = {
        "y[i] = y[i]": True,
        "y[3 * i] = y[3 * i + 1]": False,
        "y[i + k] = y[i + k - 1]": False,
        "y[i] = y[i + k]": True,
        "y[i] = bytes[i]": True,
        "y[i] = ((char *)y)[4L * i + 3]": True,
        "y[i] = ((char *)y)[4L * i + 4]": False,
        "bytes[2 * (i + 0x80000000u)] = bytes[2 * i]": True,
        "bytes[(unsigned)(i + (1L << 32))] = bytes[i]": True,
        "bytes[(unsigned char)(c + 256)] = bytes[c]": True,
    }
    nests, _ = nests_of([f"for (unsigned i = 0; i < k; i++) {body};" for body in expected])
    found = [Facts(nest.trace).may_overlap(*nest.trace.accesses) for nest in nests.values()]
    assert dict(zip(expected, found, strict=True)) == expected


def test_a_store_through_a_saved_address_undoes_a_clamp():
    body = (
        "float t[1]; t[0] = x[i]; Box b; b.p = %s; if (t[0] > 0 && t[0] < 9) { *b.p = 1e20f; y[i] = t[0]; }"
    )
    nests, target = nests_of([f"for (int i = 0; i < k; i++) {{ {body % saved} }}" for saved in "tx"])
    aliased, apart = (assess(nest, target).obstacle for nest in nests.values())
    assert (aliased, apart) == (Reason.MAY_NOT_FIT(), None)


def test_a_long_chain_of_operations_can_be_pickled():
    nests, _ = nests_of(["for (int i = 0; i < 9; i++) { " + "k = k * 3 ^ i; " * 1500 + "}"])
    (nest,) = nests.values()
    assert len(Facts(pickle.loads(pickle.dumps(nest)).trace).values) == len(Facts(nest.trace).values) > 3000


def test_a_refusal_has_the_line_of_its_cause():
    (nest,), _ = read(
        "int g();\nvoid f(int *y) {\n  for (int i = 0; i < 9; i++) {\n    y[i] = g();\n  }\n}\n"
    )
    assert nest.refusal == Reason.CALL_UNSEEN(4, name="g")
