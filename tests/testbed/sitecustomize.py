"""Part of the Ray images: lets a test choose the dashboard's modules.

Ray 2.54 starts one Python process for each module, which is most of the cost of starting a head,
and `ray start` does not pass on the dashboard's own flag for choosing them.
"""

import os
import sys

modules = os.environ.get("TESTBED_DASHBOARD_MODULES")
if modules and sys.argv[0].endswith("/ray/dashboard/dashboard.py"):
    sys.argv.insert(1, f"--modules-to-load={modules}")
