"""Every proxy here is a mock on loopback, and no request can go further than it."""

import pytest

import worldkit as wk
from tests.interop.answering import answering, replying, seat
from worldkit.interop import HttpAgent, asking

ELSEWHERE = "http://agent.invalid/decide"


@pytest.fixture
def proxy(monkeypatch):
    with answering() as proxy:
        proxy.answer = replying(7)
        for name in ("HTTP_PROXY", "ALL_PROXY"):
            monkeypatch.setenv(name, f"http://127.0.0.1:{proxy.server_port}")
        yield proxy


def played(agent):
    world = seat(agent)
    world.tick()
    return world.players["east-3"].history.action.iloc[-1]


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "LOCALHOST"])
def test_this_machine_is_asked_directly(server, proxy, host):
    assert played(HttpAgent(server.url.replace("127.0.0.1", host))) == 2
    assert proxy.requests == []


def test_other_hosts_are_asked_through_the_proxy(proxy):
    assert played(HttpAgent(ELSEWHERE)) == 7
    assert [request.path for request in proxy.requests] == [ELSEWHERE]


def test_which_hosts_are_this_machine():
    from worldkit.interop.addresses import is_this_machine

    here = "localhost localhost. app.localhost 127.8.9.1 127.1 ::1 ::ffff:127.0.0.1 0.0.0.0"
    away = "localhost.invalid notlocalhost 127.0.0.1.invalid 128.0.0.1 ::2 río.invalid"
    assert list(filter(is_this_machine, f"{here} {away}".split())) == here.split()


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ("ftp://me:hush@127.0.0.1:1", "proxy setting is invalid"),
        ("http://127.0.0.1:hush", "proxy setting is invalid"),
        ("http://127.0.0.1:99999", "port"),
    ],
)
def test_a_bad_proxy_setting_is_a_failure_like_any_other(server, monkeypatch, setting, words):
    monkeypatch.setenv("HTTP_PROXY", setting)
    with pytest.warns(RuntimeWarning, match=words) as caught:
        assert played(HttpAgent(ELSEWHERE, fallback=3)) == 3
    assert "hush" not in str(caught.pop(RuntimeWarning).message)
    with pytest.raises(wk.RoundError, match=words):
        played(HttpAgent(ELSEWHERE))
    assert played(HttpAgent(server.url)) == 2


def test_so_are_missing_certificates(server, monkeypatch, tmp_path):
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "gone.pem"))
    asking.certificates.cache_clear()
    with pytest.warns(RuntimeWarning, match="SSL_CERT_FILE"):
        assert played(HttpAgent(server.url.replace("http:", "https:"), fallback=3)) == 3
