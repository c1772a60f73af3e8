"""Lets the login work when another site shows the app in a frame, as a Hugging Face Space does."""

from starlette.types import ASGIApp, Message, Receive, Scope, Send


class PartitionedCookies:
    """A browser that blocks third-party cookies still keeps one that is partitioned: tied to the site around it."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_partitioned(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [_partitioned(name, value) for name, value in message.get("headers", [])]
            await send(message)

        await self._app(scope, receive, send_partitioned)


def _partitioned(name: bytes, value: bytes) -> tuple[bytes, bytes]:
    if name == b"set-cookie" and b"samesite=none" in value.lower():
        return name, value + b"; Partitioned"
    return name, value
