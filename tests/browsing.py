"""What a user does on a page."""

import io

import pandas as pd

from tests.tables import customers

KEY = "secret"


def press(page, name, role="button"):
    """By keyboard, as everything must work."""
    page.get_by_role(role, name=name, exact=True).press("Enter")


def choose(page, label, name, rows):
    frame, file = pd.DataFrame(rows), io.BytesIO()
    frame.to_excel(file, index=False) if name.endswith("xlsx") else frame.to_csv(file, index=False)
    page.get_by_label(label).set_input_files({"name": name, "mimeType": "", "buffer": file.getvalue()})


def download(page, name):
    with page.expect_download() as started:
        press(page, name, "link")
    return started.value.path()


def partly_labelled(count, labels):
    rows = customers(count, 0.5, seed=1)
    return rows[:labels] + [row | {"churn": None} for row in rows[labels:]]


def _next_job(page, button):
    page.get_by_role("button", name=button, exact=True).wait_for()
    page.wait_for_load_state()
    before = page.url
    press(page, button)
    page.wait_for_url(lambda url: "/jobs/" in url and url != before)
    return page.url.rpartition("/")[2]


def started(service, page, button):
    """The job that the button starts, once it has succeeded."""
    job = service.wait({"id": _next_job(page, button)})
    assert job["status"] == "succeeded", job["error"]
    return job


def submitted(service, page, button):
    """The request that the button makes. Its job is cancelled, to save the time."""
    return service.call("POST", f"/v1/jobs/{_next_job(page, button)}/cancel")["request"]


def tick(page, group, name):
    page.get_by_role("group", name=group).get_by_label(name).press("Space")


def unfold(page, summary):
    folded = page.locator("summary", has_text=summary)
    if not folded.evaluate("summary => summary.parentElement.open"):
        folded.press("Enter")
