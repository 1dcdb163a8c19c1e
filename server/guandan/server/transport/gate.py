"""What every call passes through, on any transport: who is this, may they, and how often."""

from collections.abc import AsyncIterator, Collection, Iterator, Mapping, MutableSequence, Sequence
from contextlib import aclosing, asynccontextmanager, contextmanager
from typing import Any, TypeAlias

from google.protobuf.message import Message
from google.rpc import error_details_pb2

from guandan.server.access.addresses import TrustedProxies, is_loopback
from guandan.server.access.callers import Caller, RateLimit, Role
from guandan.server.access.endpoints import Endpoint, Rule
from guandan.server.access.tokens import Tokens
from guandan.server.errors import Reason, Refused, as_refusal, unavailable
from guandan.server.ops import traces
from guandan.server.ops.metrics import Metrics
from guandan.server.ops.settings import Settings, bare_token

MAX_REQUEST_BYTES = 256 * 1024
# Fields and list items at any depth. The largest tournament has about 700.
MAX_REQUEST_VALUES = 1_000

Headers: TypeAlias = Sequence[tuple[str, str]]
"""With their names in lower case, in the order in which they came."""


class Gate:
    """Its calls raise nothing but `Refused`."""

    def __init__(self, settings: Settings, tokens: Tokens, rate_limit: RateLimit, metrics: Metrics) -> None:
        self.is_open = False
        self.proxies = TrustedProxies(settings.trusted_proxies)
        self._anyone_may_create = settings.anyone_may_create
        # Tables are open on loopback because only this machine can call, which a proxy makes untrue.
        self._is_open_only_to_loopback = settings.open_tables is None and bool(settings.trusted_proxies)
        self._tokens = tokens
        self._rate_limit = rate_limit
        self._metrics = metrics

    @contextmanager
    def opened(self) -> Iterator[None]:
        """Outside this block every call is told to come back later."""
        self.is_open = True
        try:
            yield
        finally:
            self.is_open = False

    async def call(self, endpoint: Endpoint, request: Any, headers: Headers, peer: str) -> Any:
        address = self.proxies.caller_address(headers, peer)
        with traces.serving(endpoint.method.full_name, headers, address), self._refusing(endpoint):
            return await endpoint.handler(request, await self._admit(endpoint, request, headers, address))

    @asynccontextmanager
    async def stream(
        self, endpoint: Endpoint, request: Any, headers: Headers, peer: str
    ) -> AsyncIterator[AsyncIterator[Any]]:
        """The responses. Leave the block when the caller leaves, so that its seats are seen to drop."""
        address = self.proxies.caller_address(headers, peer)
        with traces.serving(endpoint.method.full_name, headers, address), self._refusing(endpoint):
            caller = await self._admit(endpoint, request, headers, address)
            async with aclosing(endpoint.handler(request, caller)) as responses:
                yield responses

    async def _admit(self, endpoint: Endpoint, request: Any, headers: Headers, address: str) -> Caller:
        self._metrics.calls.labels(endpoint.method.name).inc()
        if not self.is_open:
            raise unavailable()
        caller = await self._identify(next((value for name, value in headers if name == "authorization"), ""), address)
        self._rate_limit.charge(caller)
        self._check(endpoint.rule, caller, endpoint.method.name)
        if not endpoint.method.client_streaming:
            check_value_count(request)
        return caller

    async def _identify(self, authorization: str, address: str) -> Caller:
        if not authorization:
            return Caller(address)
        scheme, _, secret = authorization.strip().partition(" ")
        is_bearer = scheme.lower() == "bearer"
        if is_bearer and (caller := await self._tokens.identify(bare_token(secret), address)):
            return caller
        self._rate_limit.charge(Caller(address))
        advice = "ask its issuer for a new one" if is_bearer else "send 'authorization: Bearer TOKEN'"
        raise Refused("BAD_TOKEN", f"the token is unknown or revoked: {advice}")

    def _check(self, rule: Rule, caller: Caller, method: str) -> None:
        if rule.open_to_all_on_open_server and self._has_open_tables_for(caller):
            return
        if caller.backend and not rule.admits_users:
            raise Refused("FORBIDDEN", f"a backend's user may not call {method}: have the backend make the call")
        if caller.role in rule.roles:
            return
        roles = " or ".join(role.name.lower() for role in sorted(rule.roles))
        reason: Reason = "TOKEN_REQUIRED" if caller.role is Role.ANONYMOUS else "FORBIDDEN"
        raise Refused(reason, f"{method} needs a token of the role {roles}: send it as 'authorization: Bearer TOKEN'")

    def _has_open_tables_for(self, caller: Caller) -> bool:
        return self._anyone_may_create and (not self._is_open_only_to_loopback or is_loopback(caller.address))

    @contextmanager
    def _refusing(self, endpoint: Endpoint) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            refusal = as_refusal(error, endpoint.method.name)
            self._metrics.refusals[refusal.reason].inc()
            raise refusal from None


def check_value_count(request: Message | dict[str, Any]) -> None:
    """Refuses a message, or its JSON, that would be slow to go through. The count itself stops at the limit."""
    values: list[Any] = [request]
    for value in values:
        if isinstance(value, Message):
            inner: Collection[Any] = [content for _, content in value.ListFields()]
        elif isinstance(value, Mapping):
            inner = value.values()
        elif isinstance(value, MutableSequence):
            inner = value
        else:
            continue
        if len(values) - 1 + len(inner) > MAX_REQUEST_VALUES:
            raise Refused(
                "INVALID_REQUEST", f"the request has more than {MAX_REQUEST_VALUES} values: shorten its lists"
            )
        values.extend(inner)


def details_of(refusal: Refused) -> list[Message]:
    """What a failed call carries besides its code and message."""
    return [error_details_pb2.ErrorInfo(domain="guandan", reason=refusal.reason), refusal.to_wire()]
