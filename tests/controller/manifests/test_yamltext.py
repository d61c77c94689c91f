import random
from datetime import UTC, datetime

from quiesce.controller import parse_yaml, to_yaml


def test_any_text_reads_back_as_that_text():
    rng = random.Random(0)
    parts = [*"01_.+-:exobyn<~=# \t\n\r'\"é", "null", "on", ".inf", "2027-01-01"]
    texts = ["<<", "+_1", "0_x1", *("".join(rng.choices(parts, k=rng.randint(0, 4))) for _ in range(2000))]
    document = {text: [text] for text in texts}
    assert parse_yaml(to_yaml(document), "written") == [document]


def test_the_style_is_kubectls():
    value = {"k10": [2.0, 0.5, None, True, {}], "k2": "a\nb\n", "at": datetime(2027, 1, 1, tzinfo=UTC)}
    assert to_yaml(value) == (
        'at: "2027-01-01T00:00:00Z"\nk2: |\n  a\n  b\nk10:\n- 2\n- 0.5\n- null\n- true\n- {}\n'
    )
