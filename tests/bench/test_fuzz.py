import subprocess
import sys

import pytest


@pytest.mark.parametrize("name", ["kubeconfig", "replies", "selectors", "watch"])
def test_each_target_holds_for_its_seeds_and_their_beginnings(name, pytestconfig):
    program = f"""
from bench.fuzz.{name} import SEEDS, check
for seed in SEEDS:
    for end in range(len(seed), 0, -7):
        check(seed[:end])
"""
    # A process of its own, since a target lowers limits.
    assert subprocess.run([sys.executable, "-c", program], cwd=pytestconfig.rootpath).returncode == 0
