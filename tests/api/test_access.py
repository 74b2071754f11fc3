import re
from unittest.mock import Mock

import httpx
import pytest
from playwright.sync_api import expect, sync_playwright
from pydantic import ValidationError

from kref.api.access import SESSION_SECONDS, Token, guarded_address
from kref.api.server import listen
from kref.schemas.errors import SettingsError
from kref.schemas.settings import Settings
from tests.support.servers import ROOT, program
from tests.support.service import Replica

TOKEN = "correct-horse+battery&staple"
BEARER = {"authorization": f"Bearer {TOKEN}"}
WALL = "http://wall.localhost:9"


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("guarded")
    with Replica(folder, "--allow-origin", WALL, env={"KREF_TOKEN": f"{TOKEN}\n"}) as replica:
        yield replica
        assert "horse" not in replica.log


@pytest.fixture
def browser():
    with sync_playwright() as playwright:
        path = program("chromium", "Run scripts/install-tools.sh.")
        with playwright.chromium.launch(executable_path=path).new_context() as context:
            yield context


@pytest.mark.parametrize("address", ["0.0.0.0", "::", "192.0.2.1"])
@pytest.mark.parametrize("token", [None, "short"])
def test_an_address_beyond_loopback_needs_a_long_token(address, token):
    with pytest.raises(SettingsError, match="KREF_TOKEN"):
        guarded_address(Settings(host=address, token=token))
    guarded_address(Settings(host=address, token=TOKEN))


def test_the_rule_is_applied_before_anything_is_bound(monkeypatch):
    create_server = Mock()
    monkeypatch.setattr("socket.create_server", create_server)
    with pytest.raises(SettingsError):
        listen(Settings(host="0.0.0.0"))
    listen(Settings(host="localhost"))
    assert [call.args for call in create_server.call_args_list] == [(("127.0.0.1", 8000),)]


@pytest.mark.parametrize("ipv6", [True, False])
def test_the_images_host_is_every_address_of_the_kinds_that_the_machine_has(monkeypatch, ipv6):
    monkeypatch.setattr("socket.create_server", create_server := Mock())
    monkeypatch.setattr("socket.has_dualstack_ipv6", lambda: ipv6)
    (host,) = re.findall(r"KREF_HOST=(\S+)", (ROOT / "deploy/Dockerfile").read_text())

    listen(Settings(host=host, token=TOKEN))

    (address,), options = create_server.call_args
    assert (address[0], options.get("dualstack_ipv6")) == (("::", True) if ipv6 else ("", None))


@pytest.mark.parametrize("bad", [{"token": " "}, {"token": "pass word"}, {"allow_origin": ["*"]}])
def test_a_setting_that_would_not_guard_is_refused_without_showing_the_token(bad):
    with pytest.raises(ValidationError) as raised:
        Settings(**bad)
    assert "pass word" not in str(raised.value)


def test_a_session_needs_the_same_token_and_expires():
    session = Token(TOKEN, clock=lambda: 0).new_session()
    assert Token(TOKEN, clock=lambda: SESSION_SECONDS - 1).honours(session)
    assert not Token(TOKEN, clock=lambda: SESSION_SECONDS).honours(session)
    assert not Token("another", clock=lambda: 0).honours(session)
    for altered in f"9{session}", "", "é.é", TOKEN:
        assert not Token(TOKEN, clock=lambda: 0).honours(altered)


def test_the_token_guards_everything_but_the_health_checks(guarded):
    paths = guarded.http.get("/openapi.json", headers=BEARER).json()["paths"]
    routes = [(method, path) for path, item in paths.items() for method in item]
    routes += [("get", p) for p in ("/", "/docs", "/docs/start.js", "/openapi.json", "/app.js")]
    for headers in {}, {"authorization": f"Bearer {TOKEN}x"}, {"authorization": b"Bearer \xff"}:
        let_in = {
            path
            for method, path in routes
            if guarded.http.request(method, path, headers=headers).status_code != 401
        }
        assert let_in == {"/healthz", "/readyz"}
    assert guarded.http.get("/v1/stats", params={"token": TOKEN}).status_code == 401


def test_with_the_token_any_host_name_will_do(guarded):
    assert guarded.http.get("/metrics", headers=BEARER | {"host": "kref:8000"}).status_code == 200


