"""Starts the kernel. Python caches no script's bytecode, so all else is in the package.

Any Python can parse this file, and so say that it is too old.
"""

import sys

if tuple(sys.version_info) < (3, 9):
    sys.exit("this is Python " + sys.version.split()[0] + ", and cells need 3.9 or later")

from omp_kernel.serve import serve

serve()
