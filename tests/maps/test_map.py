import json
import os
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import inspector
from inspector.analysis import tsne
from inspector.analysis.neighbours import VectorSpace
from inspector.datasets.layout import inference
from inspector.jobs import UNWATCHED
from inspector.maps import neighbourhoods
from inspector.maps.collection import Opener
from inspector.maps.colours import MISSING, OTHER, by_finding, colouring
from inspector.maps.embedders import ByModel
from inspector.maps.neighbourhoods import Neighbourhoods
from inspector.settings import LayoutOptions, Settings
from inspector.storage import cache
from inspector.ui.dataset.choice import DatasetChoice
from inspector.ui.map.tab import MapChoice, make_map
from inspector.ui.workspace import Workspace
from tests.builders import noise, random_rows, store, tone, wav

PCA = ("--projection", "pca")
SHAPE = ("--max-frames", 64, "--columns", 3, "--semantic-columns", 1, "--pad", 2048)


@pytest.fixture
def draw(cli):
    """Maps a collection, and gives the table with what was said on stderr."""

    def run(collection, *flags, status=0):
        result = cli("map", collection, "-o", "out.parquet", *flags)
        assert (result.returncode, result.stdout) == (status, "out.parquet\n"), result.stderr
        table = pq.read_table("out.parquet").to_pydict()
        assert np.isfinite([table["x"], table["y"]]).all() and np.isfinite(table["embedding"]).all()
        return table, result.stderr

    return run


@pytest.fixture
def embedded(monkeypatch):
    """The names of the items that a model is run on."""
    names, embed = [], ByModel.embed
    monkeypatch.setattr(
        ByModel, "embed", lambda self, items, *rest: names.extend(it.name for it in items) or embed(self, items, *rest)
    )
    return names


def tones(folder="clips", takes=3):
    for hertz in (300, 3000):
        for take in range(takes):
            wav(f"{folder}/{hertz}/{take}.wav", tone(hertz + 10 * take, 0.3) + noise(4800, seed=take)[0] / 100)
    return folder


def nearest(vectors):
    distances = np.linalg.norm(np.array(vectors)[:, None] - vectors, axis=2)
    np.fill_diagonal(distances, np.inf)
    return distances.argmin(axis=1)


def lines(path, records):
    Path(path).write_text("".join(f"{it if isinstance(it, str) else json.dumps(it)}\n" for it in records))
    return path


def test_a_folder_is_mapped_with_its_manifests_fields_and_like_lies_beside_like(draw):
    fields = [{"path": "300/0.wav", "x": "=1+1", "X": 2**70, "take": 1}, {"path": "./300/1.wav", "X": [1], "take": 1.5}]
    lines(f"{tones()}/manifest.jsonl", fields)
    table, _ = draw("clips", "-m", "mel-codec")
    assert table["id"] == [f"{hertz}/{take}" for hertz in (300, 3000) for take in range(3)]
    assert [table[name][:3] for name in ("meta_x", "meta_meta_X", "take")] == [
        ["=1+1", None, None],
        [str(2**70), "[1]", None],
        [1, 1.5, None],
    ]
    for vectors in (table["embedding"], np.c_[table["x"], table["y"]]):
        assert [table["folder"][at] for at in nearest(vectors)] == table["folder"]
    assert json.loads(pq.read_schema("out.parquet").metadata[b"inspector_map"])["version"] == 1


def test_a_manifest_gives_spans_and_windows_and_its_bad_records_are_listed(draw):
    wav("long.wav", np.r_[tone(300, 2), tone(3000, 2)])
    Path("junk.wav").write_text("not audio")
    records = [{"path": "long.wav"}, "{broken", {"path": "junk.wav"}, {"path": "gone.wav"}]
    records += [{"path": "long.wav", "offset": 2.5, "duration": 1}]
    table, said = draw(lines("list.jsonl", records), "-m", "mel-codec", "--window", 2, *PCA, status=1)
    assert list(zip(table["row"], table["start"], table["end"], strict=True)) == [(0, 0, 2), (0, 2, 4), (4, 0, 1)]
    assert nearest(table["embedding"])[2] == 1
    assert all(text in said for text in ("list.jsonl, line 2: is not valid JSON", "junk.wav", "gone.wav: no such"))


