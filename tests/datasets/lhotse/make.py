"""Writes the manifests in this folder with lhotse itself: pip install lhotse, and run this file.

The audio is not kept. The tests write it again, as `test_toolkits.corpus` does.
"""

from pathlib import Path

from lhotse import AudioSource, CutSet, Recording, RecordingSet, SupervisionSegment, SupervisionSet

HERE = Path(__file__).parent


def recording(name, *sources):
    sources = [AudioSource("file", channels, path) for channels, path in sources]
    return Recording(name, sources, sampling_rate=8000, num_samples=8000, duration=1.0)


recordings = RecordingSet.from_recordings(
    [
        recording("talk", ([0], "audio/talk.wav")),
        recording("call", ([0, 1], "audio/call.wav")),
        recording("pair", ([0], "audio/a.wav"), ([1], "audio/b.wav")),
    ]
)
supervisions = SupervisionSet.from_segments(
    [
        SupervisionSegment("low", "talk", 0, 0.5, text='"Low"', speaker="007"),
        SupervisionSegment("high", "talk", 0.5, 0.5, text="high"),
        SupervisionSegment("right", "call", 0.25, 0.5, channel=1, text="right"),
        SupervisionSegment("second", "pair", 0, 0.5, channel=1, text="second"),
    ]
)
cuts = list(CutSet.from_manifests(recordings, supervisions).trim_to_supervisions(keep_overlapping=False))
recordings.to_file(HERE / "recordings.jsonl")
CutSet.from_cuts(cuts).to_file(HERE / "cuts.jsonl")
CutSet.from_cuts([cuts[0].perturb_speed(1.1), cuts[0].append(cuts[1]), cuts[1].resample(16000)]).to_file(
    HERE / "changed.jsonl"
)
