"""An error names the field at fault, and not its value."""

import pytest

from quiesce.controller import ApiError, ConfigMap, Kind, NotServed, Pod, QuiesceError, Secret
from quiesce.controller.api.refusals import without_values
from quiesce.controller.errors import api_error
from quiesce.controller.kinds import wire


def pod(**container):
    return {"spec": {"containers": [{"name": "web", "image": "nginx", **container}]}}


@pytest.mark.parametrize(
    ("kind", "fields", "named"),
    [
        (
            Secret,
            {"labels": {"a": "s3cret"}},
            ".labels: field not declared in schema (it belongs at metadata.labels)",
        ),
        (Secret, {"data": {"good": "YQ==", "bad": "s3cret!"}}, "(see data.bad)"),
        (Secret, {"stringData": {"k": ["s3cret"]}}, ".stringData.k: expected string"),
        (ConfigMap, {"data": {"a": "text!"}, "binaryData": {"b": "s3cret!"}}, "(see binaryData.b)"),
        (ConfigMap, {"metadata": {"creationTimestamp": "s3cret"}}, "(see metadata.creationTimestamp)"),
        (
            Pod,
            pod(resources={"limits": {"cpu": "1", "memory": "s3cret"}}),
            "(see spec.containers[0].resources.limits.memory)",
        ),
        (Pod, pod(imagePullPolicy="s3cret"), "spec.containers[0].imagePullPolicy: Unsupported value"),
    ],
)
async def test_a_refusal_names_the_field(cluster, kind, fields, named):
    manifest = kind.new("x", cluster.namespace, **fields)
    with pytest.raises(ApiError) as refusal:
        await cluster.client.apply(manifest)
    message = str(without_values(refusal.value, manifest))
    assert named in str(refusal.value) and message.count(named) == 1 and "s3cret" not in message


@pytest.mark.parametrize(
    ("kind", "cure"),
    [
        *(
            (Kind("apps/v1", name), "its kind is written 'Deployment'")
            for name in ("deployments", "deployment", "deploy")
        ),
        (Kind("networking.k8s.io/v1", "ingresses"), "its kind is written 'Ingress'"),
        (Kind("v1", "Deployment"), "`kubectl api-resources` lists each kind with its apiVersion"),
        (Kind("apps/v1beta1", "Deployment"), "`kubectl api-resources` lists each kind with its apiVersion"),
    ],
)
async def test_a_misnamed_kind_is_not_taken_for_a_missing_crd(cluster, kind, cure):
    with pytest.raises(NotServed) as error:
        await cluster.client.get(kind, "a", cluster.namespace)
    assert str(error.value).endswith(cure)


@pytest.mark.parametrize(
    "line", [b"<html>\n", b'{"type":1}\n', b'{"type":"\xff","object":{}}\n', b"[" * 99_999]
)
def test_a_watch_line_that_is_no_event_says_so(line):
    with pytest.raises(QuiesceError, match="cannot read a watch event"):
        wire.decode_events(line)


@pytest.mark.parametrize(
    "rest", [b'"details":{"causes":[1]}', b'"details":{"causes":null}', b'"reason":"\xff"']
)
def test_a_malformed_status_is_still_a_refusal(rest):
    error = api_error(b'{"message":"no",%s}' % rest, 503)
    assert not without_values(error, {}).caused_by("Anything") and error.code == 503
