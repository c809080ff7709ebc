"""Telling a caller that a job has ended, as Standard Webhooks has it."""

import base64
import hmac
import re
import ssl
import time
from datetime import UTC
from email.utils import parsedate_to_datetime
from functools import cache
from urllib.parse import unquote

import httpx

from steelyard.app import logs
from steelyard.app.jobs.answer import JobSchema
from steelyard.app.settings import Settings
from steelyard.app.store import callbacks
from steelyard.app.store.database import Database, patiently
from steelyard.core.errors import InputError

TIMEOUT_SECONDS = 15


def allowed_url(url: str, settings: Settings) -> httpx.URL:
    """The URL as it will be sent, if it lies under one of the operator's."""
    try:
        address = httpx.URL(url)
    except httpx.InvalidURL as error:
        raise InputError(f"callback_url is no URL: {error}", code="callback_not_allowed") from error
    path = address.raw_path.partition(b"?")[0].decode()
    # Servers differ in what they take for a step up, so nothing that one might is let through.
    may_climb = re.search(r"\\|/\.\.(?:[/;]|$)|%", unquote(path))
    for allowed in map(httpx.URL, map(str, settings.callback_urls)):
        is_same_server = (address.scheme, address.netloc) == (allowed.scheme, allowed.netloc)
        folder = allowed.raw_path.partition(b"?")[0].decode().rstrip("/")
        if is_same_server and f"{path}/".startswith(f"{folder}/") and not (may_climb or address.userinfo):
            return address
    message = "callback_url is not under an address that the operator allows in STEELYARD_CALLBACK_URLS."
    raise InputError(message, code="callback_not_allowed")


def send(settings: Settings, database: Database, job_id: str) -> None:
    """One try."""
    logs.job_id.set(job_id)
    if (owed := patiently(lambda: callbacks.owed(database, job_id))) is None:
        return
    outcome: int | str
    try:
        response = _post(settings, JobSchema.model_validate(owed.job))
        outcome, asked = response.status_code, _seconds(response.headers.get("retry-after", ""))
    except (httpx.HTTPError, InputError) as error:
        outcome, asked = getattr(error, "code", type(error).__name__), 0
    has_arrived, failures = outcome in range(200, 300), owed.failures + 1
    if has_arrived or outcome == httpx.codes.GONE or failures > len(callbacks.RETRY_SECONDS):
        patiently(lambda: callbacks.settle(database, job_id))
        event = "callback sent" if has_arrived else "callback given up"
    else:
        patiently(lambda: callbacks.put_off(database, job_id, failures, asked))
        event = "callback failed"
    logs.log(event, outcome=outcome)


def _seconds(retry_after: str) -> float:
    """The header holds seconds or a date."""
    try:
        if retry_after.isdecimal():
            return float(retry_after)
        date = parsedate_to_datetime(retry_after)
        return date.replace(tzinfo=date.tzinfo or UTC).timestamp() - time.time()
    except (ValueError, OverflowError):
        return 0


def _post(settings: Settings, job: JobSchema) -> httpx.Response:
    url = allowed_url(job.request["callback_url"], settings)
    body, message_id, now = job.model_dump_json(), f"msg_{job.id}", str(int(time.time()))
    signed = f"{message_id}.{now}.{body}".encode()
    signatures = [base64.b64encode(hmac.digest(key, signed, "sha256")) for key in settings.callback_keys]
    headers = {
        "content-type": "application/json",
        "webhook-id": message_id,
        "webhook-timestamp": now,
        "webhook-signature": " ".join(f"v1,{one.decode()}" for one in signatures),
    }
    # No proxy, no redirect, and the answer's body is not read.
    with (
        httpx.Client(trust_env=False, verify=_authorities(), timeout=TIMEOUT_SECONDS) as client,
        client.stream("POST", url, content=body, headers=headers) as response,
    ):
        return response


@cache
def _authorities() -> ssl.SSLContext:
    return ssl.create_default_context()
