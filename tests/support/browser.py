import shutil

import pytest


@pytest.fixture
def browser():
    """For one test, since no other code can start an event loop while Playwright has one."""
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    offline = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=offline)


@pytest.fixture
def page(browser):
    """It fails the test on a script's error, and on anything that the content security policy blocks."""
    context, faults = browser.new_context(), []
    made = context.new_page()
    made.set_default_timeout(30_000)
    made.on("pageerror", faults.append)
    made.on("dialog", faults.append)
    made.on(
        "console", lambda message: "Content Security Policy" in message.text and faults.append(message.text)
    )
    yield made
    context.close()
    assert faults == []
