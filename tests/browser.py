"""Headless Chromium for tests of pages: `from tests.browser import browser, page  # noqa: F401`.

Playwright's synchronous API keeps an event loop running in this thread while the browser is open. So the
browser lasts for one module, whose tests cannot be async; `off_thread` runs a coroutine there.
"""

import asyncio
import shutil
from collections.abc import Coroutine, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import Browser, expect, sync_playwright

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
# These replace Playwright's list, so its features that use the network are named again.
_ONLINE = (
    "AimEnabled,HttpsUpgrades,MediaRouter,NetworkTimeServiceQuerying,OptimizationHints,PreconnectToSearch"
)
# The browser's own toolbar is a web page, which with a new process for each address doubles a test's cost.
_COSTLY = (
    "InitialWebUI,WebUIOmniboxPopup,WebUIOmniboxAimPopup,WebUIReloadButton,PaintHolding,BackForwardCache,"
    "RenderDocument,ProactivelySwapBrowsingInstance,SpareRendererForSitePerProcess"
)
QUIET = [
    f"--disable-features={_ONLINE},{_COSTLY}",
    "--disable-site-isolation-trials",
    "--process-per-site",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


def off_thread(coroutine: Coroutine[Any, Any, Any]) -> Any:
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(asyncio.run, coroutine).result()


@contextmanager
def chromium() -> Iterator[Browser]:
    """The system's Chromium, which can reach nothing but 127.0.0.1."""
    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET)
        try:
            yield launched
        finally:
            launched.close()


@pytest.fixture(scope="module")
def browser() -> Iterator[Browser]:
    if not CHROMIUM:
        pytest.skip("Chromium is not installed")
    with chromium() as launched:
        yield launched


@pytest.fixture
def page(browser: Any) -> Iterator[Any]:
    """Fails the test on a script's error or warning, a breach of the page's policy or a request to a host.

    A test that expects one takes it out of `page.faults`. A module's tests share one tab, left blank by each.
    """
    tab = browser.contexts[0].pages[0] if browser.contexts else _watched(browser.new_page())
    tab.set_viewport_size({"width": 1440, "height": 900})
    tab.faults.clear()
    yield tab
    tab.evaluate("() => { try { localStorage.clear() } catch {} }")  # a blank page has no storage
    tab.goto("about:blank")
    assert not tab.faults


def _watched(tab: Any) -> Any:
    tab.set_default_timeout(15_000)
    expect.set_options(timeout=15_000)
    faults: list[Any] = []
    tab.faults = faults
    tab.on("pageerror", lambda error: faults.append(str(error)))
    tab.on("console", lambda said: said.type in ("error", "warning") and faults.append(said.text))
    tab.on("request", lambda r: urlsplit(r.url).hostname in (None, "127.0.0.1") or faults.append(r.url))
    return tab
