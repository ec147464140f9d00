"""Uploads in the step form, and the logs on a run's page. Expects `etl`, the sandbox in SANDBOX, and a run's id in RUN."""

import os

from chromium import URL, click, open_list, open_page, shoot
from playwright.sync_api import expect


def file(name, content):
    return {"name": name, "mimeType": "text/plain", "buffer": content}


def upload(page):
    page.goto(f"{URL}/clusters/etl/new-step")
    page.locator("details").evaluate_all("all => all.forEach(it => it.open = true)")
    page.locator("#upload-py_files").set_input_files(file("a b.py", b"a"))
    expect(page.locator(".upload .error")).to_contain_text("a b.py: ")
    page.locator("#upload-py_files").set_input_files([file("a.py", b"a"), file("b.py", b"b")])
    expect(page.get_by_text("Uploaded b.py")).to_be_visible()

    # A click on Submit during an upload waits for that upload.
    held = []
    page.route("**/files?*", lambda route: held.append(route))
    page.locator("#upload-file").set_input_files(file("my job.py", b"print(1)"))
    expect(page.get_by_role("progressbar")).to_be_visible()
    shoot(page, "step-upload")
    click(page, "Submit")
    held[0].continue_()
    expect(page.get_by_role("heading", level=1)).to_have_text("my job")


def follow(page):
    page.goto(f"{URL}/runs/{os.environ['RUN']}")
    tabs = page.get_by_role("navigation", name="Log")
    expect(tabs.locator("[aria-current]")).to_have_text("first: stdout")
    assert page.request.post(f"{os.environ['SANDBOX']}/_sandbox/clock", data={"advance_seconds": 10**7}).ok
    expect(page.get_by_role("log")).to_contain_text("argument: the second step")
    expect(page.get_by_role("log")).not_to_contain_text("argument: seconds=")
    expect(page.locator("#state")).to_have_text("succeeded")
    shoot(page, "run-logs")
    click(page, "first: stdout", "link")
    expect(page.locator("#log-status")).to_have_text("This is the end of the log.")
    expect(page.get_by_role("log")).not_to_contain_text("the second step")


with open_page() as page:
    open_list(page)
    upload(page)
    follow(page)
