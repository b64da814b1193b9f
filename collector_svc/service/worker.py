"""A worker process: it answers each job with a result, and keeps nothing that a crash could lose."""

import gc
import logging
import pickle
import signal
import socket
import sys
from typing import BinaryIO

import msgspec

from collector_svc.allocator import return_free_memory, return_large_buffers
from collector_svc.pipeline.pipeline import Pipeline
from collector_svc.pipeline.work import LENGTH, Job, Started
from collector_svc.service.logs import set_up_logging
from collector_svc.settings.errors import UserError

logger = logging.getLogger("collector_svc.service.worker")

_LARGE_JOB_BYTES = 4 * 1024 * 1024


def _receive(channel: BinaryIO) -> bytes:
    header = channel.read(LENGTH.size)
    if len(header) < LENGTH.size:
        raise EOFError
    (size,) = LENGTH.unpack(header)
    message = channel.read(size)
    if len(message) < size:
        raise EOFError
    return message


def _send(connection: socket.socket, message: object) -> None:
    encoded = msgspec.msgpack.encode(message)
    connection.sendall(LENGTH.pack(len(encoded)))
    connection.sendall(encoded)


def _serve(connection: socket.socket) -> None:
    channel = connection.makefile("rb")
    # From the parent, over a private socket.
    config, level, log_format = pickle.loads(_receive(channel))
    set_up_logging(level, log_format)
    try:
        pipeline = Pipeline(config)
    except Exception as error:  # no span has come yet, so its text is safe to show
        cause = str(error) if isinstance(error, UserError) else f"a processor cannot start: {error!r}"
        _send(connection, Started([], cause))
        return
    _send(connection, Started(pipeline.stages.describe()))
    return_large_buffers()
    # Jobs make many short-lived objects and few cycles.
    gc.collect()
    return_free_memory()
    gc.freeze()
    gc.set_threshold(250_000, 4, 20)
    decode = msgspec.msgpack.Decoder(Job).decode
    while True:
        job = decode(_receive(channel))
        size = sum(len(each) for task in job.tasks for each in task.fragments)
        _send(connection, pipeline.process(job))
        del job
        if size > _LARGE_JOB_BYTES:
            return_free_memory()


def main() -> int:
    # An init system may signal every process, but the parent needs its workers to drain.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    set_up_logging()
    try:
        _serve(socket.socket(fileno=int(sys.argv[1])))
    except (EOFError, ConnectionError):
        pass  # the parent has gone
    except BaseException as error:
        logger.error("A worker failed", exc_info=error)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
