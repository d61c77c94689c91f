"""The least change that makes a live value satisfy a wanted one.

Neither argument is changed, and the result shares their unchanged parts. It *is* the live value
when that already matches.
"""

from collections import defaultdict
from typing import Any

from quiesce.controller.reconcilers.policy.matcher.match import Matcher
from quiesce.controller.reconcilers.policy.matcher.pairing import Edges, Pairing
from quiesce.controller.reconcilers.policy.matcher.values import canonical, identical

_SUBSET, _EXACT = Matcher(), Matcher(exact=True)
_SUBSET_BUT_ZEROS = Matcher(zero_is_absent=True)


def merge(
    wanted: Any, live: Any, *, exact: bool = False, nullable: bool = False, parent: str = "", key: str = ""
) -> Any:
    """The new value of the field `parent.key`. A wanted `null` removes its field, unless `nullable`."""
    if identical(wanted, live) or (_EXACT if exact else _SUBSET).matches(wanted, live, parent, key):
        return live
    if isinstance(wanted, dict):
        return _merge_maps(wanted, live if isinstance(live, dict) else {}, exact, nullable, key)
    if isinstance(wanted, list):
        return _merge_lists(wanted, live if isinstance(live, list) else [], exact, nullable)
    return wanted


def _merge_maps(
    wanted: dict[str, Any], live: dict[str, Any], exact: bool, nullable: bool, parent: str
) -> dict[str, Any]:
    merged = {key: value for key, value in live.items() if not exact or key in wanted}
    for key, value in wanted.items():
        merged[key] = merge(value, live.get(key), exact=exact, nullable=nullable, parent=parent, key=key)
        if merged[key] is None and not nullable:
            del merged[key]
    return merged


def _merge_lists(wanted: list[Any], live: list[Any], exact: bool, nullable: bool) -> list[Any]:
    partner = _pair(wanted, live, exact)
    items = [
        _merge_item(item, live[partner[position]], exact, nullable) if position in partner else item
        for position, item in enumerate(wanted)
    ]
    kept = [partner[position] for position in sorted(partner)]
    if exact and kept == sorted(kept):
        # The definition's order keeps the live one too, and puts a new argument where it belongs.
        return items
    replaced = {partner[position]: items[position] for position in partner}
    return [
        *(
            replaced.get(position, item)
            for position, item in enumerate(live)
            if position in replaced or not exact
        ),
        *(item for position, item in enumerate(items) if position not in partner),
    ]


def _merge_item(wanted: Any, live: Any, exact: bool, nullable: bool) -> Any:
    if isinstance(wanted, (dict, list)):
        return merge(wanted, live, exact=exact or isinstance(wanted, list), nullable=nullable)
    return live


def _pair(wanted: list[Any], live: list[Any], exact: bool) -> dict[int, int]:
    """The live item that each wanted item is merged into, closest fits first. The rest are new."""
    if not live:
        return {}
    # Where several pairings are as good, the choice goes by content, never by position.
    wanted_at, live_at = _by_content(wanted), _by_content(live)
    wanted, live = [wanted[at] for at in wanted_at], [live[at] for at in live_at]
    named = [position for position, item in enumerate(wanted) if _name(item)]
    unnamed = [position for position, item in enumerate(wanted) if not _name(item)]
    pairing = Pairing()
    # Named items choose first: appending one that lost its place would repeat the name.
    for group in (named, unnamed):
        for matcher in (_EXACT if exact else _SUBSET, _SUBSET_BUT_ZEROS):
            if pairing.extend(matcher.edges(wanted, live, group)):
                break
        else:
            pairing.extend(_namesakes(wanted, live, [at for at in group if at not in pairing.partner]))
    return {wanted_at[position]: live_at[found] for position, found in pairing.partner.items()}


def _by_content(items: list[Any]) -> list[int]:
    return sorted(range(len(items)), key=lambda position: canonical(items[position]))


def _name(item: Any) -> str:
    name = item.get("name") if isinstance(item, dict) else None
    return name if isinstance(name, str) else ""


def _namesakes(wanted: list[Any], live: list[Any], positions: list[int]) -> dict[int, Edges]:
    by_name = defaultdict(list)
    for position, item in enumerate(live):
        if name := _name(item):
            by_name[name].append(position)

    def closest_first(item: Any) -> list[int]:
        return sorted(by_name.get(_name(item), ()), key=lambda at: _differences(item, live[at]))

    return {position: Edges(closest_first(wanted[position]), lambda _: True) for position in positions}


def _differences(wanted: dict[str, Any], live: dict[str, Any]) -> int:
    """How many of the live fields a merge would overwrite."""
    return sum(
        key in live and not _SUBSET.matches(value, live[key], "", key) for key, value in wanted.items()
    )


def as_stored(wanted: Any, live: Any, stored: Any) -> Any:
    """`wanted`, with each list item that a merge appends spelt the way the server keeps it.

    `stored` is the server's version of `merge(wanted, live)`. An item that the server rewrites (it drops
    `value: ""`, say) never matches its own stored copy, and would be appended again at every evaluation.
    """
    if _SUBSET.matches(wanted, stored):
        return wanted
    if isinstance(wanted, dict) and isinstance(live, dict) and isinstance(stored, dict):
        return {key: as_stored(value, live.get(key), stored.get(key)) for key, value in wanted.items()}
    if not (isinstance(wanted, list) and isinstance(live, list) and isinstance(stored, list)):
        return wanted
    partner = _pair(wanted, live, exact=False)
    if len(stored) != len(live) + len(wanted) - len(partner):
        return wanted
    appended = iter(stored[len(live) :])
    return [
        as_stored(item, live[partner[at]], stored[partner[at]])
        if at in partner
        else _project(item, next(appended))
        for at, item in enumerate(wanted)
    ]


def _project(wanted: Any, stored: Any) -> Any:
    """`stored`, without the defaults that `wanted` did not ask for."""
    if isinstance(wanted, dict) and isinstance(stored, dict):
        return {key: _project(value, stored[key]) for key, value in wanted.items() if key in stored}
    if isinstance(wanted, list) and isinstance(stored, list) and len(wanted) == len(stored):
        return list(map(_project, wanted, stored))
    return stored
