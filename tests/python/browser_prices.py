"""An admin uploads prices from a file and by pasting, has another region read, and removes an upload."""

from chromium import LINK, URL, click, open_page, shoot
from playwright.sync_api import expect

SAVED = "Prices\r\nInstance type\tOn demand\t<i>Note</i>\r\nm5.xlarge\t0,75\t\r\n".encode("utf-16")


def upload_a_file(page):
    page.get_by_text("Upload a CSV file").click()
    page.get_by_label("File", exact=True).set_input_files({"name": "a.csv", "mimeType": "text/csv", "buffer": SAVED})
    click(page, "Upload")
    expect(page.get_by_role("row", name="m5.xlarge")).to_contain_text("$0.2400 → $0.7980")
    shoot(page, "prices-preview")
    click(page, "Use these prices")
    expect(page.get_by_text("Uploaded 1 price for aws-emr")).to_be_visible()
    expect(page.get_by_text("Ignored columns: <i>Note</i>.")).to_be_visible()
    page.get_by_label("Instance type").fill("m5.xlarge")
    click(page, "Search")
    expect(page.get_by_role("cell", name="$0.7980")).to_be_visible()


def paste(page):
    page.get_by_text("Upload a CSV file").click()
    page.get_by_label("Kind").select_option("byteplus-emr")
    cells, typed = page.get_by_label("Or paste the cells"), "type;price\necs.g3i.xlarge;0,30 €"
    cells.fill(typed)
    click(page, "Upload")
    expect(page.get_by_role("alert")).to_contain_text("line 2")
    expect(cells).to_have_value(typed)
    shoot(page, "prices-refused")
    cells.fill(typed.replace("€", "$"))
    click(page, "Upload")
    click(page, "Use these prices")
    expect(page.get_by_text("Uploaded 1 price for byteplus-emr")).to_be_visible()


def read_another_region(page):
    page.get_by_text("Read another region").click()
    page.get_by_label("Region", exact=True).fill("eu-west-1")
    click(page, "Read prices")
    expect(page.get_by_role("cell", name="eu-west-1", exact=True)).to_be_visible()


with open_page() as page:
    page.goto(LINK)
    page.goto(f"{URL}/prices")
    upload_a_file(page)
    paste(page)
    read_another_region(page)
    click(page, "Remove the upload for aws-emr")
    click(page, "Remove")
    expect(page.get_by_role("heading", name="Sources")).to_be_visible()
    expect(page.get_by_text("Every aws-emr account")).to_have_count(0)
    shoot(page, "prices")
