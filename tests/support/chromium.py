"""A real browser, for the tests of the report and the review page."""

import pytest
from support.summaries import tool


@pytest.fixture(scope="module")
def browser():
    chromium = tool("chromium")
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        # Allure's page asks for an analytics script: no name may resolve.
        args = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
        yield playwright.chromium.launch(executable_path=chromium, args=args)


@pytest.fixture
def expect(browser):
    from playwright.sync_api import expect

    return expect


def fits(page, selector="html"):
    return page.eval_on_selector(selector, "box => box.scrollWidth <= box.clientWidth")
