"""The random secret of an installation, which keys its digests.

It is kept in the data folder. With Redis, `store.secret` makes all replicas agree on one.
"""

import fcntl
import hmac
import os
import secrets
from contextlib import suppress
from functools import cache
from pathlib import Path

from thinktap.config.model import Config

_INHERITED = "THINKTAP_UNSAVED_SECRET"  # so that child processes share one that no file holds


class Secret:
    """Never fails. Where the file cannot be had, the secret lasts as long as the process."""

    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            self.value = _read(path) or _write(path, secrets.token_hex(32).encode(), replace=False)
        except OSError:
            self.value = os.environ.setdefault(_INHERITED, secrets.token_hex(32)).encode()

    def digest(self, purpose: str, data: str | bytes = b"", chars: int = 32) -> str:
        """Up to 64 hex digits, from which `data` cannot be guessed. Purposes never collide."""
        if isinstance(data, str):
            data = data.encode(errors="surrogatepass")
        mac = _keyed(self.value, purpose).copy()
        mac.update(data)
        return mac.hexdigest()[:chars]

    def adopt(self, value: bytes) -> None:
        """Take on the secret that others use, and keep it for a start while they are away."""
        self.value = value
        with suppress(OSError):
            _write(self._path, value, replace=True)


def secret_of(config: Config) -> Secret:
    """The first call of a process reads or makes a small file. Later ones cost a microsecond."""
    return _secret(config.data_dir, bool(config.redis))


@cache
def _secret(data_dir: str, shared: bool) -> Secret:
    # Two files, so that a trial of Redis leaves the digests in the local store as they are.
    return Secret(Config(data_dir=data_dir).data_path / ("redis-secret" if shared else "secret"))


@cache
def _keyed(secret: bytes, purpose: str) -> hmac.HMAC:
    """To copy, which is several times as quick as having OpenSSL set one up."""
    return hmac.new(secret, b"%b\0" % purpose.encode(), "sha256")


def _read(path: Path) -> bytes:
    with suppress(FileNotFoundError), path.open("rb") as file:
        fcntl.flock(file, fcntl.LOCK_SH)
        return file.read().strip()
    return b""


def _write(path: Path, value: bytes, *, replace: bool) -> bytes:
    """Returns what the file then holds, as another process may have been quicker."""
    path.parent.mkdir(0o700, parents=True, exist_ok=True)
    with open(os.open(path, os.O_RDWR | os.O_CREAT, 0o600), "r+b") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        if not replace and (theirs := file.read().strip()):
            return theirs
        file.seek(0)
        file.write(value + b"\n")
        file.truncate()
    return value
