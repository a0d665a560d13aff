"""neurovec with its gate switched off, to show that the comparison finds what the gate prevents.

Usage: ungated annotate ARGUMENT... | ungated cc ARGUMENT...
"""

import os
import sys
from unittest import mock

from neurovec.analysis.risks import Risks
from neurovec.pipeline import decide
from neurovec.transform import gate

if __name__ == "__main__":
    os.environ["NEUROVEC_FP_REORDER"] = "1"
    if sys.argv[1] == "cc":
        from neurovec.wrapper.main import main

        sys.argv[:2] = ["neurovec-cc"]
    else:
        from neurovec.cli.app import main
    with (
        mock.patch.object(gate, "assess", return_value=Risks()),
        mock.patch.object(decide, "distance_test", return_value=None),
    ):
        main()
