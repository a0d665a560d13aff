"""Run neurovec without its legality checks, to show that the comparison finds what they prevent.

Usage: unchecked annotate ARGUMENT... | unchecked cc ARGUMENT...
"""

import os
import sys
from unittest import mock

from neurovec.analysis.risks import Risks
from neurovec.transform import subject
from neurovec.transform.hint import Hint

if __name__ == "__main__":
    os.environ["NEUROVEC_FP_REORDER"] = "1"
    if sys.argv[1] == "cc":
        from neurovec.wrapper.main import main

        sys.argv[:2] = ["neurovec-cc"]
    else:
        from neurovec.cli.app import main
    with (
        mock.patch.object(subject, "assess", return_value=Risks()),
        mock.patch.object(Hint, "distance_test", return_value=None),
    ):
        main()
