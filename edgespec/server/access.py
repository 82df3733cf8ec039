"""Who may call the server: the Host and Origin that a request names, and its key."""

import hmac
import ipaddress
import re
import socket
from collections.abc import Sequence

from edgespec.errors import InputError
from edgespec.server.failures import Failure

_NAME = r"[a-z0-9_.-]+"
_HOST = re.compile(rf"(?:({_NAME})|\[([0-9a-f:.]+)\])(?::\d{{1,5}})?")
_ORIGIN = re.compile(rf"[a-z][a-z0-9+.-]*://{_HOST.pattern}")
_KEY = re.compile(r"[!-~]+")


def _address(name: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(name)
    except ValueError:
        return None


class Access:
    def __init__(
        self, host: str, address: str, key: str | None, hosts: Sequence[str] = (), origins: Sequence[str] = ()
    ) -> None:
        """`address` is what `host` resolved to. `hosts` and `origins` are allowed besides the server's own."""
        self.is_loopback = ipaddress.ip_address(address).is_loopback
        if key is not None and not _KEY.fullmatch(key):
            raise InputError("--api-key must be printable ASCII without spaces, and can't be empty")
        if key is None and not self.is_loopback:
            raise InputError(f"other machines can reach {host}, so it needs --api-key or EDGESPEC_API_KEY")
        self._key = key
        self._hosts = {"localhost", host.lower(), *(name.lower() for name in hosts)}
        self._origins = {origin.lower().removesuffix("/") for origin in origins}
        for name in hosts:
            if not (re.fullmatch(_NAME, name.lower()) or _address(name)):
                raise InputError(f"--allow-host takes a name without a scheme, port or wildcard, not {name!r}")
        for origin in self._origins:
            if not _ORIGIN.fullmatch(origin):
                raise InputError(f"--allow-origin takes one origin, such as http://localhost:3000, not {origin!r}")
        if not self.is_loopback:
            own = socket.gethostname().lower()
            self._hosts |= {own, f"{own.partition('.')[0]}.local"}

    def check_host(self, headers: Sequence[str]) -> str:
        """A stranger's DNS name can be pointed at this machine, which an address can't."""
        found = _HOST.fullmatch(headers[0].lower()) if len(headers) == 1 else None
        name = found[1] or found[2] if found else ""
        address = _address(name)
        if not found or not (name in self._hosts or (address and (address.is_loopback or not self.is_loopback))):
            raise Failure(403, "host_not_allowed", "this server doesn't answer to that Host; see --allow-host")
        return found[0]

    def check_origin(self, headers: Sequence[str], host: str) -> str | None:
        """Return the origin if it is another site's, which the operator has allowed."""
        if not headers:
            return None
        origin = headers[0].lower() if len(headers) == 1 else ""
        if origin in self._origins:
            return headers[0]
        if origin in (f"http://{host}", f"https://{host}"):
            return None
        raise Failure(403, "origin_not_allowed", "pages of that Origin may not call this server; see --allow-origin")

    def check_key(self, authorization: str) -> None:
        scheme, _, offered = authorization.partition(" ")
        if self._key is None:
            return
        if scheme.lower() != "bearer" or not hmac.compare_digest(offered.strip().encode(), self._key.encode()):
            message = "the key is missing or wrong; send it as Authorization: Bearer KEY"
            raise Failure(401, "invalid_api_key", message, headers={"WWW-Authenticate": "Bearer"})
