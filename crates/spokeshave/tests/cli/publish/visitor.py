"""Does one job on the index's page in Chromium, as a visitor would. Arguments: JOB URL [MORE].

A job asserts what the page shows, and prints as JSON whatever the caller is to run.
"""

import json
import shutil
import sys
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

QUIET = "--disable-background-networking --disable-component-update --disable-sync --disable-quic --no-first-run"
URL, MORE = sys.argv[2], sys.argv[3:]
TORCH = "2.14.1+rocm7.2"
# The lines of ComfyUI's log that name versions, among others, as its users post them.
LOG = r"""[2026-06-23 11:37:28.703] ** Platform: Windows
[2026-06-23 11:37:28.703] ** Python executable: C:\Comfy & Co\python_embeded\python.exe
Total VRAM 16304 MB, total RAM 32405 MB
pytorch version: 2.15.0a0+rocm10.1.0a20260811
AMD arch: gfx1201
ROCm version: (7, 16)
Device: cuda:0 AMD Radeon RX 9070 XT : native
Python version: 3.13.7 (tags/v3.13.7:bcee1c3, Aug 14 2025, 14:15:11) [MSC v.1944 64 bit (AMD64)]
ComfyUI version: 0.3.67
"""


def field(name):
    return page.locator(f"form [name={name}]")


def choose(system="linux", torch=TORCH, gpu="rx 9070 xt"):
    field("os").select_option(system)
    field("python").select_option("3.12")
    field("torch").select_option(torch)
    field("gpu").fill(gpu)


def package(name):
    return page.locator("section", has=page.get_by_role("heading", name=name, exact=True))


def command(name):
    return package(name).locator("pre").first.inner_text()


def form():
    return [field(name).input_value() for name in ("os", "python", "torch", "sdk", "gpu")]


def paste(text):
    page.get_by_label("Paste here").fill(text)


def save_key(part):
    with page.expect_download() as download:
        part.get_by_role("link", name=".pub").click()
    download.value.save_as(download.value.suggested_filename)


def versions_command():
    field("os").select_option(MORE[0])
    return page.locator("#ask pre").inner_text()


def paste_output():
    paste(MORE[0])
    assert page.locator("#read").inner_text() == "The form is filled in.", MORE[0]
    return {"form": form(), "command": command("plain")}


def paste_log():
    paste(LOG.replace("\n", "\r\n"))
    nightly = "10.1.0a20260811"
    assert form() == ["windows", "3.13", f"2.15.0a0+rocm{nightly}", f"ROCm {nightly}", "AMD Radeon RX 9070 XT"]
    assert command("pure").startswith(r'"C:\Comfy & Co\python_embeded\python.exe" -s -m pip install'), command("pure")
    assert "Comfy" not in page.url
    paste("Device: cuda:0 NVIDIA GeForce RTX 4090 : cudaMallocAsync\npytorch version: 2.11.0+cu130")
    assert form()[2:] == ["2.11.0+cu130", "CUDA 13.0", "NVIDIA GeForce RTX 4090"]
    expect(page.locator("#read")).to_contain_text("except for System, Python")
    paste(LOG + LOG.replace("2.15.0a0", "2.16.0a0"))
    assert form()[2].startswith("2.16"), "a log of several starts ends with today's"
    paste("** Platform: Darwin\nPython version: 3.12.9 (main) [Clang 19.1.6 ]")
    expect(page.locator("#read")).to_contain_text("except for System")
    paste("hello")
    expect(page.locator("#read")).to_contain_text("No versions")


def no_wheel():
    choose(torch="2.13.0+rocm7.2", gpu="8060S")
    expect(package("plain")).to_contain_text("The wheel was withdrawn: it gives <b>NaN</b>")
    expect(package("plain")).to_contain_text("The nearest other wheel is plain-1.0+rocm.7.2.torch.2.14.1.gfx1151")
    expect(package("plain").locator("pre")).to_have_count(0)
    choose(gpu="RX 7900 XT")
    expect(package("plain")).to_contain_text("GPU: you chose gfx1100, and the nearest wheels are for gfx1151; gfx1200")
    expect(package("plain")).not_to_contain_text("torch: you chose")
    expect(package("plain")).not_to_contain_text("--build")
    expect(package("public")).to_contain_text(f"torch: you chose {TORCH}, and the nearest wheels are for 2.13.0+")
    expect(package("public")).to_contain_text("The nearest wheel is public-1.0+rocm.7.2.torch.2.13.0.gfx1100")
    save_key(package("public"))
    assert " --key " in command("public")
    field("interpreter").fill("~/my env/bin/python")
    assert "--python ~/'my env/bin/python' " in command("public"), command("public")
    field("interpreter").fill("")
    return command("public")


def links():
    choose()
    first, shared = form(), page.url
    page.goto(f"{URL}#os=windows&python=3.11&torch=2.13.0%2Brocm7.2&shell=PowerShell&interpreter=calc.exe")
    expect(field("python")).to_have_value("3.11")
    assert form() == ["windows", "3.11", "2.13.0+rocm7.2", "ROCm 7.2", ""]
    assert command("pure").startswith(r"& python_embeded\python.exe"), command("pure")
    page.go_back()
    expect(field("python")).to_have_value("3.12")
    assert (form(), page.url) == (first, shared)
    page.reload()
    assert form() == first and "gfx120x" in command("plain")
    page.goto(f"{URL}#os=linux&python=3.12&torch=2.11.0%2C+CUDA+13.0&gpu=&shell=sh")
    expect(field("sdk")).to_have_value("CUDA 13.0")


