from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest


@pytest.fixture
def ask(workbench):
    """Sends the path exactly as given to the workbench that the test started."""
    url = urlsplit(workbench.url)

    def send(path, method="GET", *, token=True, **headers):
        if token:
            headers["Authorization"] = url.query.replace("=", " ")
        with closing(HTTPConnection(url.hostname, url.port)) as connection:
            connection.request(method, path, headers={name.replace("_", "-"): value for name, value in headers.items()})
            response = connection.getresponse()
            return response.status, response.getheader("Set-Cookie"), response.read()

    return send


def test_it_listens_on_loopback(workbench):
    assert urlsplit(workbench.url).hostname == "127.0.0.1"


@pytest.mark.parametrize("path", ["/", "/api/study", "/api/openapi.json", "/api/study?token=", "/?token=%C3%A9"])
def test_a_request_without_the_token_is_refused(ask, path):
    assert ask(path, token=False)[:2] == (403, None)


def test_the_token_in_the_address_becomes_a_cookie(ask, workbench):
    status, cookie, _ = ask(f"/?{urlsplit(workbench.url).query}", token=False)
    assert (status, "HttpOnly; SameSite=Strict" in cookie) == (200, True)
    assert ask("/api/study", token=False, Cookie=cookie.partition(";")[0])[0] == 200


def test_the_address_that_a_browser_is_started_with_works_once(ask, workbench):
    path = f"/?{urlsplit(workbench.single_use_url).query}"
    assert [ask(each, token=False)[0] for each in ("/?ticket=wrong", path, path)] == [403, 303, 403]


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "example.org"},
        {"Host": "localhost.example.org"},
        {"Host": "example.org@localhost"},
        {"Origin": "http://example.org"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
    ],
)
def test_a_foreign_host_or_origin_is_refused_even_with_the_token(ask, headers):
    assert (ask("/api/study")[0], ask("/api/study", **headers)[0]) == (200, 403)


@pytest.mark.parametrize("path", ["/../app.py", "/%2e%2e/app.py", "/..%2fapp.py", "/..%5capp.py", "/api/../../app.py"])
def test_a_path_may_not_climb(ask, path):
    assert ask(path)[0] == 400


def test_a_huge_request_is_refused_unread(ask):
    assert ask("/api/nodes", "POST", Content_Length=str(10**9))[0] == 413
