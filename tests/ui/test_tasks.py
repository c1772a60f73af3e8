"""The one protocol by which the page follows work on the server."""

import threading

import gradio as gr
import pytest

from inspector import InspectorError
from inspector.ui.sessions import Sessions
from inspector.ui.tasks import Progress, Task, Tasks


def count_for_ever(job, stepped=None):
    while True:
        job.step("Counting", 0.5)
        if stepped:
            stepped.set()
        threading.Event().wait(0.01)


def endless(stepped=None):
    return Task("Endless", lambda job: count_for_ever(job, stepped))


def last_state(work):
    task = Task("Quick", work)
    assert task.wait(30)
    return Tasks("tasks", {}).start_and_follow("slot", task)


def test_a_task_reports_its_progress_until_it_is_cancelled():
    tasks, stepped = Tasks("tasks", {}), threading.Event()
    task = endless(stepped)
    url = tasks.start("slot", task)
    assert stepped.wait(30)
    state = tasks.follow("slot", task.serial)
    assert (state.url, state.title, state.progress) == (url, "Endless", Progress("Counting", 0.5))
    task.job.cancel()
    state = tasks.follow("slot", task.serial)
    assert (state.progress, state.cancelled, state.error, state.result) == (None, True, None, None)


def test_a_task_ends_with_its_result_or_with_a_sentence(caplog):
    def refuse(_):
        raise InspectorError("a.wav: is empty.")

    assert last_state(lambda _: {"count": 3}).result == {"count": 3}
    assert last_state(refuse).error == "a.wav: is empty."
    assert not caplog.records
    assert last_state(lambda _: 1 / 0).error.startswith("Inspector has a bug (ZeroDivisionError")
    assert [record.exc_info[0] for record in caplog.records] == [ZeroDivisionError]


def test_a_new_task_stops_the_last_in_its_slot_and_takes_its_followers():
    tasks, first, second, other = Tasks("tasks", {}), endless(), endless(), endless()
    tasks.start("slot", first)
    tasks.start("another", other)
    url = tasks.start("slot", second)
    assert tasks.follow("slot", first.serial).next == url
    assert [task.job.cancelled for task in (first, second, other)] == [True, False, False]
    tasks.close()


def test_only_a_shared_task_reaches_other_sessions_and_outlives_its_own():
    shared_slots = {}
    mine, theirs, private = Tasks("mine", shared_slots), Tasks("theirs", shared_slots), endless()
    mine.start("find", private)
    mine.start_shared("audit", "Auditing", count_for_ever, "plan", {"tab": "audit"})
    shared = mine.newest("audit")
    mine.close()
    assert private.job.cancelled and not shared.job.cancelled
    assert theirs.get("audit", shared.serial) is shared
    with pytest.raises(InspectorError, match="no longer on the server"):
        theirs.follow("find", private.serial)
    shared.close()


def test_the_same_shared_work_is_joined_and_other_work_waits_for_a_cancelled_run_to_stop():
    tasks, may_stop, link = Tasks("tasks", {}), threading.Event(), {"tab": "audit"}
    url = tasks.start_shared("audit", "Auditing a", lambda _: may_stop.wait(30), "plan", link)
    assert tasks.start_shared("audit", "Auditing a", count_for_ever, "plan", link) == url
    with pytest.raises(InspectorError, match="Auditing a is under way, with other choices"):
        tasks.start_shared("audit", "Auditing a", count_for_ever, "another", link)
    assert [(work.url, work.link, bool(work.progress)) for work in tasks.work()] == [(url, link, True)]

    first, started = tasks.newest("audit"), []
    first.job.cancel()
    assert tasks.work() == []
    assert tasks.start_shared("audit", "Auditing a", lambda _: started.append("second"), "another", link) != url
    second = tasks.newest("audit")
    second.job.cancel()  # while it waits for the first
    tasks.start_shared("audit", "Auditing a", lambda _: first.finished, "another", link)
    assert not second.wait(0.5)
    may_stop.set()
    assert tasks.newest("audit").result() is True and not started


def test_a_page_that_lost_its_connection_can_still_use_what_had_finished():
    sessions, request = Sessions(), gr.Request(session_hash="page")
    tasks, running, finished = sessions.of(request).tasks, endless(), Task("Quick", lambda job: 1)
    tasks.start("a", running)
    tasks.start("b", finished)
    sessions.leave(request)
    assert running.wait(30) and not finished.lifetime.cancelled
    sessions.close()
    assert finished.lifetime.cancelled
