"""Rewrites a compile_commands.json for clang-tidy: tidy_commands.py FILE

clang-tidy parses a file once for each command that compiles it, so only the first is kept. The
flags of cmake/tuning.cmake are removed, because Clang does not know them.
"""

import json
import re
import sys
from pathlib import Path

path = Path(sys.argv[1])
entries = {}
for entry in json.loads(path.read_text()):
    entry["command"] = re.sub(r" -(mmem|ffat|finline-limit)\S*", "", entry["command"])
    entries.setdefault(entry["file"], entry)
path.write_text(json.dumps(list(entries.values())))
