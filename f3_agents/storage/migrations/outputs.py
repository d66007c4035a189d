"""Recognising the reports and comparisons of version 0.3 and earlier, which kept no list of what they wrote."""

import re
from pathlib import Path

# For each command: a file that only it writes, how that file begins, and the names of all its files.
_COMMANDS = (
    ("report.json", b'{\n "format": 1,\n "notices"', r"report\.\w+|curves\.csv|episodes\.csv|figures/.*"),
    ("comparison.csv", b"agent_a,agent_b,env,", r"comparison\.\w+|curves\.(svg|pdf)"),
)
_ONE_COMMAND = 120  # seconds, within which it wrote all its files. A file of another age is the user's


def predates_the_list(folder: Path, name: str) -> bool:
    for marker, start, names in _COMMANDS:
        if (
            re.fullmatch(names, name)
            and (folder / marker).is_file()
            and not (folder / ".f3-written").exists()
        ):
            age = abs((folder / name).stat().st_mtime - (folder / marker).stat().st_mtime)
            return age < _ONE_COMMAND and (folder / marker).read_bytes().startswith(start)
    return False
