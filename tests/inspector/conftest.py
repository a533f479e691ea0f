import pytest
from playwright.sync_api import expect

from support.server import Server

expect.set_options(timeout=15_000)


@pytest.fixture(scope="module")
def demo():
    with Server() as server:
        yield server


@pytest.fixture
def page(browser):
    """A page that must throw nothing and break no rule of its policy."""
    faults = []
    with browser.new_context(viewport={"width": 1360, "height": 820}) as context:
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error.message))
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        yield page
    assert faults == []
