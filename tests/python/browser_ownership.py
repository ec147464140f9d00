"""Adoption, drift, replacement and going back. Expects two forgotten EMR clusters, and `etl` with drift."""

from chromium import URL, click, open_list, open_page, shoot
from playwright.sync_api import expect


def is_settled(page, revision):
    expect(page.get_by_role("definition").filter(has_text="History")).to_have_text(f"{revision} · History")
    expect(page.locator("#state")).to_have_text("running")


def adopt_two(page):
    click(page, "Adopt", "link")
    click(page, "Discover in aws-emr", "link")
    expect(page.get_by_role("checkbox", name="etl")).to_be_disabled()
    for name in ("one", "two"):
        page.get_by_role("checkbox", name=f"&lt;i&gt;{name}").check()
    page.get_by_label("Name for &lt;i&gt;two").fill("etl")
    page.get_by_label("Only watch them").check()
    click(page, "Dry run")
    expect(page.get_by_role("alert")).to_contain_text("1 of 2 cannot be adopted")
    expect(page.get_by_text("release_label: emr-7.14.0")).to_be_visible()
    expect(page.get_by_text("already has a live cluster")).to_be_visible()
    shoot(page, "discover")
    page.get_by_label("Name for &lt;i&gt;two").fill("second")
    click(page, "Adopt")
    expect(page.locator("#clusters").get_by_text("only watched")).to_have_count(2)
    shoot(page, "adopted")


def manage_and_forget(page):
    click(page, "second", "link")
    click(page, "Manage")
    click(page, "Stop managing", "link")
    shoot(page, "let-go")
    click(page, "Forget")
    expect(page.locator("#state")).to_have_text("forgotten")


def accept_drift_and_go_back(page):
    page.goto(f"{URL}/clusters/etl")
    expect(page.locator("#drift").get_by_role("row").last).to_contain_text("instance_count 2 4")
    shoot(page, "drift")
    click(page, "Accept")
    is_settled(page, 2)
    expect(page.locator("#drift")).to_be_empty()
    click(page, "History", "link")
    shoot(page, "revisions")
    click(page, "Go back to this")
    click(page, "Apply changes")
    is_settled(page, 3)
    expect(page.get_by_role("row", name="core")).to_contain_text("2 of 2")


def replace(page):
    click(page, "Edit", "link")
    page.locator("[name='spec.release_label']").fill("emr-7.6.0")
    click(page, "See the plan")
    expect(page.get_by_text("HDFS")).to_be_visible()
    page.get_by_label("to consent").fill("yes")
    click(page, "Replace cluster")
    expect(page.get_by_role("alert")).to_contain_text("type the cluster's name")
    shoot(page, "replace")
    page.get_by_label("to consent").fill("etl")
    click(page, "Replace cluster")
    is_settled(page, 4)


with open_page() as page:
    open_list(page)
    adopt_two(page)
    manage_and_forget(page)
    accept_drift_and_go_back(page)
    replace(page)
