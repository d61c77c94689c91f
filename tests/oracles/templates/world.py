"""What generated templates can see: their context, and the objects of their cluster."""

CLAIMS = "cluster.open-cluster-management.io"
ROLE = "node-role.kubernetes.io/"

OBJECT = {
    "text": "Hello World",
    "empty": "",
    "digits": "42",
    "count": 3,
    "zero": 0,
    "negative": -7,
    "ratio": 1.5,
    "yes": True,
    "no": False,
    "nothing": None,
    "names": ["b", "a", "c", "a"],
    "numbers": [3, 1, 2],
    "mixed": [1, "two", None, 2.5, True, {"k": "v"}, []],
    "none": [],
    "labels": {"app": "web", "tier": "front"},
    "nested": {"a": {"b": {"c": 1}, "nothing": None}, "list": [{"name": "x"}, {"name": "y"}], "off": False},
    "bare": {},
}


def _object(kind, name, namespace=None, labels=None, api="v1", **fields):
    metadata = {"name": name, "namespace": namespace, "labels": labels}
    metadata = {key: value for key, value in metadata.items() if value}
    return {"apiVersion": api, "kind": kind, "metadata": metadata, **fields}


SETTINGS = {"size": "3", "text": "one\ntwo", "word": "off", "conf": "country: NO\nn: 1", "html": "<a> & 'b'"}
OBJECTS = [
    _object("ConfigMap", "settings", "default", {"tier": "web", "oracle": "yes"}, data=SETTINGS),
    _object("ConfigMap", "hollow", "default", {"oracle": "yes"}),
    _object("ConfigMap", "other", "kube-public", {"tier": "db", "oracle": "yes"}, data={"a": "b"}),
    _object("Secret", "login", "default", data={"password": "aHVudGVyMjI=", "binary": "/+7dzA=="}),
    _object("Secret", "hollow", "default"),
    _object("ClusterClaim", "region", api=f"{CLAIMS}/v1alpha1", spec={"value": "north"}),
    _object("ClusterClaim", "hollow", api=f"{CLAIMS}/v1alpha1"),
    _object("Node", "infra", labels={f"{ROLE}infra": "", f"{ROLE}worker": ""}),
    _object("Node", "mixed", labels={f"{ROLE}infra": "", f"{ROLE}storage": ""}),
    _object("Node", "plain", labels={f"{ROLE}worker": ""}),
    _object("Node", "roleless"),
]

_ANYTHING = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
CLAIM_CRD = _object(
    "CustomResourceDefinition",
    f"clusterclaims.{CLAIMS}",
    api="apiextensions.k8s.io/v1",
    spec={
        "group": CLAIMS,
        "scope": "Cluster",
        "names": {"kind": "ClusterClaim", "plural": "clusterclaims"},
        "versions": [{"name": "v1alpha1", "served": True, "storage": True, "schema": _ANYTHING}],
    },
)
