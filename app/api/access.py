"""Who may call what."""

import base64
import contextlib
import hashlib
import hmac
import ipaddress
import re
from functools import lru_cache
from typing import Literal
from urllib.parse import urlsplit

from pydantic import SecretStr

from steelyard.app.errors import Forbidden, Unauthenticated
from steelyard.app.settings import Settings

Role = Literal["full", "predict"]

OPEN_PATHS = {"/health", "/ready", "/v2/health/live", "/v2/health/ready"}
PREDICTION_CALLS = re.compile(
    r"POST /v1/models/[^/]+/predict|POST /v1/weights/[^/]+/score|GET /v1/models/[^/]+|(GET|POST) /v2(/.*)?"
)


def is_loopback(host: str) -> bool:
    with contextlib.suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host.lower() == "localhost"


class Access:
    def __init__(self, settings: Settings) -> None:
        keys: dict[Role, list[SecretStr]] = {"predict": settings.predict_keys, "full": settings.api_keys}
        self._roles = {_digest(key.get_secret_value().encode()): role for role in keys for key in keys[role]}

    def admit(self, method: str, path: str, headers: dict[bytes, bytes]) -> Role:
        host = headers.get(b"host", b"")
        scheme, _, credentials = headers.get(b"authorization", b"").partition(b" ")
        bearer = scheme.lower() == b"bearer"
        # Any page can make a browser call loopback, or send a remembered password. None can send a token.
        if _is_from_another_site(method, headers) and not (bearer and self._roles):
            raise Forbidden("Requests from another site's pages are refused.", code="foreign_origin")
        if not self._roles:
            if not _names_loopback(host):
                message = "Without STEELYARD_API_KEYS the service answers only to localhost."
                raise Forbidden(message, code="foreign_host")
            return "full"
        if path in OPEN_PATHS:
            return "predict"
        role = self._role_of(credentials.strip() if bearer else _basic_password(credentials))
        if role == "predict" and not PREDICTION_CALLS.fullmatch(f"{method} {path}"):
            raise Forbidden("This key may only ask for predictions.", code="predict_only")
        return role

    def _role_of(self, key: bytes) -> Role:
        # Digests have one length, and every one is compared, so the time taken tells nothing.
        given = _digest(key)
        matches = [role for digest, role in self._roles.items() if hmac.compare_digest(digest, given)]
        if not matches:
            raise Unauthenticated("Send a valid key as 'Authorization: Bearer KEY'.", code="unauthenticated")
        return matches[0]


def _is_from_another_site(method: str, headers: dict[bytes, bytes]) -> bool:
    origin, host = headers.get(b"origin"), headers.get(b"host", b"")
    if origin is not None and (named := origin.partition(b"://")[2]) != host:
        # A proxy may drop the port from Host. The browser then vouches for the page, or has let it add
        # a header, which it lets no other origin's page do unless the service agrees.
        is_vouched_for = headers.get(b"sec-fetch-site") == b"same-origin" or b"x-requested-with" in headers
        if not (is_vouched_for and named.rpartition(b":")[0] == host):
            return True
    # Behind a proxy the scheme is unknown, so only the browser can tell http://host from https://host.
    return method not in ("GET", "HEAD") and headers.get(b"sec-fetch-site") in (b"cross-site", b"same-site")


def _digest(key: bytes) -> bytes:
    return hashlib.sha256(key).digest()


def _basic_password(credentials: bytes) -> bytes:
    with contextlib.suppress(ValueError):
        return base64.b64decode(credentials).partition(b":")[2]
    return b""


@lru_cache(maxsize=64)
def _names_loopback(host_header: bytes) -> bool:
    with contextlib.suppress(ValueError):
        return is_loopback(urlsplit("//" + host_header.decode()).hostname or "")
    return False
