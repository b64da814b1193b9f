"""On a process's path, this moves its wall clock by the seconds in the file that $CLOCK_STEP names."""

import os
import time
from pathlib import Path

_time, _step = time.time, Path(os.environ["CLOCK_STEP"])
time.time = lambda: _time() + float(_step.read_text())
time.time_ns = lambda: int(time.time() * 1e9)
