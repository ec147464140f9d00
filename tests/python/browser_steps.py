"""A step from its form to its cancel, and one that fails. Expects `etl`, and the sandbox's stopped clock in SANDBOX."""

import os

from chromium import URL, click, open_list, open_page, shoot
from playwright.sync_api import expect

HOSTILE = '</pre><img src=x onerror="document.title=1"> "é€" $(x)'
AT_BOTTOM = "log => log.scrollHeight - log.scrollTop - log.clientHeight < 2"


def set_clock(page, **clock):
    assert page.request.post(f"{os.environ['SANDBOX']}/_sandbox/clock", data=clock).ok


def shoot_both(page, name):
    shoot(page, name)
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), f"{name} is too wide for a phone"
    shoot(page, f"{name}-narrow")
    page.set_viewport_size({"width": 1280, "height": 800})


def fill(page, name, arguments):
    page.goto(f"{URL}/clusters/etl")
    click(page, "Submit a step", "link")
    page.get_by_label("Name").fill(name)
    page.get_by_label("Type").select_option("pyspark")
    page.locator("#file").fill("s3://etl/load.py")
    page.get_by_label("Args").fill("\n".join(arguments))


def submit(page):
    # A line for each second.
    fill(page, "<b>load</b>", [HOSTILE, "seconds=100000", "lines=100000"])
    page.locator("#file").fill("-x")
    click(page, "Submit")
    expect(page.locator("#file-notes")).to_contain_text("must not start with")
    shoot_both(page, "step-form")
    page.locator("#file").fill("s3://etl/load.py")
    click(page, "Submit")
    expect(page.get_by_role("heading", level=1)).to_have_text("<b>load</b>")
    expect(page.locator("#live")).to_contain_text("Provider id")


def grow(page, log, seconds):
    before = log.text_content()
    set_clock(page, advance_seconds=seconds)
    page.wait_for_function("([log, before]) => log.textContent !== before", arg=[log.element_handle(), before])


def assert_no_gap(log):
    numbers = [int(line.split()[1]) for line in log.text_content().split("\n")[:-1] if line.startswith("line ")]
    assert numbers == list(range(numbers[0], numbers[-1] + 1)), "a line is lost or repeated"
    return numbers


def follow(page):
    log = page.get_by_role("log")
    set_clock(page, advance_seconds=100)
    expect(page.locator("#state")).to_have_text("running")
    grow(page, log, 300)
    expect(log).to_contain_text(f"argument: {HOSTILE}")
    expect(log).to_contain_text("line 5 of")
    assert log.evaluate(AT_BOTTOM) and log.evaluate("log => log.children.length") == 0
    shoot_both(page, "step-running")

    # The server draws the end, and the script goes on from there. It lets a reader who has scrolled up be.
    page.reload()
    expect(page.locator("#log-status")).to_have_text("Following.")
    log.evaluate("log => { log.scrollTop = 40 }")
    grow(page, log, 300)
    assert log.evaluate("log => log.scrollTop") == 40
    assert_no_gap(log)

    log.evaluate("log => { log.scrollTop = log.scrollHeight }")
    print("restart", flush=True)
    expect(page.locator("#log-status")).to_contain_text("The connection was lost")
    grow(page, log, 300)
    assert_no_gap(log)

    set_clock(page, advance_seconds=20_000)
    expect(log).to_contain_text("line 20000 of")
    assert assert_no_gap(log)[0] > 1 and len(log.text_content()) <= 200_000 and log.evaluate(AT_BOTTOM)


def cancel(page):
    click(page, "Cancel")
    click(page, "Cancel the step")


def cancel_and_run_again(page):
    first = page.url
    cancel(page)
    set_clock(page, speed=100)
    expect(page.locator("#state")).to_have_text("cancelled")
    expect(page.locator("#log-status")).to_have_text("This is the end of the log.")
    click(page, "Run again")
    expect(page.locator("#state")).to_have_text("running")
    assert page.url != first
    cancel(page)


def fail(page):
    fill(page, "report", ["fail", "seconds=200"])
    click(page, "Submit")
    expect(page.locator("#state")).to_have_text("failed")
    click(page, "stderr", "link")
    expect(page.get_by_role("log")).to_contain_text("RuntimeError")
    shoot_both(page, "step-failed")
    click(page, "Steps", "link")
    shoot_both(page, "steps")
    click(page, "Summary", "link")
    expect(page.locator("#steps").get_by_role("row")).to_have_count(4)
    shoot_both(page, "cluster-steps")


with open_page(outage=True) as page:
    open_list(page)
    submit(page)
    follow(page)
    cancel_and_run_again(page)
    fail(page)
