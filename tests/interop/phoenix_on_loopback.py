"""`phoenix serve` without its gRPC listener, which takes every interface and has no setting against it."""

import sys

from phoenix.server import grpc_server, main


async def _stay_closed(_):
    pass


grpc_server.GrpcServer.__aenter__ = _stay_closed
sys.argv[1:] = ["serve"]
main.main()
