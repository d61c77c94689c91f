"""Watch lines and list pages are read, or refused with an error that says what could not be read."""

from quiesce.controller.errors import QuiesceError, api_error
from quiesce.controller.kinds import wire

_OBJECT = (
    b'{"metadata":{"name":"a","namespace":"b","resourceVersion":"7","generation":1,"labels":{"a":"b"},'
    b'"ownerReferences":[{"apiVersion":"v1","kind":"K","name":"n","uid":"u"}]},"spec":%s}'
)
SEEDS = [
    b'{"type":"ADDED","object":%s}\n{"type":"BOOKMARK","object":{"metadata":{}}}\n' % (_OBJECT % b'"\\"]"'),
    b'{"type":"MODIFIED","object":%s}\n' % (_OBJECT % (b"[" * 1100 + b"]" * 1100)),
    b'{"type":"ERROR","object":{"message":"old","code":410,"details":{"causes":[{"reason":"r"}]}}}\n',
    b'{"metadata":{"resourceVersion":"9","continue":"x"},"items":[%s]}' % (_OBJECT % b"{}"),
]
WORDS = [
    b"null",
    b"[]",
    b"{}",
    b"1e999",
    b"\\ud800",
    b"\\u0000",
    b"[" * 60,
    b'"causes":',
    b'"ERROR"',
    b"\r\n",
]


def _read_object(raw: bytes) -> None:
    wire.newest([wire.identify(raw).metadata])
    wire.meta_of(raw)
    wire.only_metadata(raw)


def _read_events(data: bytes) -> None:
    for event in wire.decode_events(data):
        if event.type == "ERROR":
            api_error(bytes(event.object)).caused_by("r")
        else:
            _read_object(bytes(event.object))


def _read_page(data: bytes) -> None:
    for item in wire.decode_page(data).items or ():
        _read_object(bytes(item))


def check(data: bytes) -> None:
    for read in (_read_events, _read_page):
        try:
            read(data)
        except QuiesceError as error:
            assert str(error).startswith("cannot read ")
