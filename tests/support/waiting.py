import time


def wait_until(condition, what="the condition", seconds=60):
    """The limit is generous, since it only ends a test that has already failed."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)
    return result
