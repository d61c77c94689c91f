import difflib
import random

from quiesce.controller import to_yaml
from quiesce.controller.reconcilers.policy import diff
from tests.controller.reconcilers.policy.support import config_map


def test_a_diff_is_the_one_that_difflib_gives():
    rng = random.Random(0)
    for _ in range(50):
        sides = [
            config_map(
                "a", aa=rng.choice("01"), data={f"k{n}": "v" for n in range(40) if rng.random() < 0.95}
            )
            for _ in range(2)
        ]
        lines = ([*to_yaml(side).splitlines(keepends=True), "\n"] for side in sides)
        expected = difflib.unified_diff(*lines, "default/a : existing", "default/a : updated", n=5)
        assert diff.diff(*sides) == "".join(expected)


def test_past_its_limit_of_work_a_diff_is_longer_but_still_right(monkeypatch):
    live, updated = (config_map("a", data={f"k{n}": n % 2 * odd for n in range(100)}) for odd in "xy")
    shortest = diff.diff(live, updated)
    monkeypatch.setattr(diff, "MAX_STEPS", 1000)
    lines = diff.diff(live, updated).splitlines()[3:]
    assert len(lines) > len(shortest.splitlines())
    for side, other in ((live, "+"), (updated, "-")):
        assert "\n".join(line[1:] for line in lines if line[0] != other) == to_yaml(side)
