"""Ten visitors at once, who upload, extract, browse and judge. Two of them keep Whisper busy, and one an audit."""

import argparse
import io
import os
import sqlite3
import sys
import tempfile
import time
import wave
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import httpx
import numpy as np

from benchmarks.report import figure
from benchmarks.served import memory_mb, served
from tests.ui.visitor import Visitor as PageVisitor

VISITORS = 10
MINUTES = 15  # the cache and the uploads take about five to reach their limits
CACHE_GB = 0.05  # small, so that it fills and is evicted from


class Visitor(PageVisitor):
    def __init__(self, url: str, number: int) -> None:
        super().__init__(url)
        self.name, self.random = f"visitor{number}", np.random.default_rng(number)
        self.judged, self.uploads, self.row_seconds = 0, 0, list[float]()

    def get(self, path: str) -> httpx.Response:
        return self.http.get(path).raise_for_status()

    def post(self, path: str, **content: Any) -> Any:
        return self.http.post(path, **content).raise_for_status().json()

    def look_at(self, url: str) -> dict[str, Any]:
        while (state := self.get(url).json())["progress"]:
            pass
        assert not state["error"] and not state["result"]["errors"], state
        for path in ("source/mid/overview?depth=0", "source/seconds/0?rate=48000", "0/seconds/0?rate=48000"):
            self.get(f"{url}/sounds/{path}")
        return state["result"]

    def inspect(self, models: list[str]) -> None:
        """Every visitor's file has the same name, and a length of its own."""
        samples, file = 16000 * 4 + int(self.name[7:]) * 160, io.BytesIO()
        with wave.open(file, "wb") as wav:
            wav.setparams((1, 2, 16000, samples, "NONE", ""))
            wav.writeframes(self.random.integers(-9000, 9000, samples, np.int16).tobytes())
        label = self.post(f"inspector/sessions/{self.session}/uploads?name=a.wav", content=file.getvalue())["label"]
        scene = self.look_at(self.follow("inspect", {"clip": label, "models": ",".join(models)})[1]["url"])
        assert scene["duration"] == samples / 16000 and len(scene["models"]) == len(models), scene
        self.uploads += 1

    def review(self, url: str) -> None:
        row, start = int(self.random.integers(40)), time.perf_counter()
        scene = self.look_at(self.post(f"{url}/show", json={"row": row})["url"])
        self.get(f"{url}/rows?first={row}&count=10")
        self.row_seconds.append(time.perf_counter() - start)
        assert scene["row"] == row, scene
        self.post(f"{url}/verdicts/{row}", json={"verdict": "good", "tags": "", "note": "", "reviewer": self.name})
        self.judged += 1

    def warm_up(self) -> None:
        self.follow("inspect")
        self.inspect(["mel-codec", "whisper"])

    def work(self, until: float, models: list[str]) -> None:
        url = self.follow("dataset", {"dataset": "demo"})[1]["url"]
        while time.monotonic() < until:
            self.inspect(models) if self.random.random() < 0.4 else self.review(url)
            if self.name == "visitor2":  # it joins the last one while that is running
                self.follow("audit", {"dataset": "demo-faults", "audit.listen": "all"}, again=True)
            time.sleep(self.random.uniform(0.5, 1.5))


def folder_mb(folder: Path) -> float:
    size = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            try:
                size += Path(parent, name).stat().st_size
            except FileNotFoundError:
                continue
    return size / 1e6


def main(minutes: float = MINUTES) -> bool:
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(VISITORS) as pool:
        state = {"INSPECTOR_CACHE": f"{scratch}/cache", "INSPECTOR_DATA": f"{scratch}/data"}
        os.environ |= state | {"INSPECTOR_CACHE_GB": str(CACHE_GB)}
        with served("-m", "whisper=openai/whisper-tiny") as (url, pid):
            Visitor(url, 0).warm_up()
            visitors, until = [Visitor(url, number) for number in range(VISITORS)], time.monotonic() + 60 * minutes
            models = [["mel-codec", "whisper"] if number < 2 else ["mel-codec"] for number in range(VISITORS)]
            running = [pool.submit(each.work, until, theirs) for each, theirs in zip(visitors, models, strict=True)]
            levels = []
            while not all(each.done() for each in running):
                time.sleep(2)
                levels.append((memory_mb(pid, "VmRSS"), folder_mb(Path(scratch))))
        errors = [each.exception() for each in running if each.exception()]
        saved = dict(
            sqlite3.connect(f"{scratch}/data/verdicts.sqlite").execute(
                "SELECT reviewer, count(*) FROM verdicts GROUP BY 1"
            )
        )
    del os.environ["INSPECTOR_CACHE_GB"]
    print(*map(repr, errors), sep="\n", end="", file=sys.stderr)
    judged, lost = (
        sum(each.judged for each in visitors),
        sum(each.judged - saved.get(each.name, 0) for each in visitors),
    )
    seconds = np.concatenate([each.row_seconds for each in visitors])
    fifths = np.array([part.max(axis=0) for part in np.array_split(np.array(levels), 5)])
    figure(
        "Ten visitors: a row, median and 95th percentile",
        "{:.2f} s, {:.2f} s".format(*np.quantile(seconds, [0.5, 0.95])),
    )
    return all(
        [
            figure(
                f"Errors in {sum(each.uploads for each in visitors)} uploads and {judged} rows",
                str(len(errors)),
                "0",
                not errors,
            ),
            figure("Verdicts lost", str(lost), "0", not lost),
            *(
                figure(
                    f"{name}, in each fifth of the run",
                    ", ".join(f"{it:.0f}" for it in level) + " MB",
                    "levels off",
                    level[4] < 1.1 * level[3],
                )
                for name, level in zip(("Memory", "Disk"), fifths.T, strict=True)
            ),
        ]
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=MINUTES)
    sys.exit(not main(parser.parse_args().minutes))
