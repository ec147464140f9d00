"""Secrets, previews and a login. Expects `etl` with the secret `hive`, the template `spark`, and a login's CODE."""

import os

from chromium import URL, click, open_list, open_page, shoot
from playwright.sync_api import expect


def secrets(page):
    page.goto(f"{URL}/teams/default")
    click(page, "Secrets", "link")
    page.get_by_label("New value of hive").fill("planted")
    click(page, "Set hive")
    expect(page.get_by_role("status")).to_contain_text("No cluster was changed")
    expect(page.get_by_role("row", name="hive")).to_contain_text("etl older value")
    page.get_by_label("Name", exact=True).fill("spare")
    page.get_by_label("Value", exact=True).fill("planted")
    click(page, "Add secret")
    expect(page.get_by_role("row", name="spare")).to_contain_text("Nothing")
    shoot(page, "secrets")
    assert "planted" not in page.content()
    click(page, "Delete spare")
    click(page, "Delete")
    expect(page.get_by_role("row", name="spare")).to_have_count(0)


def previews(page):
    page.goto(f"{URL}/teams/default/policy")
    page.locator("[name='max_nodes']").fill("2")
    click(page, "Preview")
    expect(page.locator("#preview")).to_contain_text("the team may have 2 nodes, and its clusters take 3")
    expect(page.locator("#preview")).to_contain_text("template default/spark")
    shoot(page, "policy-preview")
    click(page, "Save policy")
    expect(page.get_by_role("heading", name="Members")).to_be_visible()

    page.goto(f"{URL}/templates/spark/edit")
    editor = page.get_by_label("YAML or JSON")
    editor.fill(editor.input_value().replace("default: 2", "default: 1"))
    click(page, "Preview")
    expect(page.locator("#preview")).to_contain_text("with size=20, policy.max_nodes")
    shoot(page, "template-preview")
    click(page, "Save")
    expect(page.get_by_role("heading", name="Version 2 is saved")).to_be_visible()
    shoot(page, "template-saved")


def login(page):
    page.goto(f"{URL}/device")
    page.get_by_label("The code that").fill("BBBB-BBBB")
    click(page, "Continue")
    expect(page.get_by_role("alert")).to_contain_text("this code is wrong")
    page.get_by_label("The code that").fill(os.environ["CODE"].replace("-", " "))
    click(page, "Continue")
    expect(page.get_by_text("muster login on")).to_be_visible()
    shoot(page, "login")
    click(page, "Approve")
    expect(page.get_by_role("status")).to_contain_text("The command line is logged in")


with open_page() as page:
    open_list(page)
    for journey in (secrets, previews, login):
        journey(page)