def test_a_folder_on_s3_is_mapped_as_a_local_one_is(draw, s3):
    lines(f"{tones(takes=1)}/manifest.jsonl", [{"path": "300/0.wav", "id": "low"}])
    s3.put("clips", "team/mapped", recursive=True)
    local, remote = (draw(folder, "-m", "mel-codec", *PCA)[0] for folder in ("clips/", "s3://team/mapped"))
    assert remote == local | {"source": ["s3://team/mapped/300/0.wav", "s3://team/mapped/3000/0.wav"]}
    assert remote["id"] == ["low", "3000/0"]


def test_one_clip_identical_clips_and_silence(draw):
    table, _ = draw(wav("same/0.wav", tone(440, 0.2)), "-m", "mel-codec")
    assert (table["x"], table["y"], np.linalg.norm(table["embedding"])) == ([0], [0], pytest.approx(1))
    for copy in range(1, 7):
        shutil.copy("same/0.wav", f"same/{copy}.wav")
    table, said = draw("same", "-m", "mel-codec")
    assert len(set(zip(table["x"], table["y"], strict=True))) == 1 and "All 7 points are the same" in said
    wav("same/quiet.wav", np.zeros(3000))
    table, said = draw("same", "-m", "mel-codec")
    assert len(set(table["x"])) == 2 and "1 silent clip: quiet" in said


def test_only_new_and_changed_files_are_embedded_again_and_a_damaged_cache_is_rebuilt(draw, embedded):
    first, _ = draw(tones(takes=2), "-m", "mel-codec", *PCA)
    assert draw("clips", "-m", "mel-codec", *PCA)[0] == first and len(embedded) == 4
    wav("clips/300/0.wav", tone(500, 0.2))
    wav(os.fsdecode(b"clips/\xff.wav"), tone(600, 0.2))
    second, _ = draw("clips", "-m", "mel-codec", *PCA)
    assert len(embedded) == 6 and "300/0" in embedded[4:]
    for file in cache.cache_root().glob("entries/vectors-*/vectors.sqlite"):
        file.write_bytes(b"damaged" * 1000)
    assert draw("clips", "-m", "mel-codec", *PCA)[0] == second and len(embedded) == 11


def test_a_code_store_is_mapped_by_its_histograms_and_a_big_one_is_sampled(draw):
    rows = random_rows([60] * 99 + [0], max_frames=64, columns=3, size=20)
    rows[:99:2, :60, 1:] += 1000
    path = store(".", rows, [{"id": f"{row:03}", "odd": row % 2} for row in range(100)])
    table, said = draw(path, *SHAPE, *PCA, status=1)
    assert table["row"] == list(range(99)) and "099: is empty" in said and "sample" not in said
    assert [table["odd"][at] for at in nearest(table["embedding"])] == table["odd"]
    rows[99] = rows[0]
    table, said = draw(store(".", rows), *SHAPE, *PCA, "--points", 80, "--window", 1.2)
    assert "a random sample: 40 of 100 rows" in said and len(table["row"]) == 80
    assert table["row"] == sorted(table["row"]) and max(table["row"]) > 80


def test_the_demo_needs_no_model_and_parts_speech_from_the_rest(draw):
    table, said = draw("demo", *PCA)
    speech = np.array(table["dataset"]) == "speech"
    assert "from token histograms" in said and set(table["row"]) == set(range(48))
    assert (speech[nearest(table["embedding"])] == speech).mean() > 0.9


def test_a_model_hears_a_rows_source_or_else_its_codes(draw, cli):
    rows = np.stack(
        [inspector.run(wav(f"{it}.wav", tone(it, 1)), "mel-codec").tracks["tokens"].values for it in (300, 3000)]
    )
    path = store("set", rows[[0, 1, 1]], [{"path": "../300.wav"}, {"path": "../3000.wav"}, {"path": None}])
    flags = ("--max-frames", 25, "--columns", 12, "--semantic-columns", 0, "-m", "mel-codec", *PCA)
    assert "no codec is chosen" in draw(path, *flags, status=1)[1]
    table, said = draw(path, *flags, "--codec", "mel-codec")
    assert nearest(table["embedding"])[2] == 1 and "1 row with no source had to be decoded" in said


