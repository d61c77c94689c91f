"""What a pool's spec offers, or what is wrong with it.

Both sorts of pool hand out numbered *slots*. An IP pool's slot is one address; a prefix pool's is one
aligned block. From here on, nothing needs to tell them apart.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, TypeVar

from quiesce.controller.reconcilers.ipam.addresses import (
    Cidr,
    bits,
    format_address,
    is_ipv4,
    parse_address,
    parse_cidr,
    parse_entry,
)
from quiesce.controller.reconcilers.ipam.intervals import IntervalSet, Span
from quiesce.controller.reconcilers.ipam.resources import IPPoolSpec, PrefixPoolSpec

V = TypeVar("V")


class Problem(NamedTuple):
    field: str
    value: object
    why: str

    def __str__(self) -> str:
        return f"{self.field}: {self.value!r:.100}: {self.why}"


@dataclass(frozen=True)
class Layout:
    """With any `problems`, it offers nothing."""

    slots: IntervalSet = field(default_factory=IntervalSet)
    shift: int = 0
    """A slot holds 2**shift addresses."""
    prefix: int = 0
    """This and `gateway` go into each IPAddress."""
    gateway: str = ""
    problems: Sequence[Problem] = ()
    warnings: Sequence[str] = ()

    def block_of(self, slot: int) -> Span:
        return slot << self.shift, (slot + 1 << self.shift) - 1

    def slots_of(self, block: Span) -> Span:
        """The slots that these addresses touch."""
        return block[0] >> self.shift, block[1] >> self.shift

    def offers(self, block: Span | None) -> bool:
        """Whether these addresses are exactly one of the slots."""
        if block is None:
            return False
        slot = block[0] >> self.shift
        return block == self.block_of(slot) and slot in self.slots

    @cached_property
    def addresses(self) -> list[Span]:
        if not self.shift:
            return list(self.slots.spans)
        return [(self.block_of(first)[0], self.block_of(last)[1]) for first, last in self.slots.spans]


def layout_of(spec: IPPoolSpec | PrefixPoolSpec | None) -> Layout:
    if spec is None:
        return Layout(problems=[Problem("spec", None, "is required")])
    return _ip_layout(spec) if isinstance(spec, IPPoolSpec) else _prefix_layout(spec)


def _ip_layout(spec: IPPoolSpec) -> Layout:
    problems = _Problems()
    entries = problems.parse("spec.addresses", spec.addresses, parse_entry)
    excluded = problems.parse("spec.excludedAddresses", spec.excluded_addresses, parse_entry)
    gateway = problems.parse("spec.gateway", filter(None, [spec.gateway]), _parse_gateway)
    grace = spec.address_reuse_grace_period_seconds or 0
    problems.require(bool(spec.addresses), "spec.addresses", [], "needs at least one entry")
    problems.require(spec.prefix >= 0, "spec.prefix", spec.prefix, "must not be negative")
    problems.require(grace >= 0, "spec.addressReuseGracePeriodSeconds", grace, "must not be negative")
    if entries:
        lowest = min(entries.values())[0]
        problems.require_family("spec.addresses", entries, is_ipv4(lowest))
        problems.require_family("spec.excludedAddresses", excluded, is_ipv4(lowest))
        problems.require_family("spec.gateway", gateway, is_ipv4(lowest))
    if problems:
        return Layout(problems=problems)
    if spec.prefix > bits(lowest):
        return Layout(problems=[Problem("spec.prefix", spec.prefix, f"must be at most {bits(lowest)}")])

    network, broadcast = Cidr(lowest, spec.prefix).span
    subnet = f"{format_address(network)}/{spec.prefix}"
    for text, (_, last) in entries.items():
        problems.require(last <= broadcast, "spec.addresses", text, f"is not inside the subnet {subnet}")
    if problems:
        return Layout(problems=problems)

    holes = [*excluded.values(), *gateway.values()]
    if not spec.allocate_reserved:
        holes += [(network, network), (broadcast, broadcast)] if is_ipv4(lowest) else [(network, network)]
    warnings = [
        f"spec.gateway {spec.gateway} is outside the subnet {subnet}"
        for address, _ in gateway.values()
        if is_ipv4(address) and not network <= address <= broadcast  # an IPv6 one is often link-local
    ]
    return Layout(IntervalSet(entries.values(), holes), 0, spec.prefix, spec.gateway, warnings=warnings)


def _prefix_layout(spec: PrefixPoolSpec) -> Layout:
    problems, length = _Problems(), spec.allocation_prefix_length
    if not spec.prefixes:
        return Layout(problems=[Problem("spec.prefixes", [], "needs at least one entry")])
    if not 1 <= length <= 128:
        return Layout(problems=[Problem("spec.allocationPrefixLength", length, "must be from 1 to 128")])
    prefixes = problems.parse("spec.prefixes", spec.prefixes, lambda text: _parse_prefix(text, length))
    excluded = problems.parse("spec.excludedPrefixes", spec.excluded_prefixes, parse_entry)
    gateway = problems.parse("spec.gateway", filter(None, [spec.gateway]), _parse_gateway)
    problems.require_family("spec.excludedPrefixes", excluded, ipv4=False)
    problems.require_family("spec.gateway", gateway, ipv4=False)
    if problems:
        return Layout(problems=problems)

    grid = Layout(shift=128 - length)
    slots = IntervalSet(map(grid.slots_of, prefixes.values()), map(grid.slots_of, excluded.values()))
    warnings = []
    if length == 128:
        warnings.append("spec.allocationPrefixLength is 128: an IP pool suits single addresses better")
        if any(address in IntervalSet(prefixes.values()) for address, _ in gateway.values()):
            warnings.append(f"spec.gateway {spec.gateway} is within spec.prefixes, and is not reserved")
    return Layout(slots, grid.shift, length, spec.gateway, warnings=warnings)


def _parse_gateway(text: str) -> Span:
    address = parse_address(text)
    return address, address


def _parse_prefix(text: str, block_length: int) -> Span:
    cidr = parse_cidr(text)
    if is_ipv4(cidr.address):
        raise ValueError("is not IPv6")
    if cidr.span[0] != cidr.address:
        raise ValueError(f"has host bits set: write {format_address(cidr.span[0])}/{cidr.length}")
    if cidr.length > block_length:
        raise ValueError(f"is smaller than one allocation, which is a /{block_length}")
    return cidr.span


class _Problems(list[Problem]):
    def parse(self, field: str, texts: Iterable[str], parser: Callable[[str], V]) -> dict[str, V]:
        """Those of `texts` that parse. Each of the others is a problem."""
        parsed = {}
        for text in texts:
            try:
                parsed[text] = parser(text)
            except ValueError as error:
                self.append(Problem(field, text, str(error)))
        return parsed

    def require(self, holds: bool, field: str, value: object, why: str) -> None:
        if not holds:
            self.append(Problem(field, value, why))

    def require_family(self, field: str, entries: dict[str, Span], ipv4: bool) -> None:
        why = f"is not {'IPv4' if ipv4 else 'IPv6'}: a pool has one address family"
        self.extend(Problem(field, text, why) for text, span in entries.items() if is_ipv4(span[0]) != ipv4)
