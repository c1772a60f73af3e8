"""The routes behind the Dataset tab's charts."""

from typing import Annotated

from fastapi import APIRouter, Body, Response

from inspector.datasets.search.columns import column_named
from inspector.datasets.search.statistics import Histogram, histogram
from inspector.jobs import Job
from inspector.ui.dataset.routes import ThisBrowsing
from inspector.ui.http import json_response
from inspector.ui.tasks import Task

router = APIRouter(prefix="/datasets/{opening}")


@router.post("/histogram")
def column_histogram(browsing: ThisBrowsing, name: Annotated[str, Body(embed=True)]) -> Response:
    def work(job: Job) -> Histogram:
        return histogram(column_named(name, browsing.dataset, browsing.review, job), browsing.selection)

    return json_response(browsing.session.tasks.start_and_follow("histogram", Task(f"Counting {name}", work)))
