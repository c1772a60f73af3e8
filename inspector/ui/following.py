"""How a tab follows the page's link.

No control calls the server. It changes the link, in the browser, and the tab on screen then shows what the link says.
So a reload, Back and someone else's link take the same path as a click, and can do no more than a click.
"""

import json
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import gradio as gr
from pydantic import Field

from inspector.jobs import Job
from inspector.settings import Section, validated
from inspector.ui.links import Link
from inspector.ui.sessions import Session, Sessions
from inspector.ui.widget import INSTANT, module_url, progress_job, widget, with_progress_on

MOST_RECENT = 8  # datasets


class Request(Section):
    """What the page sends. `request` in `widgets/app/controls.js` makes it."""

    query: str = ""
    browser: str = Field(default="", max_length=64)  # a secret that the browser keeps, and that is in no link
    again: bool = False  # whether a button asks for the work, even if the link is the same
    recent: list[str] = Field(default=[], max_length=MOST_RECENT)  # datasets that this browser has opened


@dataclass
class View:
    """One turn of following the link: what is asked for, and what the tab answers."""

    link: Link
    session: Session
    job: Job
    again: bool
    is_repeat: bool  # whether the page has just asked the same, as when a field loses the focus to a button
    recent: Sequence[str]
    shown: Mapping[Any, Any]  # each control's value in the page
    updates: dict[Any, Any] = field(default_factory=dict)  # by component
    opened: str | None = None  # a dataset for the browser to remember
    instead: dict[str, str | None] | None = None  # changes to the link, which the page is to follow in its place

    def set(self, control: Any, value: object, **properties: Any) -> None:
        """A value that the control had already is not sent, as the visitor may have gone on to another since."""
        if (self.shown[control] or "") != value:
            properties["value"] = value
        if properties:
            self.update(control, **properties)

    def update(self, component: Any, **properties: Any) -> None:
        self.updates[component] = self.updates.get(component, {}) | gr.update(**properties)

    def offer(self, menu: Any, value: str, choices: Sequence[Any]) -> None:
        """As `set`, for a menu whose choices differ between visitors."""
        offered = self.session.state(_Menus)
        choices = [choice if isinstance(choice, tuple) else (choice, choice) for choice in choices]
        if offered.get(menu, menu.choices) == choices:
            self.set(menu, value)
        else:
            self.set(menu, value, choices=choices)
            offered[menu] = choices

    def with_recent(self, names: Sequence[str]) -> list[str]:
        """The datasets for a menu. Those that were opened by their paths come first, the latest on top."""
        recent = dict.fromkeys(filter(None, [self.opened, *self.recent]))
        return [*(name for name in recent if name not in names), *names]


class _Menus(dict[Any, Sequence[Any]]):
    """The choices that each menu in a page was last given."""


class Follower:
    """Make it first in its tab, where it says what is wrong with a link."""

    def __init__(self, tab: str, sessions: Sessions) -> None:
        self._tab, self._sessions = tab, sessions
        self.widget = widget("app/follower", value={"tab": tab}, elem_classes="follower")

    def follow(
        self, show: Callable[[View], None], controls: Sequence[Any], others: Sequence[Any], progress_on: Any = None
    ) -> None:
        """Calls `show` with each link to this tab. It may set the `controls`, and update the `others`."""

        def follow(
            request: gr.Request, progress: gr.Progress = gr.Progress(), sent: Any = None, *values: Any
        ) -> dict[Any, Any]:
            asked = validated(Request, sent, "The page's request")
            session, link = self._sessions.of(request, asked.browser), Link(asked.query)
            link.check_keys()
            is_repeat = asked.query == session.query and not asked.again
            session.query = asked.query
            shown = dict(zip(controls, values, strict=True))
            view = View(link, session, progress_job(progress), asked.again, is_repeat, asked.recent, shown)
            show(view)
            reply = self._value(
                asked=link.asked,
                changes=link.changes,
                problems=link.problems,
                opened=view.opened,
                instead=view.instead,
                work=f"{session.url}/work",
            )
            return view.updates | {self.widget: reply}

        self.widget.select(
            follow,
            [self.widget, *controls],
            [self.widget, *controls, *others],
            js=_script(f"[controls.request({json.dumps(self._tab)}), ...values.slice(1, {1 + len(controls)})]"),
            preprocess=False,  # the values are only compared
            api_name=f"follow_{self._tab}",
            **(with_progress_on(progress_on) if progress_on else INSTANT),
        )

    def go(self, changes: Mapping[str, str | None]) -> dict[str, object]:
        """For an event that needs the server first: the value of `widget` that leads the page to another view."""
        return self._value(go=changes)

    def _value(self, **parts: object) -> dict[str, object]:
        return {"tab": self._tab, "at": time.time(), **parts}  # Gradio ignores a value that equals the last


def link_menu(key: str, menu: gr.Dropdown, step: bool = True) -> None:
    """Keeps a menu's choice in the link. Without `step`, as for a form that a button sends, Back passes over it."""
    # A menu also sends its input when it only loses the focus, so its value is noted when it gets the focus.
    # The tab's answer may change it meanwhile. A user's choice sends its input before its change.
    in_browser([menu.focus, menu.change], f"controls.note({json.dumps(key)}, values[0])", [menu])
    in_browser([menu.input], f"controls.choose({json.dumps(key)}, values[0], {json.dumps(step)})", [menu])


def link_form(
    triggers: Sequence[Any], fields: Mapping[str, Any] | None = None, step: bool = False, again: bool = False
) -> None:
    """On each trigger, writes the fields to their keys. With `again`, the tab does its work even if none changed."""
    fields = fields or {}
    options = json.dumps({"step": step, "again": again})
    in_browser(triggers, f"controls.submit({json.dumps(list(fields))}, values, {options})", list(fields.values()))


def in_browser(triggers: Sequence[Any], call: str, inputs: Sequence[Any] = (), outputs: Sequence[Any] = ()) -> None:
    """`call` is JavaScript, which sees the inputs as `values` and `widgets/app/controls.js` as `controls`."""
    options = INSTANT | {"trigger_mode": "multiple"}
    gr.on(triggers, None, inputs, outputs, js=_script(call), **options)


def _script(call: str) -> str:
    return f"async (...values) => {{ const controls = await import({module_url('app/controls')}); return {call}; }}"
