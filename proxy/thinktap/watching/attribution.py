"""Says whose an exchange is, which template it follows, what is silenced in it and what it cost."""

import re
from collections.abc import Mapping, Sequence
from urllib.parse import parse_qs

from thinktap.config import Config
from thinktap.config.secret import secret_of
from thinktap.config.silence import Silence
from thinktap.core.exchange import Exchange
from thinktap.core.masking import mask_name
from thinktap.core.templates import Templates
from thinktap.prices import Prices
from thinktap.watching.sessions import CODING_AGENTS, looks_secret, session_of
from thinktap.watching.silences import Silences

KEY_HEADERS = ("x-api-key", "authorization", "api-key", "x-goog-api-key")
_AWS_KEY_ID = re.compile(r"Credential=(\w+)")  # the rest of a signature differs each time


def keys_in(headers: Mapping[str, str], query: str) -> dict[str, str]:
    """The API keys of a request, by header. Gemini also takes one in the query."""
    keys = {name: headers[name] for name in KEY_HEADERS if name in headers}
    if "key=" in query and (sent := parse_qs(query).get("key")):
        keys.setdefault("x-goog-api-key", sent[0])
    return keys


class Attribution:
    def __init__(self, config: Config) -> None:
        self.templates = Templates()
        self._stored: Sequence[Silence] = ()
        self.configure(config)

    def configure(self, config: Config) -> None:
        self._config = config
        self.prices = Prices(config)
        self.silences = Silences([*config.silences, *self._stored])

    def adopt(self, stored: Sequence[Silence]) -> None:
        """Take on the silences that were made through the API."""
        self._stored = stored
        self.silences = Silences([*self._config.silences, *stored])

    def key_owner(self, headers: Mapping[str, str]) -> str:
        """A name for the caller's API key, from which the key cannot be had or guessed."""
        sent = next(filter(None, map(headers.get, KEY_HEADERS)), "")
        if not sent:
            return ""
        signed = _AWS_KEY_ID.search(sent) if sent.startswith("AWS4-") else None
        key = signed[1] if signed else sent.rpartition(" ")[2]
        return f"key-{secret_of(self._config).digest('owner', key.encode(errors='replace'), 12)}"

    def attribute(self, exchange: Exchange, user: str, key_owner: str, session_name: str) -> None:
        """Set the owner, the session and the template, once the request has been read."""
        if not exchange.template:
            exchange.owner = exchange.group or mask_name(user) or key_owner
            if not exchange.session or looks_secret(exchange.session):
                caller = f"{key_owner}\0{exchange.group}\0{user}"
                exchange.session = session_of(
                    exchange, exchange.session or session_name, caller, secret_of(self._config)
                )
            agent = exchange.client if exchange.client in CODING_AGENTS else ""
            exchange.template = self.templates.of(exchange.messages, agent)
