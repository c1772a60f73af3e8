"""What stored files read as through the public API, as plain data that can be saved and compared."""

import hashlib

import numpy as np

import inspector

TRACK_FIELDS = ("vocabulary", "labels", "frequencies", "prompts", "threshold")


def read_track(track):
    reading = {
        "kind": type(track).__name__,
        "shape": list(track.values.shape),
        "sha256": hashlib.sha256(track.values.astype("<f8").tobytes()).hexdigest()[:16],
        "is_float": track.values.dtype.kind == "f",
        "first_frame": [round(float(seconds), 6) for seconds in track.times[0]],
        "end": round(track.end, 6),
    }
    for name in TRACK_FIELDS:
        if (value := getattr(track, name, None)) is not None:
            reading[name] = list(value) if isinstance(value, tuple) else value
    return reading


def read_dataset(location):
    facts = inspector.info(location)
    rows = [
        {"id": row.id, "fields": row.fields, "tracks": {name: read_track(it) for name, it in row.tracks.items()}}
        for row in inspector.open_dataset(location)
    ]
    return {"info": {key: value for key, value in facts.items() if key != "path"}, "rows": rows}


def differences(released, today, where=""):
    """What `today` has lost or changed of `released`. A dictionary may gain keys."""
    if isinstance(released, dict) and isinstance(today, dict):
        found = [f"{where}/{key}: is gone" for key in released if key not in today]
        pairs = [(key, released[key], today[key]) for key in released if key in today]
    elif isinstance(released, list) and isinstance(today, list) and len(released) == len(today):
        found = []
        pairs = [(index, old, new) for index, (old, new) in enumerate(zip(released, today, strict=True))]
    else:
        return [] if released == today else [f"{where}: was {released!r}, and is {today!r}"]
    for key, old, new in pairs:
        found += differences(old, new, f"{where}/{key}")
    return found


def assert_nearly_same(values, released, share=0.98):
    """For values that were computed again: another CPU rounds differently, which now and then changes an id."""
    assert values.shape == released.shape
    if released.dtype.kind == "f":
        np.testing.assert_allclose(values, released, atol=1e-3)
    else:
        assert np.mean(values == released) >= share
