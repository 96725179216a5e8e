"""How fast tokens can be tried at the gateway."""

import http.client
import itertools

from gateway import OWNER, Gateway
from harness import WAIT_SECONDS, wait_for


def status_for(web, token, **options):
    return web.request("GET", "/api/me", token=token, status=None, **options).status


def test_guesses_are_limited_and_lock_out_no_long_token(troupe):
    guesses = (f"guess-{n}" for n in itertools.count())
    with Gateway(troupe) as web:
        token = web.token("on-call", "approver")
        # A client with an old token is not guessing, however often it asks.
        assert {status_for(web, "stale") for _ in range(40)} == {401}
        assert status_for(web, OWNER) == 200
        tried = next(n for n in range(200) if status_for(web, next(guesses)) == 429)
        assert tried >= 19

        def is_refused(token):
            """Each wrong token uses up whatever allowance has come back meanwhile."""
            status_for(web, next(guesses))
            return status_for(web, token) == 429

        # Even the right one, or the refusal would tell a guesser which that is.
        wait_for(lambda: is_refused(OWNER))
        assert status_for(web, token) == 200
        other = http.client.HTTPConnection("127.0.0.1", web.port, WAIT_SECONDS, ("127.0.0.2", 0))
        assert status_for(web, OWNER, via=other) == 200
        other.close()
        wait_for(lambda: status_for(web, OWNER) == 200, "the allowance to come back")


def test_a_short_token_is_refused_where_other_hosts_could_guess_it(troupe):
    short = {"TROUPE_WEB_TOKEN": "letmein"}
    public = ["--public-url", "https://troupe.example.com"]
    refused = troupe("web", "--listen", "127.0.0.1:0", *public, env=short, status=1)
    assert "at least 16 characters" in refused.err and "letmein" not in refused.err
    with Gateway(troupe, env=short) as web:
        assert status_for(web, "letmein") == 200
