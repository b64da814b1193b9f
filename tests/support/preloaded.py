"""What `forking` loads once."""

import functools
import gc
import os

os.environ |= {"GRPC_VERBOSITY": "NONE", "OPENBLAS_NUM_THREADS": "1"}  # as the command sets them


def _load():
    import collector_svc.archive.parquet.storage
    import collector_svc.archive.postgres.storage
    import collector_svc.service.app
    import collector_svc.service.worker  # noqa: F401
    from collector_svc.cli.main import application
    from collector_svc.settings.keys import Key
    from tests.support.offline import processed
    from tests.support.spans import chat

    Key.from_secret = functools.cache(Key.from_secret)  # it is slow on purpose
    application()
    processed(chat({"user.id": "someone"}, error="a fault"))
    gc.freeze()


_load()
