"""A server whose streams and calls fail in the order that a test gives."""

import asyncio
from contextlib import asynccontextmanager

import grpc
from google.rpc import status_pb2

from guandan.server.errors import internal
from guandan.server.transport.gate import details_of
from guandan.v1 import bot_service_pb2, bot_service_pb2_grpc, match_service_pb2, match_service_pb2_grpc

FINISHED = {"reason": "STREAM_END_REASON_FINISHED"}


class FailingServer(bot_service_pb2_grpc.BotServiceServicer, match_service_pb2_grpc.MatchServiceServicer):
    """A stream sends `messages`, stays open for `seconds`, and fails with the next code. With none left it ends well.

    The code "BUG" is INTERNAL with the details that the real server gives it.
    """

    def __init__(self, codes, seconds, messages):
        self.codes, self.seconds, self.messages = list(codes), seconds, messages
        self.attempts = 0

    async def fail(self, context):
        self.attempts += 1
        if self.codes:
            await asyncio.sleep(self.seconds)
            if (code := self.codes.pop(0)) != "BUG":
                await context.abort(grpc.StatusCode[code], "it broke")
            status = status_pb2.Status(code=grpc.StatusCode.INTERNAL.value[0], message="it broke")
            for detail in details_of(internal()):
                status.details.add().Pack(detail)
            trailers = (("grpc-status-details-bin", status.SerializeToString()),)
            await context.abort(grpc.StatusCode.INTERNAL, "it broke", trailers)

    async def Play(self, requests, context):
        await context.read()
        for _ in range(self.messages):
            await context.write(bot_service_pb2.PlayResponse())
        await self.fail(context)
        await context.write(bot_service_pb2.PlayResponse(end=FINISHED))

    async def GetMatch(self, request, context):
        await self.fail(context)
        return match_service_pb2.GetMatchResponse()


@asynccontextmanager
async def failing_server(codes, seconds=0, messages=1):
    failing, server = FailingServer(codes, seconds, messages), grpc.aio.server()
    bot_service_pb2_grpc.add_BotServiceServicer_to_server(failing, server)
    match_service_pb2_grpc.add_MatchServiceServicer_to_server(failing, server)
    failing.address = f"127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"
    await server.start()
    try:
        yield failing
    finally:
        await server.stop(None)


# The failures, how many attempts a client makes, and whether it gets through.
POLICY = {
    "unavailable": (["UNAVAILABLE"] * 7, 8, True),
    "internal": (["INTERNAL", "UNKNOWN"] * 4, 6, False),
    "internal-not-in-a-row": (["INTERNAL"] * 3 + ["UNAVAILABLE"] + ["INTERNAL"] * 3, 8, True),
    "data-loss": (["DATA_LOSS"], 1, False),
    "too-large": (["RESOURCE_EXHAUSTED"], 1, False),
}
# The same for streams, beginning with the number of messages that each brings before it fails.
STREAM_POLICY = {
    "reset": (3, ["INTERNAL", "UNKNOWN"] * 4, 9, True),
    "never-works": (2, ["INTERNAL"] * 8, 6, False),
    "bug": (3, ["BUG"] * 8, 6, False),
}
