"""Installs processors for a child process, with the files that pip would leave."""

import os


def environment_with(directory, entry_points, *paths):
    info = directory / "plugins-1.0.dist-info"
    info.mkdir(parents=True)
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: plugins\nVersion: 1.0\n")
    lines = [f"{name} = {target}" for name, target in entry_points.items()]
    (info / "entry_points.txt").write_text("\n".join(["[collector_svc.processors]", *lines]))
    return os.environ | {"PYTHONPATH": os.pathsep.join(map(str, (directory, *paths)))}
