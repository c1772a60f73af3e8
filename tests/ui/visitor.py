"""Sends what the page would, or anything else."""

import secrets
from urllib.parse import urlencode

import httpx


class Visitor:
    def __init__(self, url, browser=""):
        self.http, self.session = httpx.Client(base_url=url, timeout=120), secrets.token_hex(6)
        self.browser = browser
        self._events = None

    def event(self, name, data):
        self._events = self._events or {
            each["api_name"]: each for each in self.http.get("config").json()["dependencies"]
        }
        event = self._events[name]
        data = [*data, *[""] * (len(event["inputs"]) - len(data))]
        body = {"data": data, "fn_index": event["id"], "session_hash": self.session}
        return self.http.post("gradio_api/run/predict", json=body)

    def follow(self, tab, link=None, again=False):
        """Returns what the server says of the link, and the value of the tab's main widget."""
        request = {"query": urlencode(link or {}), "browser": self.browser, "again": again}
        reply, *_, shown = self.event(f"follow_{tab}", [request]).raise_for_status().json()["data"]
        return reply, shown

    def finished(self, url):
        while (state := self.http.get(url).raise_for_status().json())["progress"]:
            pass
        return state

    def open(self, clip, **keys):
        state = self.finished(self.follow("inspect", {"clip": clip, "models": "none", **keys}, again=True)[1]["url"])
        return state["error"] or state["result"]["title"]

    def upload(self, name, content):
        self.follow("inspect", {"models": "none"})
        return self.http.post(f"inspector/sessions/{self.session}/uploads", params={"name": name}, content=content)