def test_a_session_does_not_let_another_site_in(guarded):
    with httpx.Client(base_url=guarded.url, trust_env=False) as signed_in:
        cookie = signed_in.post("/", data={"token": TOKEN}).headers["set-cookie"]
        assert "HttpOnly" in cookie and "SameSite" in cookie and "horse" not in cookie
        for origin, status in (guarded.url, 200), ("http://127.0.0.1:9", 403):
            response = signed_in.post("/v1/frames/unpin", headers={"origin": origin})
            assert response.status_code == status
        assert signed_in.delete("/").status_code == 204
        assert signed_in.get("/v1/status").status_code == 401


def test_an_allowed_origin_may_read_with_the_token_and_change_nothing(guarded):
    wall = {"origin": WALL, "sec-fetch-site": "cross-site"}
    asks = {
        "access-control-request-method": "GET",
        "access-control-request-headers": "authorization",
    }
    assert guarded.http.options("/v1/live", headers=wall | asks).status_code == 200
    response = guarded.http.get("/v1/stats", headers=wall | BEARER)
    assert response.is_success and response.headers["access-control-allow-origin"] == WALL
    assert guarded.http.get("/v1/stats", headers=wall).status_code == 401
    assert guarded.http.post("/v1/frames/unpin", headers=wall | BEARER).status_code == 403


@pytest.mark.parametrize(
    "headers",
    [
        {"host": "other.example"},
        {"host": "localhost.other.example:8000", "sec-fetch-site": "same-origin"},
        {"origin": "http://other.example"},
        {"origin": "http://127.0.0.1:9"},
        {"origin": "null"},
        {"sec-fetch-site": "cross-site"},
        {"sec-fetch-site": "same-site", "sec-fetch-dest": "document"},
    ],
)
def test_without_a_token_another_site_can_neither_read_nor_change(running, headers):
    for method, path in ("GET", "/v1/live"), ("GET", "/metrics"), ("POST", "/v1/frames/unpin"):
        with running.http.stream(method, path, headers=headers) as response:
            assert response.status_code == 403
    assert running.get("/v1/frames")["pinned"]


@pytest.mark.parametrize("host", ["localhost", "LOCALHOST:9000", "[::1]:8000", "kref.localhost"])
def test_any_name_of_loopback_will_do(running, host):
    assert running.http.get("/v1/status", headers={"host": host}).status_code == 200


def test_another_site_may_link_to_a_page_but_not_frame_it(running):
    link = {"sec-fetch-site": "cross-site", "sec-fetch-dest": "document"}
    response = running.http.get("/docs", headers=link)
    assert response.status_code == 200
    policy = response.headers["content-security-policy"]
    assert "frame-ancestors 'none'" in policy and "unsafe" not in policy
    assert running.http.get("/docs", headers=link | {"sec-fetch-dest": "iframe"}).status_code == 403


def test_a_browser_signs_in_and_reads_the_docs_with_nothing_from_elsewhere(guarded, browser):
    page, urls, messages = browser.new_page(), [], []
    page.on("request", lambda request: urls.append(request.url))
    page.on("console", lambda message: messages.append(message.text))
    page.goto(f"{guarded.url}/docs")
    page.get_by_label("token").fill("wrong")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("not this service's token", timeout=60_000)
    page.get_by_label("token").fill(TOKEN)
    page.keyboard.press("Enter")
    page.wait_for_url(f"{guarded.url}/docs")

    page.get_by_text("/v1/status", exact=True).click()
    page.get_by_role("button", name="Try it out").click()
    page.get_by_role("button", name="Execute").click()
    expect(page.locator(".live-responses-table")).to_contain_text("warming_up", timeout=60_000)
    assert all(url.startswith((guarded.url, "data:")) and "horse" not in url for url in urls)
    assert not [text for text in messages if re.search("Content.Security.Policy", text)]


def test_a_page_on_another_port_gets_nothing_from_a_real_browser(running, guarded, browser):
    page = browser.new_page()
    # The other service's origin stands for a foreign site. Its own policy is left out.
    page.route(f"{guarded.url}/", lambda route: route.fulfill(body="", content_type="text/html"))
    page.goto(f"{guarded.url}/")
    outcome = page.evaluate(
        """async (kref) => {
            await fetch(`${kref}/v1/frames/unpin`, { method: "POST", mode: "no-cors" })
                .catch(() => null);
            const feed = new EventSource(`${kref}/v1/live`);
            return new Promise((resolve) => {
                feed.addEventListener("status", () => resolve("read"));
                feed.onerror = () => resolve("refused");
            });
        }""",
        running.url,
    )
    assert outcome == "refused"
    assert running.get("/v1/frames")["pinned"]
