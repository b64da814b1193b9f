import os
from pathlib import Path


class WallClock:
    """Of the processes that are started with `env`."""

    def __init__(self, directory):
        self._file = Path(directory) / "clock-step"
        paths = [
            str(Path(__file__).with_name("stepped_clock")),
            *filter(None, [os.environ.get("PYTHONPATH")]),
        ]
        self.env = os.environ | {"PYTHONPATH": os.pathsep.join(paths), "CLOCK_STEP": str(self._file)}
        self.step_to(0)

    def step_to(self, seconds):
        draft = self._file.with_suffix(".draft")
        draft.write_text(str(seconds))
        draft.replace(self._file)