def test_a_store_that_states_no_frame_rate_is_timed_by_its_codec(draw, monkeypatch):
    monkeypatch.setattr(inference, "REFERENCE", replace(inference.REFERENCE, frame_rate=100))
    path = store(".", random_rows([50], 50, columns=12, semantic=0), [{"path": wav("a.wav", tone(300, 2))}])
    flags = ("--max-frames", 50, "--columns", 12, "--semantic-columns", 0, "--codec", "mel-codec", "--window", 1, *PCA)
    assert draw(path, *flags)[0]["end"] == draw(path, *flags, "-m", "mel-codec")[0]["end"] == [1, 2]


def test_vectors_count_towards_the_caches_limit(draw, monkeypatch):
    monkeypatch.setenv("INSPECTOR_CACHE_GB", "0.0001")
    old = cache.entry("old", "entry", lambda folder: (folder / "file").write_bytes(bytes(50_000)))
    draw(store(".", random_rows([60] * 40, max_frames=64, columns=3)), *SHAPE, *PCA)
    assert not old.exists()


def test_a_manifests_companions_must_be_allowed_too():
    lines("wav.scp", [f"a {wav('a.wav', tone(300, 0.1))}"])
    Path("text").symlink_to(lines("private", ["a secret"]))
    opener = Opener(LayoutOptions(), inspector.open_dataset, UNWATCHED, lambda it: not Path(it).is_symlink())
    with pytest.raises(inspector.InspectorError, match="text: links outside"):
        opener.open("wav.scp")


def test_stored_embeddings_are_not_computed_again(draw, embedded):
    files = sorted(Path(tones(takes=2)).rglob("*.wav"))
    made = [inspector.run(file, "mel-codec").tracks for file in files]
    columns = {name: [each[name].values.tolist() for each in made] for name in ("tokens", "embeddings")}
    Path("set").mkdir()
    pq.write_table(pa.table({"path": [f"../{file}" for file in files], **columns}), "set/data.parquet")
    for file, track in (("layout.json", "tokens"), ("other.layout.json", "embeddings")):
        made_by = {"models": [{"name": "ours", "model": "mel-codec", "track": track}]}
        layout = {"store": "data.parquet", "codes_field": track, "axes": "time-major", "made_by": made_by}
        Path("set", file).write_text(json.dumps({"inspector_layout": 1, **layout}))
    table, said = draw("set", "-m", "mel-codec", *PCA)
    assert "from stored embeddings" in said and not embedded
    np.testing.assert_allclose(table["embedding"], draw("clips", "-m", "mel-codec", *PCA)[0]["embedding"], atol=1e-5)

    def described(choice, **offered):
        workspace = Workspace(Settings(), models=["mel-codec"], shared=True, **offered)
        return make_map(workspace, MapChoice(choice, "mel-codec"), UNWATCHED).description

    assert (
        "stored embeddings" in described(DatasetChoice("set"), datasets=["set"])["details"][1]
    )  # outside the operator's folders
    assert described("set/", media=["set"])["dataset"] == str(Path("set").resolve())  # as the Dataset tab opens it


def test_wav2vec2_is_mapped_by_an_early_layer(draw):
    wav("clips/a.wav", tone(300, 0.1))
    assert "layer 4" in draw("clips", "-m", "wav2vec2", *PCA)[1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["clips"], "Name a model with -m"),
        (["gone", "-m", "mel-codec"], "gone: no such file"),
        (["empty", "-m", "mel-codec"], "empty: is empty"),
        (["junk", "-m", "mel-codec"], "no clip could be mapped"),
        (["names.csv", "-m", "mel-codec"], "names.csv, line 2: names no source"),
        (["clips", "-m", "mel-codec", "--window", "nan"], "Give 0.1 seconds or more"),
        (["clips", "-m", "mel-codec", "-o", "out.csv"], "End its name with .parquet"),
        (["clips", "-m", "mel-codec", "-o", "theirs.parquet"], "is not a map"),
    ],
)
def test_what_cannot_be_mapped_is_refused(cli, arguments, message):
    wav("clips/a.wav", tone(300, 0.1))
    for folder in ("empty", "junk"):
        Path(folder).mkdir()
    Path("junk/a.mp3").write_text("not audio")
    Path("names.csv").write_text("id,text\na,b\n")
    pq.write_table(pa.table({"id": ["a"]}), "theirs.parquet")
    result = cli("map", "-o", "out.parquet", *arguments)
    assert result.returncode == 2 and message in result.stderr
    assert not Path("out.parquet").exists() and pq.read_table("theirs.parquet").column_names == ["id"]


