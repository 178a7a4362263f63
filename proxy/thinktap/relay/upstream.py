"""The connections to one route's server, with every helpful default of the client off."""

import contextlib
import ssl
import urllib.request
from collections.abc import AsyncIterable, Iterable
from urllib.parse import unquote

import aiohttp
from yarl import URL

from thinktap.config import Config, Route
from thinktap.relay.errors import RefusedError, unreachable

IDLE_SECONDS = 3  # vLLM drops idle connections after 5, and a request must not race that
MOST_HEADERS = 1024


class _BareRequest(aiohttp.ClientRequest):
    """Adds no Accept, Accept-Encoding, User-Agent or Content-Type."""

    _skip_auto_headers = aiohttp.client_reqrep.CIMultiDict({"Content-Type": None})  # type: ignore[attr-defined]

    def update_auto_headers(self, skip_auto_headers: Iterable[str] | None) -> None:
        pass


class Upstream:
    def __init__(self, route: Route, config: Config, socket_path: str | None = None) -> None:
        """`socket_path` is a Unix socket to use in place of the route's URL."""
        self.route = route
        self.base = URL("http://localhost" if socket_path else route.upstream)
        self.resources = contextlib.AsyncExitStack()
        self._base_path = self.base.raw_path.rstrip("/")
        connector: aiohttp.BaseConnector
        if socket_path:
            connector = aiohttp.UnixConnector(socket_path, limit=0, keepalive_timeout=IDLE_SECONDS)
        else:
            trust = ssl.create_default_context(cafile=route.ca_file) if route.ca_file else True
            connector = aiohttp.TCPConnector(limit=0, keepalive_timeout=IDLE_SECONDS, ssl=trust)
        self._session = aiohttp.ClientSession(
            connector=connector,
            request_class=_BareRequest,
            cookie_jar=aiohttp.DummyCookieJar(),
            auto_decompress=False,
            proxy=None if socket_path else route.proxy or _proxy_from_environment(self.base),
            timeout=aiohttp.ClientTimeout(
                total=None, sock_connect=route.connect_seconds, sock_read=route.silence_seconds
            ),
            max_line_size=config.limits.header_bytes,
            max_field_size=config.limits.header_bytes,
            max_headers=MOST_HEADERS,
        )
        self._session._retry_connection = False  # whether to send again is the client's choice

    @classmethod
    async def open(cls, route: Route, config: Config) -> "Upstream":
        if route.litellm is None:
            return cls(route, config)
        from thinktap.integrations.litellm_route import serving

        resources = contextlib.AsyncExitStack()
        upstream = cls(route, config, await resources.enter_async_context(serving(route, config)))
        upstream.resources = resources
        return upstream

    def full_target(self, target: str) -> str:
        """The upstream's path and query for a client's, which stay encoded as they were."""
        base = self._base_path
        if base and _climbs(target):
            raise RefusedError(400, "bad_target", "the path climbs out of the route's base path")
        if base.endswith("/v1") and (target[:4] in ("/v1", "/v1/", "/v1?")):
            base = base[:-3]
        if query := self.base.raw_query_string:
            target += ("&" if "?" in target else "?") + query
        return base + target

    async def send(
        self,
        method: str,
        full_target: str,
        headers: Iterable[tuple[str, str]],
        body: bytes | AsyncIterable[bytes] | None,
    ) -> aiohttp.ClientResponse:
        """Send a request, and return at its response's head. The caller closes the response."""
        # The host comes from the route alone, whatever the target looks like.
        url = URL.build(
            scheme=self.base.scheme,
            authority=self.base.raw_authority,
            path=full_target,
            encoded=True,
        )
        try:
            return await self._session.request(
                method, url, headers=headers, data=body, allow_redirects=False
            )
        except (aiohttp.ClientError, TimeoutError) as error:
            raise unreachable(self.route.name, error) from None

    async def close(self) -> None:
        await self._session.close()
        await self.resources.aclose()


def _proxy_from_environment(url: URL) -> str | None:
    # Not aiohttp's trust_env, which would also add credentials from ~/.netrc.
    local = url.host in ("localhost", "127.0.0.1", "::1")
    if local or urllib.request.proxy_bypass(url.host_port_subcomponent or ""):
        return None
    return urllib.request.getproxies().get(url.scheme)


def _climbs(target: str) -> bool:
    depth = 0
    for segment in unquote(target.partition("?")[0]).replace("\\", "/").split("/"):
        depth += -1 if segment == ".." else segment not in ("", ".")
        if depth < 0:
            return True
    return False
