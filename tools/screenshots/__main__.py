import argparse
import os
import shutil
import subprocess
import time
from pathlib import Path

from playwright.sync_api import Page, sync_playwright
from rig.installation import installation

IMAGES = Path(__file__).parents[2] / "docs/images"
# For the charts to fill, and the autoscaler to act.
WAIT_SECONDS = 240
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


def take(page: Page, url: str) -> None:
    # Or every picture would ask for one.
    page.goto(f"{url}/profile")
    for field in page.locator("input[autocomplete=new-password]").all():
        field.fill("only for the pictures")
    page.locator("form", has=page.locator("input[type=password]")).get_by_role("button").click()

    page.goto(url)
    page.screenshot(path=IMAGES / "overview.png")

    page.goto(f"{url}/savings")
    page.screenshot(path=IMAGES / "savings.png")

    page.goto(f"{url}/clusters/warehouse-etl")
    page.emulate_media(color_scheme="dark")
    page.screenshot(path=IMAGES / "cluster.png")
    page.emulate_media(color_scheme="light")

    page.get_by_role("link", name="Edit", exact=True).click()
    page.locator("[name='spec.core_instance_group.instance_count']").fill("8")
    page.locator("[name=labels]").fill("cost_centre=5120\nenv=prod")
    page.locator("[name='spec.step_concurrency_level']").fill("8")
    page.get_by_role("button", name="See the plan").click()
    page.screenshot(path=IMAGES / "plan.png")


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/screenshots")
    parser.add_argument("--binary", type=Path, required=True, help="the `muster` to run")
    found = (shutil.which(name) for name in ("chromium", "chromium-browser", "google-chrome"))
    chromium = os.environ.get("CHROMIUM") or next(filter(None, found))
    with installation(parser.parse_args().binary) as rig, sync_playwright() as playwright:
        _, api = rig.serve("--sandbox", "--sandbox-speed", "10")
        url = f"http://127.0.0.1:{api.port}"
        login = {"MUSTER_URL": url, "MUSTER_TOKEN": rig.token}
        subprocess.run([rig.binary, "sandbox", "seed"], env=rig.settings | login, check=True, stdout=subprocess.DEVNULL)
        time.sleep(WAIT_SECONDS)
        page = playwright.chromium.launch(executable_path=chromium, args=QUIET).new_page()
        page.set_viewport_size({"width": 1280, "height": 960})
        page.goto(rig.admin("link", "--public-url", url))
        take(page, url)


main()
