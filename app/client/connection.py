"""HTTP for the client: the address, the key, retries, and refusals as exceptions."""

import contextlib
import re
import time
from collections.abc import Iterator
from typing import Any

import httpx
import orjson

from steelyard.app.client.errors import ServiceError, Unreachable
from steelyard.core.errors import InputError

BUSY = (429, 503)
LOOPBACK = re.compile(r"localhost|127(\.\d+){3}|::1")


class Connection:
    def __init__(self, url: str, key: str | None, timeout: float | None, patience: float) -> None:
        address = _parse(url)
        if key and not re.fullmatch(r"[!-~]+", key.strip()):
            raise InputError("The key must be printable ASCII, without spaces.", "bad_key")
        self.url = str(address.copy_with(userinfo=b"")).rstrip("/")
        self.patience = patience
        self._http = httpx.Client(
            base_url=address,
            headers={"Authorization": f"Bearer {key.strip()}"} if key else {},
            timeout=httpx.Timeout(timeout, connect=10),
            # The service closes an idle connection after five seconds, which a request could race.
            limits=httpx.Limits(max_connections=100, keepalive_expiry=3),
            # A proxy would take "this machine" to mean itself.
            trust_env=not LOOPBACK.fullmatch(address.host),
        )

    def close(self) -> None:
        self._http.close()

    def call(self, method: str, path: str, **request: Any) -> Any:
        """The answer's JSON, or None if it has no content."""
        with self.stream(method, path, **request) as response:
            content = response.read()
        try:
            return None if response.status_code == 204 else orjson.loads(content)
        except orjson.JSONDecodeError:
            raise self._refusal(response) from None

    @contextlib.contextmanager
    def stream(self, method: str, path: str, **request: Any) -> Iterator[httpx.Response]:
        """A successful answer. A busy service is asked again when it says, if that can do nothing twice."""
        repeatable = method in ("GET", "PUT") or "Idempotency-Key" in request.get("headers", {})
        deadline = time.monotonic() + self.patience
        try:
            while True:
                with self._http.stream(method, path, **request) as response:
                    if response.is_success:
                        yield response
                        return
                    response.read()
                told = response.headers.get("Retry-After", "")
                pause = max(int(told), 0.1) if told.isdecimal() else 1
                refusal = self._refusal(response)
                # A request that only waited has done nothing, whatever its method.
                may_repeat = repeatable or (refusal.code == "busy" and _rewound(request.get("content")))
                if response.status_code not in BUSY or not may_repeat or time.monotonic() + pause > deadline:
                    raise refusal
                time.sleep(pause)
        except httpx.RequestError as error:
            cause = str(error).rstrip(".") or type(error).__name__
            raise Unreachable(f"No answer from {self.url}: {cause}.", "unreachable") from error
        except UnicodeEncodeError as error:
            raise InputError(f"{error.object!r} cannot be sent in a URL or a header.") from error

    def _refusal(self, response: httpx.Response) -> ServiceError:
        try:
            problem = response.json()
            advice = " A client takes its key from STEELYARD_API_KEY." if response.status_code == 401 else ""
            error = ServiceError(problem["detail"] + advice, problem["code"])
        except (ValueError, LookupError, TypeError):
            answer = f"{response.status_code} {response.reason_phrase}"
            error = ServiceError(
                f"{self.url} answered {answer}, but not as Steelyard does.", "unexpected_answer"
            )
        error.status, error.request_id = response.status_code, response.headers.get("X-Request-Id")
        return error


def _rewound(content: Any) -> bool:
    """Whether the body can be sent again, as one from a pipe cannot."""
    if hasattr(content, "seek"):
        return bool(content.seek(0) == 0)
    return isinstance(content, bytes | str | None)


def _parse(url: str) -> httpx.URL:
    with contextlib.suppress(httpx.InvalidURL):
        if (address := httpx.URL(url)).scheme in ("http", "https") and address.host:
            return address
    raise InputError("The service's URL must have the form http://HOST:PORT or https://HOST.", "bad_url")
