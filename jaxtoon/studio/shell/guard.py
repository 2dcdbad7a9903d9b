"""Keeping other web sites away from a studio, and a studio's page away from other hosts."""

import re

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost)(:\d+)?")
_HEADERS = {
    # Gradio's own page needs inline code and `eval`.
    "content-security-policy": "default-src 'self' data: blob: 'unsafe-inline' 'unsafe-eval'; "
    "form-action 'self'; frame-ancestors 'none'",
    "cross-origin-opener-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    "x-content-type-options": "nosniff",
    "x-dns-prefetch-control": "off",
}


def guarded(app: ASGIApp) -> ASGIApp:
    """The application, answering its own page alone."""

    async def guard(scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_HEADERS)
                if not scope["path"].startswith(("/assets/", "/static/")):
                    headers["cache-control"] = "no-store"  # no face stays in the browser's cache
            await send(message)

        if scope["type"] == "lifespan" or _is_own(scope):
            await app(scope, receive, send_with_headers)
        else:
            refusal = PlainTextResponse("This studio answers only its own page.", 403)
            await refusal(scope, receive, send)

    return guard


def _is_own(scope: Scope) -> bool:
    """A site that points its name at 127.0.0.1 fails by Host; any other by what the browser adds.

    A link from elsewhere may open the page, which tells that site nothing.
    """
    headers = Headers(scope=scope)
    host = headers.get("host", "")
    if not _LOOPBACK.fullmatch(host) or headers.get("origin", f"http://{host}") != f"http://{host}":
        return False
    opens_page = (scope.get("method"), scope["path"], scope["query_string"]) == ("GET", "/", b"")
    if opens_page and headers.get("sec-fetch-dest") == "document":
        return True
    return headers.get("sec-fetch-site", "none") in ("same-origin", "none")
