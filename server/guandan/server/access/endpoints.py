"""How a service states its methods and who may call each."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Final, Protocol, TypeVar

from google.protobuf import message_factory
from google.protobuf.descriptor import MethodDescriptor, ServiceDescriptor
from google.protobuf.message import DecodeError, Message
from pydantic.alias_generators import to_snake

from guandan.server.access.callers import Role
from guandan.server.errors import Refused

_Handler = TypeVar("_Handler", bound=Callable[..., Any])
_Message = TypeVar("_Message", bound=Message)


@dataclass(frozen=True)
class Rule:
    """Who gets as far as the handler, which then checks the caller against the match or tournament itself."""

    roles: frozenset[Role]
    open_to_all_on_open_server: bool = False
    admits_users: bool = True
    """If not, a backend's user gets only as far as a caller without a token, although it has an account."""


def only(*roles: Role) -> Rule:
    return Rule(frozenset(roles))


ANYONE: Final = only(*Role)
ANY_TOKEN: Final = Rule(ANYONE.roles - {Role.ANONYMOUS})
ADMIN: Final = only(Role.ADMIN)
HOSTS: Final = only(Role.ADMIN, Role.ACCOUNT, Role.HOST)
PLAYERS: Final = only(Role.SEAT, Role.ACCOUNT, Role.SLOT)
ADMIN_OR_ACCOUNT: Final = Rule(frozenset({Role.ADMIN, Role.ACCOUNT}), admits_users=False)
CREATORS: Final = replace(ADMIN_OR_ACCOUNT, open_to_all_on_open_server=True)


def rpc(rule: Rule) -> Callable[[_Handler], _Handler]:
    """Marks the handler of the method with the same name.

    A handler takes the request and the `Caller`. It returns the response, or yields them if the server streams, and
    raises `Refused` to say no. It may yield a response already encoded, as bytes. If the client streams, the handler
    takes an async iterator of requests that are still encoded, so that a replica can pass them on unread.
    """

    def mark(handler: _Handler) -> _Handler:
        handler.rule = rule  # type: ignore[attr-defined]
        return handler

    return mark


def encoded(response: Message | bytes) -> bytes:
    return response if isinstance(response, bytes) else response.SerializeToString()


def decoded(message_class: type[_Message], request: bytes) -> _Message:
    try:
        return message_class.FromString(request)
    except DecodeError:
        raise Refused("INVALID_REQUEST", f"this is no {message_class.__name__}: check the stubs") from None


class Service(Protocol):
    @property
    def descriptor(self) -> ServiceDescriptor: ...


@dataclass(frozen=True)
class Endpoint:
    method: MethodDescriptor
    rule: Rule
    handler: Callable[..., Any]

    @cached_property
    def request_class(self) -> type[Message]:
        return message_factory.GetMessageClass(self.method.input_type)

    @cached_property
    def response_class(self) -> type[Message]:
        return message_factory.GetMessageClass(self.method.output_type)


def endpoints_of(services: Iterable[Service]) -> list[Endpoint]:
    """Every method in the services' contracts. One without a handler and a rule stops the server from starting."""
    endpoints = []
    for service in services:
        for method in service.descriptor.methods:
            handler: Any = getattr(service, to_snake(method.name), None)
            if not hasattr(handler, "rule"):
                raise TypeError(f"{method.full_name} has no handler with an access rule")
            endpoints.append(Endpoint(method, handler.rule, handler))
    return endpoints
