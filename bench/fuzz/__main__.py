"""Fuzzes one parser with atheris: `python -m bench.fuzz kubeconfig|replies|selectors|watch [SECONDS]`.

The corpus grows in build/fuzz/, and an input that breaks a target's claim is saved there too.
"""

import importlib
import sys
from pathlib import Path

import atheris


def main() -> None:
    name, seconds = sys.argv[1], sys.argv[2] if len(sys.argv) > 2 else "600"
    with atheris.instrument_imports(include=["quiesce", "bench"]):
        target = importlib.import_module(f"bench.fuzz.{name}")
    corpus = Path("build", "fuzz", name)
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(target.SEEDS):
        (corpus / f"seed-{number}").write_bytes(seed)
    words = corpus.with_suffix(".dict")
    words.write_text("".join('"' + "".join(f"\\x{b:02x}" for b in word) + '"\n' for word in target.WORDS))
    options = [f"-max_total_time={seconds}", "-timeout=60", f"-dict={words}", f"-artifact_prefix={corpus}-"]
    atheris.Setup([sys.argv[0], str(corpus), *options, "-print_final_stats=1"], target.check)
    atheris.Fuzz()


main()
