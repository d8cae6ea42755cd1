"""Uses the index's page as a visitor would, and prints what it showed, as JSON. Arguments: URL PICTURE."""

import json
import shutil
import sys

from playwright.sync_api import sync_playwright

QUIET = "--disable-background-networking --disable-component-update --disable-sync --disable-quic --no-first-run"
seen = {"errors": []}
with sync_playwright() as playwright:
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET.split())
    page = browser.new_page(viewport={"width": 1060, "height": 700}, permissions=["clipboard-read", "clipboard-write"])
    page.on("pageerror", lambda error: seen["errors"].append(str(error)))
    page.on("console", lambda message: message.type == "error" and seen["errors"].append(message.text))
    page.route("**/favicon.ico", lambda route: route.fulfill(status=204))
    page.goto(sys.argv[1])
    seen["commands before"] = page.locator("pre").count()
    page.get_by_label("System").select_option("linux")
    page.get_by_label("Python").select_option("3.12")
    page.get_by_label("torch").select_option("2.14.1+rocm7.2")
    page.get_by_label("GPU").fill("rx 9070 xt")
    page.get_by_role("button", name="Copy").first.click()
    page.get_by_role("button", name="Copied").wait_for()
    seen["sh"] = page.evaluate("navigator.clipboard.readText()")
    page.get_by_label("Shell").select_option("PowerShell")
    page.reload()
    seen["powershell"] = page.locator("pre").first.inner_text()
    seen["summary"] = page.locator("p.summary").first.inner_text()
    seen["markup"] = page.locator("main img, main b, main script").count()
    seen["fitting rows"] = page.locator("tr.fits").all_inner_texts()
    page.locator("summary").first.click()
    seen["details"] = page.locator("dl").first.inner_text()
    seen["links"] = page.locator("dl a").evaluate_all("links => links.map(link => link.href)")
    page.screenshot(path=sys.argv[2], full_page=True)
    page.get_by_label("GPU").fill("RTX 4090")
    seen["for another card"] = page.locator("section").first.inner_text()
print(json.dumps(seen))
