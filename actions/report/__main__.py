"""Lets `python3 <this folder>` run the reporter."""

import sys

from crcr_report.main import main

sys.exit(main(sys.argv[1:]))
