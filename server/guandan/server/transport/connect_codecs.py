"""Messages and refusals as Connect carries them. The library's own codecs would pass exception text to the caller."""

from __future__ import annotations

import json
import re
import zlib
from functools import cache
from typing import Any, Final

import structlog
from connectrpc.code import Code
from connectrpc.compression.gzip import GzipCompression
from connectrpc.errors import ConnectError
from google.protobuf import descriptor_pb2, json_format
from google.protobuf.descriptor import Descriptor, FileDescriptor
from google.protobuf.message import DecodeError, Message
from protobuf import wkt

from guandan.server.errors import Refused, internal
from guandan.server.ops.logs import without_values
from guandan.server.transport.gate import MAX_REQUEST_BYTES, check_value_count, details_of

_FIELD_IN_PARSE_ERROR: Final = re.compile(r'(?:Failed to parse |has no field named ")(\w{1,64})(?: field|")', re.ASCII)


def connect_error(refusal: Refused) -> ConnectError:
    # In the library's own message classes, details also appear as readable JSON, under `debug`.
    details = [_library_class(each.DESCRIPTOR).from_binary(each.SerializeToString()) for each in details_of(refusal)]
    return ConnectError(Code[refusal.code.name], str(refusal), details)


@cache
def _library_class(descriptor: Descriptor) -> Any:
    files = descriptor_pb2.FileDescriptorSet()

    def add(file: FileDescriptor) -> None:
        if all(known.name != file.name for known in files.file):
            for dependency in file.dependencies:
                add(dependency)
            file.CopyToProto(copy := files.file.add())
            # The stubs leave JSON names out, and the library does not work them out.
            for message in copy.message_type:
                for field in message.field:
                    field.json_name = file.message_types_by_name[message.name].fields_by_name[field.name].json_name

    add(descriptor.file)
    described = wkt.FileDescriptorSet.from_binary(files.SerializeToString()).to_registry().message(descriptor.full_name)
    assert described is not None
    return described.type


def _invalid(message: str) -> ConnectError:
    return connect_error(Refused("INVALID_REQUEST", message))


class BinaryCodec:
    def name(self) -> str:
        return "proto"

    def encode(self, message: Message) -> bytes:
        return message.SerializeToString()

    def decode(self, data: bytes | bytearray, message_class: type[Message]) -> Message:
        try:
            return message_class.FromString(bytes(data))
        except DecodeError:
            raise _invalid(f"this is no {message_class.__name__}: check the stubs") from None


class JsonCodec:
    """Refuses unknown names. Skipping them would drop a misspelt card and play the others."""

    def name(self) -> str:
        return "json"

    def encode(self, message: Message) -> bytes:
        try:
            return json.dumps(json_format.MessageToDict(message), ensure_ascii=False, separators=(",", ":")).encode()
        except Exception as error:
            structlog.get_logger().error("encoding failed", cause=without_values(error))
            raise connect_error(internal()) from None

    def decode(self, data: bytes | bytearray, message_class: type[Message]) -> Message:
        try:
            fields = json.loads(data or b"{}")
        except (ValueError, RecursionError):
            fields = None
        if not isinstance(fields, dict):
            raise _invalid(f"the body is not a JSON object: send a {message_class.__name__}")
        try:
            check_value_count(fields)
            return json_format.ParseDict(fields, message_class())
        except Refused as refusal:
            raise connect_error(refusal) from None
        except Exception as error:
            path = ".".join(_FIELD_IN_PARSE_ERROR.findall(str(error))) or "each field"
            raise _invalid(f"this is no {message_class.__name__}: check the name and value of {path}") from None


class Gzip(GzipCompression):
    """Reads one member only: thousands of empty ones would cost quadratic time."""

    def decompress(self, data: bytes | bytearray | memoryview, read_max_bytes: int | None = None) -> bytes:
        inflater = zlib.decompressobj(wbits=16 + zlib.MAX_WBITS)
        try:
            message = inflater.decompress(data, MAX_REQUEST_BYTES + 1)
        except zlib.error:
            message = b""
        if len(message) > MAX_REQUEST_BYTES:
            raise ConnectError(Code.RESOURCE_EXHAUSTED, f"the message is larger than {MAX_REQUEST_BYTES} bytes")
        if not inflater.eof or inflater.unused_data:
            raise _invalid("the body is not gzip, as its headers say: compress it, or leave the encoding out")
        return message
