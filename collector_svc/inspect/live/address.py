"""Where the socket is."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

SOCKET_NAME = "live.sock"
_LONGEST_ADDRESS = 100  # bytes; kernels take 104 or 108


@contextmanager
def socket_address(state_dir: Path) -> Iterator[str]:
    """A path that is too long for a socket is reached through the open directory."""
    path = state_dir / SOCKET_NAME
    if len(os.fsencode(path)) <= _LONGEST_ADDRESS:
        yield str(path)
        return
    directory = os.open(state_dir, os.O_RDONLY | os.O_DIRECTORY)
    try:
        yield f"/proc/self/fd/{directory}/{SOCKET_NAME}"
    finally:
        os.close(directory)
