"""From signing in to terminating, on every kind."""

from chromium import LINK, URL, click, open_page, shoot
from playwright.sync_api import expect

PASSWORD = "a long test password"


def sign_in(page, password=PASSWORD):
    page.get_by_label("Name").fill("admin")
    page.get_by_label("Password").fill(password)
    click(page, "Sign in")


def set_password_and_sign_in(page):
    page.goto(LINK)
    shoot(page, "empty")
    click(page, "Set a password", "link")
    page.get_by_label("New password").fill(PASSWORD)
    click(page, "Set password")
    expect(page.get_by_text("The password is set")).to_be_visible()
    shoot(page, "profile")
    click(page, "Sign out")
    sign_in(page, "not the password")
    expect(page.get_by_role("alert")).to_contain_text("wrong")
    shoot(page, "sign-in")
    sign_in(page)
    expect(page.get_by_role("heading", name="Overview", exact=True)).to_be_visible()


def open_form(page, name):
    page.goto(f"{URL}/clusters")
    click(page, "New cluster", "link")
    shoot(page, "kinds")
    click(page, "Choose Amazon EMR", "link")
    page.locator("[name=name]").fill(name)


def create(page):
    open_form(page, "from-browser")
    count = page.locator("[name='spec.core_instance_group.instance_count']")
    count.fill("two")
    click(page, "See the plan")
    expect(count).to_have_accessible_description('expected a whole number, found "two" How many nodes.')
    expect(page.locator("[name=name]")).to_have_value("from-browser")
    shoot(page, "form")
    count.fill("2")
    click(page, "See the plan")
    expect(page.get_by_role("row", name="spec.core_instance_group.instance_count")).to_contain_text("2")
    shoot(page, "plan")
    click(page, "Create cluster")
    # From here on nothing reloads the page, so whatever changes on it came live.
    expect(page.locator("#state")).to_have_text("running")
    expect(page.get_by_text("simulated").first).to_be_visible()


def scale(page):
    page.get_by_label("Size of core").fill("5")
    expect(page.get_by_role("row", name="core")).to_contain_text("+$0.751/h, to $1.50/h in all")
    click(page, "Scale core")
    shoot(page, "scaling")
    expect(page.get_by_role("row", name="core")).to_contain_text("5 of 5")
    expect(page.locator("#state")).to_have_text("running")
    shoot(page, "cluster")


def edit_while_typing_elsewhere(page):
    page.get_by_label("Size of core").fill("77")
    other = page.context.new_page()
    other.goto(page.url)
    click(other, "Edit", "link")
    click(other, "YAML")
    yaml = other.get_by_label("YAML or JSON")
    yaml.fill(yaml.input_value() + "description: <b>edited</b>\n")
    shoot(other, "edit")
    click(other, "See the plan")
    click(other, "Apply changes")
    # Chromium can miss the order to close a tab that is navigating, and Playwright then waits for ever.
    expect(other.locator("#state")).to_be_visible()
    other.close()
    expect(page.locator(".lead")).to_have_text("<b>edited</b>")
    expect(page.get_by_label("Size of core")).to_have_value("77")
    expect(page.get_by_label("Size of core")).to_be_focused()


def look_around(page):
    cluster = page.url
    for path, text in [
        (f"{cluster}/nodes", "m5.xlarge"),
        ("clusters", "6 of 6"),
        ("jobs", "Scale"),
        ("accounts", "ok"),
    ]:
        page.goto(path if path.startswith("http") else f"{URL}/{path}")
        expect(page.get_by_role("table")).to_contain_text(text)
        shoot(page, path.rsplit("/", 1)[-1])
    click(page, "Connect Amazon EMR", "link")
    shoot(page, "account")
    page.goto(f"{URL}/docs")
    expect(page.get_by_text("Resize a node group")).to_be_visible()
    shoot(page, "docs")
    page.goto(cluster)


def terminate(page, name):
    click(page, "Terminate", "link")
    page.get_by_label("to confirm").fill("something else")
    click(page, "Terminate")
    expect(page.get_by_role("alert")).to_contain_text(name)
    shoot(page, "terminate")
    page.get_by_label("to confirm").fill(name)
    click(page, "Terminate")


def each_kind(page):
    """Creates a cluster from each kind's form as it comes, and scales its last group by one."""
    page.goto(f"{URL}/new")
    for form in [link.get_attribute("href") for link in page.get_by_role("link", name="Choose").all()]:
        kind = form.rsplit("/", 1)[-1]
        page.goto(URL + form)
        page.locator("[name=name]").fill(kind)
        shoot(page, f"form-{kind}")
        click(page, "See the plan")
        expect(page.get_by_role("heading", level=1)).to_have_text(f"Plan for {kind}")
        click(page, "Create cluster")
        expect(page.locator("#state")).to_have_text("running")

        row = page.get_by_role("row").filter(has=page.get_by_role("spinbutton")).last
        size = int(row.get_by_role("spinbutton").input_value()) + 1
        row.get_by_role("spinbutton").fill(str(size))
        row.get_by_role("button").click()
        expect(row).to_contain_text(f"{size} of {size}")
        expect(page.locator("#state")).to_have_text("running")
        shoot(page, f"cluster-{kind}")
        if page.get_by_role("button", name="Stop", exact=True).count():
            for action, state in [("Stop", "stopped"), ("Start", "running")]:
                click(page, action)
                if action == "Stop":
                    expect(page.get_by_text("any work that is running fails")).to_be_visible()
                    click(page, action)
                expect(page.locator("#state")).to_have_text(state)
        terminate(page, kind)
        expect(page.locator("#state")).to_have_text("terminated")


def reload_until(page, nodes):
    for _ in range(600):
        if page.locator("#state").inner_text() == "running" and nodes in page.locator("#totals").inner_text():
            return
        page.wait_for_timeout(100)
        page.reload()
    raise AssertionError(f"the cluster never ran with {nodes}")


def without_javascript(browser):
    page = browser.new_context(java_script_enabled=False).new_page()
    page.goto(URL)
    sign_in(page)
    open_form(page, "no-script")
    page.locator("[name='spec.core_instance_group.instance_count']").fill("2")
    click(page, "See the plan")
    click(page, "Create cluster")
    reload_until(page, "3 of 3")
    page.get_by_label("Size of core").fill("4")
    click(page, "Scale core")
    reload_until(page, "5 of 5")
    terminate(page, "no-script")
    expect(page.locator("#state")).to_contain_text("terminat")


with open_page() as page:
    set_password_and_sign_in(page)
    create(page)
    scale(page)
    edit_while_typing_elsewhere(page)
    look_around(page)
    terminate(page, "from-browser")
    expect(page.locator("#state")).to_have_text("terminated")
    each_kind(page)
    without_javascript(page.context.browser)
