import pytest

from bise.bench import devices, provenance, rates


@pytest.fixture(autouse=True)
def _quick_machine(monkeypatch, tmp_path):
    """Measuring the machine takes seconds, and no test here looks at a time."""
    monkeypatch.setattr(devices.host(), "copy_bandwidth", lambda: 1e10)
    monkeypatch.setattr(devices.host(), "flush_caches", lambda: None)
    monkeypatch.setattr(rates, "arithmetic_rate", lambda device: 1e10)
    monkeypatch.setattr(provenance, "commits", dict)
    monkeypatch.setenv("BISE_HISTORY", str(tmp_path / "history"))
    monkeypatch.setenv("BISE_TUNING", str(tmp_path / "tuning.json"))
    monkeypatch.chdir(tmp_path)
