"""Double clicks, reloads, Back, a sign-in that ends, and a live page under a form. An API token comes as input."""

import re

from chromium import LINK, URL, click, open_page
from playwright.sync_api import expect

API = {"Authorization": f"Bearer {input()}"}
PASSWORD = "a long test password"
COUNT = "[name='spec.core_instance_group.instance_count']"


def click_twice(page, name):
    """The first click reaches the server, and its answer never reaches the page."""
    button = page.get_by_role("button", name=name, exact=True)
    send = """it => fetch(it.formAction === location.href ? it.form.action : it.formAction,
        {method: "POST", body: new URLSearchParams(new FormData(it.form, it)), redirect: "manual"}).then(() => null)"""
    button.evaluate(send)
    button.click()


def add_a_user(page):
    page.goto(f"{URL}/users")
    page.get_by_label("Name").fill("ada")
    click_twice(page, "Add user")
    link = page.locator("#invitation").inner_text()
    page.reload()
    expect(page.locator("#invitation")).to_have_text(link)


def go_back_through_the_editor(page):
    page.goto(f"{URL}/new/aws-emr")
    page.locator("[name=name]").fill("twice")
    page.get_by_text("Task instance groups", exact=True).click()
    click(page, "Add task instance group")
    page.locator("[name='spec.task_instance_groups[0].name']").fill("burst")
    page.locator("[name='spec.task_instance_groups[0].instance_type']").fill("m5.xlarge")
    page.locator(COUNT).fill("3")
    click(page, "See the plan")
    expect(page.get_by_role("heading", level=1)).to_have_text("Plan for twice")
    page.reload()
    page.go_back()
    expect(page.locator(COUNT)).to_have_value("3")
    page.go_back()
    expect(page.locator("[name=name]")).to_have_value("twice")
    page.go_forward()
    page.go_forward()
    click_twice(page, "Create cluster")
    expect(page.locator("#state")).to_have_text("running")
    page.go_back()
    click(page, "Create cluster")
    expect(page.locator("#state")).to_have_text("running")


def lose_the_sign_in(page):
    page.goto(f"{URL}/profile")
    page.get_by_label("New password").fill(PASSWORD)
    click_twice(page, "Set password")
    expect(page.get_by_text("The password is set")).to_be_visible()
    page.goto(f"{URL}/teams/default/policy")
    page.get_by_label("Max nodes").fill("77")
    page.context.clear_cookies()
    click(page, "Save policy")
    page.get_by_label("Name").fill("admin")
    page.get_by_label("Password").fill(PASSWORD)
    click(page, "Sign in")
    expect(page.get_by_role("alert")).to_contain_text("Your sign-in had ended")
    expect(page.get_by_label("Max nodes")).to_have_value("77")
    click(page, "Save policy")
    expect(page.get_by_role("heading", level=1)).to_have_text("default")


def follow_a_size(page):
    page.goto(f"{URL}/clusters/etl")
    size = page.get_by_label("Size of core")
    size.fill("20000")
    click(page, "Scale core")
    expect(page.get_by_role("alert")).to_be_visible()
    assert "/scale" not in page.url
    page.request.post(f"{URL}/api/v1/clusters/etl/refresh", headers=API)
    expect(page.locator("#facts")).to_contain_text(re.compile("refresh", re.IGNORECASE))
    expect(size).to_have_value("20000")
    size.fill("9")
    size.blur()
    page.request.post(f"{URL}/api/v1/clusters/etl/scale", headers=API, data={"group": "core", "count": 4})
    expect(size).to_have_value("4")


def read_a_time(page):
    page.request.post(f"{URL}/api/v1/tokens", headers=API, data={"name": "short", "expires_in": "88m"})
    page.goto(f"{URL}/profile")
    expect(page.get_by_role("row", name="short")).to_contain_text(re.compile(r"\d\d:\d\d \(in 1 h \d+ min\)"))


def fit_a_long_name(page):
    name = "a" * 50
    page.request.post(f"{URL}/api/v1/users", headers=API, data={"name": name})
    page.request.put(f"{URL}/api/v1/teams/default/members/{name}", headers=API, data={"role": "member"})
    page.goto(f"{URL}/teams/default")
    expect(page.get_by_role("button", name=f"Remove {name}")).to_be_visible()
    assert page.locator(".table").evaluate("it => it.scrollWidth <= it.clientWidth")


with open_page() as page:
    page.goto(LINK)
    add_a_user(page)
    go_back_through_the_editor(page)
    lose_the_sign_in(page)
    follow_a_size(page)
    read_a_time(page)
    fit_a_long_name(page)
