"""From the empty overview to the Savings page, as a new user would go. Reads an account's settings on standard input."""

import json
import re
import sys

from chromium import LINK, URL, click, open_page, shoot, unfold
from playwright.sync_api import expect

account = json.load(sys.stdin)

with open_page() as page:
    page.goto(LINK)
    shoot(page, "estate-empty")
    page.get_by_role("link", name="Look at what you already run").click()
    shoot(page, "estate-kinds")
    page.locator("a[href^='/accounts/new/aws-emr']").click()
    expect(page.locator("#policy")).to_contain_text("ListClusters")
    expect(page.locator("#policy")).not_to_contain_text("Terminate")
    page.locator("[name='credentials.type']").select_option("keys")
    for name, value in account.items():
        unfold(page, name).fill(value)
    shoot(page, "estate-connect")
    click(page, "Connect")

    expect(page.locator("#count")).to_contain_text("9 clusters (9 only watched), 68 nodes")
    page.get_by_label("Release").fill("emr-6")
    page.get_by_label("Count by").select_option("region")
    click(page, "Search")
    expect(page.locator("#counts tbody tr")).to_have_text(re.compile(r"us-east-1\s*1\s*1\s*4\s*\$0.863/h"))
    shoot(page, "estate-inventory")
    with page.expect_download() as download:
        click(page, "Download as CSV", "link")
    assert len(download.value.path().read_text().splitlines()) == 2

    click(page, "Savings", "link")
    idle = page.locator(".finding[data-key$='-idle']")
    expect(idle).to_contain_text("aws emr terminate-clusters")
    shoot(page, "estate-savings")
    idle.get_by_label("Reason to dismiss").fill("<b>Audit</b> needs it")
    idle.get_by_role("button", name="Dismiss").click()
    expect(idle).to_have_count(0)
    page.get_by_label("Dismissed").check()
    click(page, "Show")
    expect(idle).to_contain_text("<b>Audit</b> needs it")
    click(page, "Restore")
    expect(page.get_by_text("Nothing is dismissed")).to_be_visible()

    page.goto(f"{URL}/savings?type=on_demand_tasks")
    click(page, "See the plan", "link")
    expect(page.locator("main")).to_contain_text("read-only")
    shoot(page, "estate-plan")
    page.goto(f"{URL}/accounts/{account['name']}")
    expect(page.locator("#watching")).to_contain_text("7 live clusters")
    shoot(page, "estate-account")