def pins():
    """Says which wheel of each package is offered for each torch."""
    offered = {}
    for torch in MORE:
        choose(torch="", gpu="gfx1100")
        paste(f"pytorch version: {torch}")
        names = [name for name in ("series", "stable", "other") if package(name).locator("tr.fits").count()]
        index = page.locator("#address a").get_attribute("href").split("/")[-2] if names else None
        offered[torch] = {"commands": {name: command(name) for name in names}, "index": index}
    expect(package("other")).to_contain_text("built elsewhere")
    choose(torch="2.13 and later", gpu="gfx1100")
    assert [package(name).locator("tr.fits").count() for name in ("series", "stable")] == [0, 1]
    return offered


def cards():
    expect(page.locator("tr.fits")).to_have_count(0)
    choose()
    expect(package("plain").locator("tr.fits")).to_have_count(1)
    index = page.locator("#address a").get_attribute("href")
    assert index.endswith("/simple/for-rocm7.2-torch2.14.1-gfx1201/") and page.request.get(index).ok
    field("gpu").fill("Radeon HD 7700")
    expect(page.locator("tr.fits")).to_have_count(0)
    expect(page.get_by_role("heading", name="Install")).to_have_count(0)
    expect(page.locator("#legend")).to_contain_text("fits your choice")
    for text, card in json.loads(Path(MORE[0]).read_text()).items():
        field("gpu").fill(text)
        said = page.locator("#status").inner_text()
        understood = card and "Understood as " + (f"{card[1]} ({card[0]})" if card[1] else card[0])
        assert said == understood if card else "not known" in said, (text, said)


def commands():
    seen = {}
    for system, shell in (("linux", "sh"), ("windows", "Command Prompt"), ("windows", "PowerShell")):
        choose(system)
        field("shell").select_option(shell)
        field("interpreter").fill(MORE[0] if MORE else "")
        seen[shell] = command("plain")
        assert ("winhelper" in seen[shell], "sys_platform" in seen[shell]) == (system == "windows", False), seen
    return seen


def rebuild():
    choose(torch="2.13.0+rocm7.2", gpu="gfx1100")
    for name in ("plain", "public"):
        package(name).get_by_text("Check or rebuild").first.click()
    private, public = package("plain").locator("details"), package("public").locator("details")
    for fact in ("more.patch", "rocm-system", "hip 7.2.0", "passed: ", "Only its publisher can rebuild it"):
        expect(private).to_contain_text(fact)
    expect(private).not_to_contain_text("reproduce")
    assert "anyone" not in page.locator("header").inner_text()
    addresses = public.locator("dl a").evaluate_all("links => links.map(link => link.href)")
    assert all(page.request.get(address).ok for address in addresses), addresses
    assert [any(address.endswith(end) for address in addresses) for end in (".sigstore.json", ".tar.gz")] == [True] * 2
    save_key(public)
    return {"facts": public.inner_text(), "command": public.locator("pre").inner_text()}


def phone():
    page.set_viewport_size({"width": 360, "height": 740})
    choose()
    package("plain").get_by_text("Check or rebuild").click()
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    for title in ("GPU", "Python"):
        boxes = [cell.bounding_box() for cell in package("plain").locator(f"td[data-title={title}]").all()]
        assert len(boxes) == 4 and all(0 <= box["x"] < box["x"] + box["width"] <= 360 for box in boxes), boxes


def copy():
    page.clock.install()
    choose()
    button = package("plain").get_by_role("button").first
    button.click()
    expect(button).to_have_text("Copied")
    assert page.evaluate("navigator.clipboard.readText()") == command("plain")
    page.clock.fast_forward(5000)
    expect(button).to_have_text("Copy")
    page.context.clear_permissions()
    page.context.grant_permissions([])
    button.click()
    expect(button).to_contain_text("Not copied")
    assert page.evaluate("getSelection().toString()").strip() == command("plain")


def markup():
    choose()
    assert page.locator("main img, main b, main script").count() == 0
    page.get_by_text("Find your versions").click()
    page.screenshot(path=MORE[0], full_page=True)
    return {"summary": package("plain").locator("p.summary").inner_text(), "command": command("plain")}


def size():
    choose()
    return {"elements": page.locator("main *").count(), "command": command("package-49")}


with sync_playwright() as playwright:
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET.split())
    page = browser.new_page(viewport={"width": 1060, "height": 700}, permissions=["clipboard-read", "clipboard-write"])
    errors = []
    page.on("pageerror", lambda error: errors.append(str(error)))
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))
    page.route("**/favicon.ico", lambda route: route.fulfill(status=204))
    page.goto(URL)
    assert not errors, errors
    print(json.dumps(globals()[sys.argv[1]]()))
    assert not errors, errors
