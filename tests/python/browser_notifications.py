"""Adds a webhook, tests it, tries a refused test again, and removes it. The receiver's URL comes as input."""

from chromium import LINK, URL, click, open_page, shoot
from playwright.sync_api import expect

RECEIVER = input()

with open_page() as page:
    page.goto(LINK)
    page.goto(f"{URL}/webhooks")
    expect(page.get_by_text("MUSTER_SMTP_URL")).to_be_visible()
    click(page, "Add a webhook", "link")
    page.get_by_label("Name").fill("pager")
    page.get_by_label("URL").fill(RECEIVER)
    page.get_by_label("Events").fill("job.failed\ncluster.faild")
    click(page, "Add")
    expect(page.get_by_role("alert")).to_contain_text("did you mean cluster.failed?")
    expect(page.get_by_label("Name")).to_have_value("pager")
    shoot(page, "webhook-refused")

    page.get_by_label("URL").fill(RECEIVER)
    page.get_by_label("Events").fill("job.failed\ncluster.failed")
    click(page, "Add")
    secret = page.locator("#secret").inner_text()
    page.get_by_text("Replace the signing secret").click()
    click(page, "Make a new secret")
    expect(page.locator("#secret")).not_to_have_text(secret)
    shoot(page, "webhook-secret")

    click(page, "Send a test")
    expect(page.get_by_text("status 503")).to_be_visible()
    shoot(page, "webhook")
    click(page, "Webhooks", "link")
    shoot(page, "webhooks")
    click(page, "Try now: webhook test")
    expect(page.locator("#live").get_by_text("succeeded")).to_be_visible()

    page.get_by_label("Enabled").uncheck()
    click(page, "Save")
    expect(page.get_by_role("row").filter(has_text="disabled")).to_contain_text("job.failed, cluster.failed")
    click(page, "pager", "link")
    page.get_by_text("Remove it").click()
    click(page, "Remove pager")
    expect(page.get_by_text("No channel or webhook yet")).to_be_visible()
