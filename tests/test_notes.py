import subprocess
import sys

SCRIPT = """
import logging
from reldl.notes import note

logging.basicConfig()
note("Left out 3 rows.")
"""


def test_a_note_is_plain_though_another_library_set_up_logging():
    assert (
        subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, check=True).stderr == b"Left out 3 rows.\n"
    )
