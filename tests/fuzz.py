"""Runs Atheris on one of the targets in `support/readers.py`, as docs/development.md says."""

import importlib
import sys
import tempfile
from pathlib import Path

import atheris

OURS = [
    "bise.experiments",
    "bise.tuning_file",
    "bise.checking",
    "bise.bench.reference",
    "bise.archives",
]


def main():
    sys.path.append(str(Path(__file__).with_name("support")))
    importlib.import_module("gt4py.next")  # Instrumenting it would take minutes.
    with atheris.instrument_imports(include=OURS):
        readers = importlib.import_module("readers")
        importlib.import_module("bise.experiments.namelist")
    targets = {target.__name__: target for target in readers.TARGETS}
    if len(sys.argv) < 2 or sys.argv[1] not in targets:
        sys.exit(f"usage: fuzz.py {'|'.join(targets)} [libFuzzer's flags]")
    target = targets[sys.argv.pop(1)]
    with tempfile.TemporaryDirectory() as folder:
        corpus, scratch = Path(folder, "corpus"), Path(folder, "input")
        corpus.mkdir()
        for number, sample in enumerate(readers.TARGETS[target]):
            (corpus / str(number)).write_bytes(sample)
            target(scratch, sample)  # Imports are not to count as a slow input.
        atheris.Setup([*sys.argv, str(corpus)], lambda data: target(scratch, data))
        atheris.Fuzz()


if __name__ == "__main__":
    main()
