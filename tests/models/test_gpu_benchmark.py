import pytest

from benchmarks.gpu.__main__ import EXTRACTIONS, main


@pytest.mark.slow
def test_the_gpu_benchmark_runs_at_a_tiny_size_and_each_loop_agrees_with_inspector(capsys, device):
    assert main(["--tiny", "--device", device])
    table = capsys.readouterr().out
    assert all(f"| `extract -m {name}`, against a plain loop |" in table for name in EXTRACTIONS)
    assert table.count("the bare network") == len(EXTRACTIONS) and "against transformers at its defaults" in table
