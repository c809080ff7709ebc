"""Telling a caller that a job has ended, as Standard Webhooks has it."""

import base64
import hmac
import re
import ssl
import time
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
        outcome = _post(settings, JobSchema.model_validate(owed.job))
    except (httpx.HTTPError, InputError) as error:
        outcome = getattr(error, "code", type(error).__name__)
    has_arrived, failures = outcome in range(200, 300), owed.failures + 1
    if has_arrived or failures > len(callbacks.RETRY_SECONDS):
        patiently(lambda: callbacks.settle(database, job_id))
        event = "callback sent" if has_arrived else "callback given up"
    else:
        patiently(lambda: callbacks.put_off(database, job_id, failures))
        event = "callback failed"
    logs.log(event, outcome=outcome)


def _post(settings: Settings, job: JobSchema) -> int:
    url = allowed_url(job.request["callback_url"], settings)
    body, message_id, now = job.model_dump_json(), f"msg_{job.id}", str(int(time.time()))
    signature = hmac.digest(settings.callback_key, f"{message_id}.{now}.{body}".encode(), "sha256")
    headers = {
        "content-type": "application/json",
        "webhook-id": message_id,
        "webhook-timestamp": now,
        "webhook-signature": f"v1,{base64.b64encode(signature).decode()}",
    }
    # No proxy, no redirect, and the answer's body is not read.
    with (
        httpx.Client(trust_env=False, verify=_authorities(), timeout=TIMEOUT_SECONDS) as client,
        client.stream("POST", url, content=body, headers=headers) as response,
    ):
        return response.status_code


@cache
def _authorities() -> ssl.SSLContext:
    return ssl.create_default_context()
