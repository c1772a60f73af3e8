"""Run every benchmark, each in a process of its own. Exits with 1 if a target is missed.

The argument is a folder of recordings, laid out as docs/benchmarks.md says.
"""

import subprocess
import sys

SELF_CONTAINED = (
    *("timeline", "decoding", "tokenizers", "long_clips", "long_recording", "large_datasets", "slow_network"),
    *("load", "containers", "audit_speed", "many_shards", "map_points", "map_outliers", "startup", "token_text"),
    "feed",
    "curating",
)
ON_RECORDINGS = {
    "intelligibility": "speech",
    "mimi_windows": "speech",
    "audit_accuracy": "",
    "audit_damage": "",
    "extraction": "",
    "map_neighbours": "",
    "map_concordance": "",
}

if __name__ == "__main__":
    commands = [[name] for name in SELF_CONTAINED]
    if sys.argv[1:]:
        commands += [[name, f"{sys.argv[1]}/{folder}"] for name, folder in ON_RECORDINGS.items()]
    else:
        print(f"Left out: {', '.join(ON_RECORDINGS)}. Name a folder of recordings: make bench MEDIA=FOLDER")
    print("| Measurement | Baseline | Inspector | Ratio | Target |\n|---|---|---|---|---|", flush=True)
    statuses = [subprocess.call([sys.executable, "-m", f"benchmarks.{name}", *rest]) for name, *rest in commands]
    sys.exit(any(statuses))
