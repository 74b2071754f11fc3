import pytest

from tests.support.browser import Viewer, chromium


# Playwright keeps an event loop running, which must be gone before other modules' tests start.
@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def visit(browser):
    """`visit(replica)` opens its page. Any fault on that page fails the test."""
    viewers = []

    def open_page(replica, **options):
        viewers.append(Viewer(browser, replica.url, **options))
        return viewers[-1]

    yield open_page
    for viewer in viewers:
        viewer.close()
    assert [fault for viewer in viewers for fault in viewer.faults] == []