@pytest.mark.parametrize("most_exact", [600, 100])
def test_outliers_and_duplicates_are_those_planted(monkeypatch, most_exact):
    for name, value in {"MOST_EXACT": most_exact, "LEAF_VECTORS": 40, "LONELIEST": 30}.items():
        monkeypatch.setattr(neighbourhoods, name, value)
    rng, owners = np.random.default_rng(0), np.arange(600)
    vectors = 5 + rng.normal(0, 2, (4, 40))[np.arange(600) % 4] + rng.normal(0, 1, (600, 40))
    vectors[70:80], owners[70:80] = 5 + rng.normal(0, 2, 40) + rng.normal(0, 0.1, (10, 40)), 70  # one long, odd clip
    vectors[400:500], vectors[21] = vectors[10], vectors[20] + 0.1
    unit = VectorSpace(vectors.astype(np.float32)).unit
    found = Neighbourhoods(unit, owners)
    assert [group.tolist() for group in found.duplicates()] == [[10, *range(400, 500)], [20, 21]]
    closeness = np.sort(np.where(owners[:, None] == owners, -1, unit @ unit.T))[:, -5:].mean(axis=1)
    odd, *others = outliers = found.outliers(4)
    assert owners[odd] == 70 and others == np.argsort(closeness)[10:13].tolist()
    np.testing.assert_allclose(found.closeness()[outliers], closeness[outliers], atol=1e-5)


def test_the_windows_of_a_lone_clip_have_outliers_but_no_duplicates():
    found = Neighbourhoods(np.eye(2, dtype=np.float32)[[0, 0, 1, 0]], np.zeros(4, int))
    assert (found.outliers(1).tolist(), found.duplicates()) == ([2], [])
    assert not Neighbourhoods(np.ones((1, 1), np.float32), np.zeros(1, int)).duplicates()


def test_dimensions_that_a_clip_lacks_have_no_say_in_its_neighbours():
    space = VectorSpace(np.array([[9, 1, 0], [0, 2, 1], [-9, -3, -1]], np.float32))
    assert space.similarity(np.array([np.nan, 1, 0])) == pytest.approx([1, 0.894, -0.949], abs=1e-3)


def test_points_that_tsne_did_not_arrange_join_their_cluster(monkeypatch):
    monkeypatch.setattr(tsne, "MOST_ARRANGED", 60)
    rng, clusters = np.random.default_rng(0), np.arange(300) % 5
    places = tsne.tsne((rng.normal(0, 3, (5, 20))[clusters] + rng.normal(0, 1, (300, 20))).astype(np.float32))
    assert (clusters[nearest(places)] == clusters).all()


def test_colours():
    digits = colouring(["10", "9", None, "9", True])
    assert (digits.categories, digits.codes.tolist()) == (["9", "10", "true"], [1, 0, MISSING, 0, 2])
    scale = colouring([*range(19), "20", None, float("inf")])
    assert (scale.limits, scale.codes[[0, 10, 19, 20, 21]].tolist()) == ((0, 20), [0, 126, 253, MISSING, MISSING])
    assert colouring(range(100, 115), are_labels=True).categories == [str(it) for it in range(100, 115)]
    assert colouring([0.5, 2.0]).limits == (0.5, 2)
    assert colouring([f"{it}." * 2 for it in range(25)]).codes.tolist().count(OTHER) == 5
    findings = by_finding(np.array([0, 3, 3, 4, 9]), {"shift": [(4, 20)], "stuck": [(3, 4)]})
    assert findings.codes.tolist() == [MISSING, 1, 1, 0, 0]
