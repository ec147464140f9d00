"""A member launches a cluster from the template `Spark`, and then gives it more workers.

Before that, a maintainer copies a starter. Their sign-in link comes on standard input.
"""

from chromium import LINK, URL, click, open_page, shoot
from playwright.sync_api import expect


def copy_a_starter(page):
    click(page, "Templates", "link")
    click(page, "Copy emr-spot-batch", "link")
    yaml = page.get_by_label("YAML or JSON")
    yaml.fill(yaml.input_value().replace("max: 40", "max: 40000"))
    click(page, "Save")
    expect(page.get_by_role("alert")).to_contain_text("parameters[0].max")
    shoot(page, "template-editor")
    yaml.fill(yaml.input_value().replace("max: 40000", "max: 12"))
    click(page, "Save")
    expect(page.get_by_text("Takes 0 to 12.")).to_be_visible()
    shoot(page, "template-managed")
    click(page, "Edit", "link")
    click(page, "Save")
    click(page, "Versions", "link")
    expect(page.get_by_role("rowheader")).to_have_text(["Version 1 newest"])
    shoot(page, "template-versions")
    page.go_back()
    click(page, "Delete", "link")
    shoot(page, "template-delete")
    click(page, "Keep it", "link")
    page.goto(f"{URL}/templates")
    shoot(page, "templates")


def launch(page):
    page.goto(f"{URL}/new")
    click(page, "a template", "link")
    click(page, "Spark", "link")
    expect(page.get_by_label("Team")).to_have_count(0)
    expect(page.get_by_label("Account")).to_have_count(0)
    expect(page.get_by_text("Takes 1 to 8.")).to_be_visible()
    page.get_by_label("Name").fill("My Spark")
    page.get_by_label("Workers").fill("3")
    page.get_by_label("Machine").select_option("r5.xlarge")
    click(page, "See the cost")
    expect(page.get_by_role("alert")).to_contain_text("starting with a letter")
    shoot(page, "template")
    page.get_by_label("Name").fill("my-spark")
    click(page, "See the cost")
    click(page, "Go back and edit")
    expect(page.get_by_label("Workers")).to_have_value("3")
    click(page, "See the cost")
    expect(page.locator("#cost")).to_contain_text("$")
    expect(page.get_by_text("spec.release_label")).to_be_hidden()
    shoot(page, "template-plan")
    click(page, "Launch")
    expect(page.locator("#state")).to_have_text("running")


def grow(page):
    expect(page.get_by_text("spark, version 1")).to_be_visible()
    click(page, "Change the values", "link")
    expect(page.get_by_label("Machine")).to_have_value("r5.xlarge")
    page.get_by_label("Workers").fill("4")
    click(page, "See the cost")
    click(page, "Apply changes")
    expect(page.get_by_role("row", name="core")).to_contain_text("4 of 4")


with open_page() as page:
    page.goto(input())
    copy_a_starter(page)
    page.goto(LINK)
    launch(page)
    grow(page)
