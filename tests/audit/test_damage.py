import json

import numpy as np
import pytest

from benchmarks.audit_faults import (
    CODEBOOK_FAULTS,
    RATE,
    padded,
    plant_codebook_fault,
    plant_damaged_second,
    write,
)
from inspector.audit.pairing import codebook_check
from inspector.audit.pairing.codebook_check import CodebookBaseline, Reencoder
from inspector.audit.pairing.reencode import CodebookFit
from inspector.errors import Cancelled
from inspector.jobs import UNWATCHED, Job
from inspector.media.spans import open_span
from inspector.models.runtime.runner import Runner
from inspector.settings import ASSETS
from inspector.ui.viewer.faults import describe_faults, playable_row, with_damage
from tests.audit.test_pairing import CODEC, gap
from tests.audit.test_scan import audited, found, opened
from tests.builders import wav

ROWS, SECONDS = 7, 2.4

pytestmark = pytest.mark.slow


def speech(seconds, skip=0):
    """The demo's speech, end to end."""
    clips = (open_span(str(ASSETS / f"demo/sources/speech-{at:03}.opus")).audio for at in range(skip, skip + 10))
    return np.hstack([clip.resampled(16000).read() for clip in clips])[:, : round(seconds * 16000)]


def store_of(folder, pieces):
    records = [{"id": at, "path": wav(folder / f"{at}.wav", piece)} for at, piece in enumerate(pieces)]
    encodings = Runner().extract_all(CODEC, [open_span(record["path"]) for record in records])
    clips = [each.tracks["tokens"].values for each in encodings]
    return padded(clips, max(map(len, clips)) + 4), records


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return store_of(tmp_path_factory.mktemp("damage"), np.split(speech(ROWS * SECONDS), ROWS, axis=1))


def corrupt(result):
    return next(finding for finding in result.findings if finding.kind == "corrupt")


def test_a_damaged_second_is_timed_and_marked_and_other_audio_is_still_a_mismatch(tmp_path, store):
    rows, rng = store[0].copy(), np.random.default_rng(0)
    starts = {row: plant_damaged_second(rows[row], rng) for row in (1, 4)}
    rows[6, :, 1:] = rows[0, :, 1:]
    rows[6, 0, 12] ^= 1  # so that it is no duplicate
    result = audited(write(tmp_path, rows, store[1]), listen=None, codec=CODEC, reach=0)
    assert found(result) == {"corrupt": {1, 4}, "mismatch": {6}}
    for place, (row, start) in zip(corrupt(result).examples, starts.items(), strict=True):
        assert (place.row, place.columns) == (row, None)
        assert [place.at, place.until] == pytest.approx([start, start + 1], abs=0.25)

    def marked(row):
        dataset = opened(tmp_path)
        return describe_faults(with_damage(dataset, playable_row(dataset, row, "silence", UNWATCHED)))

    assert marked(4)["damage"] == [[place.at, place.until]] and marked(2) is None
    write(tmp_path, store[0][:6], store[1][:6])  # an audit of the store as it was marks nothing
    assert marked(4) is None


def test_reencoding_names_random_and_exchanged_codebooks(cli, tmp_path, store):
    rows, rng = store[0].copy(), np.random.default_rng(1)
    wanted = {
        row: plant_codebook_fault(rows[row], fault, rng) for row, fault in zip((0, 2, 5), CODEBOOK_FAULTS, strict=True)
    }
    done = cli("audit", write(tmp_path, rows, store[1]), "--reencode", "all", "--neighbours", "0", "--json")
    result = json.loads(done.stdout)
    (finding,) = result["findings"]
    assert (done.returncode, finding["kind"], result["rows_reencoded"]) == (1, "corrupt", ROWS)
    assert {place["row"]: place["columns"] for place in finding["examples"]} == wanted
    assert "in codebooks 0-3" in finding["message"]
    assert "--reencode some" in cli("audit", tmp_path, "--reencode", "some").stderr


def test_a_clean_store_passes_and_reencoding_resumes(tmp_path, store, monkeypatch):
    write(tmp_path, store[0][:4], store[1][:4])
    monkeypatch.setattr(codebook_check, "BATCH", 1)
    job = Job(lambda doing, done: doing == "Encoding the sources again" and done >= 0.5 and job.cancel())
    with pytest.raises(Cancelled):
        audited(tmp_path, job, reencode=None, codec=CODEC)
    read, source = [], Reencoder._source
    monkeypatch.setattr(Reencoder, "_source", lambda self, row, *rest: read.append(row) or source(self, row, *rest))
    result = audited(tmp_path, reencode=None, codec=CODEC)
    assert not result.findings and "corrupt" in result.checks_passed and (result.rows_reencoded, read) == (4, [2, 3])


def test_listening_to_all_hears_between_the_excerpts(tmp_path):
    rows, records = store_of(tmp_path, [speech(15)])
    rows[0, round(4.2 * RATE) : round(5.2 * RATE), 1:] = np.random.default_rng(2).integers(2048, size=(RATE, 12))
    write(tmp_path, rows, records)
    some = audited(tmp_path, listen=1, codec=CODEC)
    assert not some.findings and "only in excerpts" in gap(some, "corrupt").reason
    (place,) = corrupt(audited(tmp_path, listen=None, codec=CODEC)).examples
    assert [place.at, place.until] == pytest.approx([4.2, 5.2], abs=0.25)


def test_agreement_that_fades_is_no_damage_and_a_sudden_fall_is():
    def fits(*shares, trials=100):
        return [CodebookFit(share, trials, 0, 1) for share in shares]

    exact = CodebookBaseline({row: fits(1, 1, 1, 1, 1) for row in range(4)})
    assert exact.judge(fits(0.95, 0.6, 0.3, 0.1, 0.03))[0] == []  # another resampler
    assert exact.judge(fits(1, 1, 0, 1, 0.01)) == ([2, 4], True)
    assert exact.judge(fits(1, 1, 0, 1, 0, trials=4)) == exact.judge(fits(0, 0, 0, 0, 0)) == ([], False)
    everywhere = CodebookBaseline({row: fits(0.9, 0, 0.7) for row in range(4)})
    assert everywhere.judge(fits(0.9, 0, 0.7))[0] == [1]
