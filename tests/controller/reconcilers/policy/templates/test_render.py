import sys
from base64 import b64encode

import pytest
from cryptography.hazmat.primitives import ciphers, padding

from quiesce.controller.reconcilers.policy.diff import REDACTED
from quiesce.controller.reconcilers.policy.dryrun import DryrunError
from quiesce.controller.reconcilers.policy.engine import ENCRYPTION_IV
from quiesce.controller.reconcilers.policy.reads import Follower, Reads, View
from quiesce.controller.reconcilers.policy.secrecy import Secrets
from quiesce.controller.reconcilers.policy.templates import TemplateError, budget
from quiesce.controller.reconcilers.policy.templates.render import Template
from tests.controller.reconcilers.policy.support import (
    CLAIMS,
    config_map,
    judge,
    manifest,
    offline,
    policy,
    template,
)

ROLE = "node-role.kubernetes.io/"
CLUSTER = offline(
    config_map("settings", labels={"tier": "web"}, data={"size": "3", "text": "one\ntwo"}),
    config_map("other", "elsewhere"),
    manifest("Secret", "login", "default", stringData={"password": "hunter22"}),
    manifest("ClusterClaim", "region", api=f"{CLAIMS}/v1alpha1", spec={"value": "north"}),
    manifest("Node", "infra", labels={f"{ROLE}infra": "", f"{ROLE}worker": ""}),
    manifest("Node", "mixed", labels={f"{ROLE}infra": "", f"{ROLE}storage": ""}),
)


async def render(source, denied=(), **context):
    view = View(CLUSTER, Reads(), Follower())
    return await Template(source, frozenset(denied)).render(context, view, None, Secrets())


async def value_of(text, **options):
    return (await render(manifest("Widget", spec={"items": [{"value": text}]}), **options))["spec"]["items"][
        0
    ]["value"]


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ('{{ fromConfigMap "default" "settings" "size" }}', "3"),
        ('{{ fromConfigMap "default" "settings" "size" | toInt }}', 3),
        ('{{ fromConfigMap "default" "settings" "nothing" }}', ""),
        ('{{ fromSecret "default" "login" "password" | base64dec }}', "hunter22"),
        ('{{ copyConfigMapData "default" "settings" }}', {"size": "3", "text": "one\ntwo"}),
        ('{{ copySecretData "default" "login" }}', {"password": "aHVudGVyMjI="}),
        ('{{ fromConfigMap "default" "settings" "text" | autoindent }}\n', "one\ntwo\n"),
        ('{{ (lookup "v1" "ConfigMap" "default" "settings").data.size }}', "3"),
        ('{{ lookup "v1" "ConfigMap" "default" "nothing" | empty | toString | toBool }}', True),
        (
            '{{ range (lookup "v1" "ConfigMap" "" "").items }}{{ .metadata.name }} {{ end }}',
            "settings other ",
        ),
        ('{{ len (lookup "v1" "ConfigMap" "" "" "tier=web").items }}', "1"),
        ('{{ fromClusterClaim "region" }}{{ lookupClusterClaim "nothing" }}', "north"),
        ('{{ range (getNodesWithExactRoles "infra").items }}{{ .metadata.name }}{{ end }}', "infra"),
        ('{{ hasNodesWithExactRoles "storage" }}', "false"),
        ('{{ "[1, 2]" | toLiteral }}', [1, 2]),
        ('{{ "x" | toInt }}', 0),
        ('{{ "maybe" | toBool }}', False),
        ('{{ "7" | toInt }}\n', 7),
        ("{{ if gt (1 | toInt) 0 }}\nyes\n{{ end }}", "\nyes"),
        ('{{ "!!" | b64dec }}', "illegal base64 data at input byte 0"),
        ('{{ dict "a" (list 1 "on") | toYAML | autoindent }}\n', 'a:\n  - 1\n  - "on"\n'),
        ('{{ (fromYAML "a: 2024-01-02").a }} {{ (fromJSON `{"b": 2}`).b }}', "2024-01-02 2"),
        ('{{ (semver "4.15.2").Minor }} {{ semverCompare ">=4.9" "4.15.2" }}', "15 true"),
        ('{{ (split "." "a.b")._1 }} {{ trimAll "$" "$5$" }} {{ ternary "x" "y" true }}', "b 5 x"),
        ('{{ range until 9 }}{{ if eq . 2 }}{{ break }}{{ end }}{{ printf "%02d" . }}{{ end }}', "0001"),
        ('tab\there {{ "q" }} \nnext', "tab\there q \nnext"),
        ("{{ skipObject false }}", ""),
        ('{{ list "b" "a" "b" | uniq }} {{ list 1 "1" 1 (list) (list) | mustUniq }}', "[b a] [1 1 []]"),
        ("{{ until 5000 | toStrings | uniq | len }}", "5000"),
    ],
)
async def test_functions(text, value):
    assert await value_of(text) == value


@pytest.mark.parametrize(
    ("action", "printed"),
    [
        ("$m.a.b", "<no value>"),
        ('eq $m.a "x"', "false"),
        ('ne (index $m "a") "x"', "true"),
        ('$m.a | default "x"', "x"),
        ("$m.a | not", "true"),
        ("$m.a | toJson", "null"),
        ('hasKey $m.a "b"', "false"),
        ('dig "b" "x" $m.a', "x"),
    ],
)
async def test_missing_values_behave_as_in_go(action, printed):
    assert await value_of(f"{{{{ $m := dict }}}}{{{{ {action} }}}}") == printed


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{{ env "HOME" }}', 'at <env "HOME">: error calling env: use of the function env is not allowed'),
        ('{{ expandenv "$HOME" }}', "expandenv is not allowed"),
        ('{{ getHostByName "localhost" }}', "getHostByName is not allowed"),
        ('{{ protect "x" }}', "protect is not allowed"),
        ('{{ $s := "{0.__class__}" }}{{ $s.format 1 }}', "can't evaluate field format"),
        ('{{ (semver "1.0.0").Compare.__globals__ }}', "Compare"),
        ("{{ .ObjectName }}", "can't evaluate field ObjectName in type struct {}"),
        ('{{ lookup "example.com/v9" "Gadget" "" "" }}', "one or more API resources are not installed"),
        ('{{ fromSecret "default" "nothing" "k" }}', 'secrets "nothing" not found'),
        ('{{ fromConfigMap "" "settings" "k" }}', "must be specified"),
        ('{{ fromClusterClaim "nothing" }}', '"nothing" not found'),
        ('{{ "a\\nb" | toLiteral }}', "new lines are not allowed"),
        ('{{ skipObject "yes" }}', "expected bool"),
        (
            "{{ nothing }}",
            'failed to parse the template JSON string .*tmpl:6: function "nothing" not defined',
        ),
        ('{{ "[" | toLiteral }}', "its output is not valid yaml: line"),
    ],
)
async def test_errors_name_their_cause(text, cause):
    with pytest.raises(TemplateError, match=cause):
        await value_of(text)


async def test_raw_templates_cannot_skip_and_functions_can_be_denied():
    with pytest.raises(TemplateError, match='"skipObject" not defined'):
        await render("{{ skipObject }}")
    with pytest.raises(TemplateError, match="upper is not allowed"):
        await value_of('{{ upper "a" }}', denied=["upper"])


@pytest.mark.parametrize(
    "text",
    [
        "{{ range 100000000000 }}{{ end }}",
        '{{ define "x" }}{{ template "x" }}{{ end }}{{ template "x" }}',
        '{{ define "x" }}{{ if . }}{{ template "x" sub . 1 }}{{ template "x" sub . 1 }}{{ end }}{{ end }}'
        '{{ template "x" 60 }}',
        '{{ repeat 100000000000 "x" }}',
        "{{ until 100000000000 }}",
        '{{ printf "%99999999999d" 1 }}',
        '{{ $s := "x" }}{{ range 60 }}{{ $s = cat $s $s }}{{ end }}',
        '{{ $s := "x" }}{{ range 60 }}{{ $s = print $s $s }}{{ end }}',
        "{{ $l := list 1 }}{{ range 60 }}{{ $l = concat $l $l }}{{ end }}",
        "{{ $l := list 1 }}{{ range 60 }}{{ $l = list $l $l }}{{ end }}{{ $l }}",
        '{{ $d := dict }}{{ $_ := set $d "self" $d }}{{ $d }}',
    ],
)
async def test_a_runaway_template_is_stopped(text, monkeypatch):
    monkeypatch.setattr(budget, "MAX_CPU_SECONDS", 0.1)
    monkeypatch.setattr(budget, "MAX_HANDLED", 4 << 20)
    tracer = sys.gettrace()
    with pytest.raises(TemplateError, match="over its budget") as caught:
        await render(text)
    assert not caught.value.retry
    assert await value_of("{{ add 1 1 }}") == "2"
    assert sys.gettrace() is tracer


@pytest.mark.parametrize(
    "source",
    [
        '{{ fromSecret "default" "login" "password" | fail }}',
        '{{ fromSecret "default" "login" "password" | b64dec | fail }}',
        '{{ (lookup "v1" "Secret" "" "").items | toJson | fail }}',
        '- {kind: Secret, stringData: {a: hunter22}}\n{{ fail "x" }}',
        manifest("Secret", stringData={"a": "hunter22", "b": '{{ fail "x" }}'}),
    ],
)
async def test_errors_hold_no_secret(source):
    with pytest.raises(TemplateError, match="redacted") as caught:
        await render(source)
    assert "hunter22" not in str(caught.value)
    assert "aHVudGVyMjI" not in str(caught.value)


IV, KEY, OLD_KEY = b"i" * 16, b"k" * 32, b"o" * 32
KEYS = manifest(
    "Secret",
    "policy-encryption-key",
    "default",
    stringData={"key": KEY.decode(), "previousKey": OLD_KEY.decode()},
)


def encrypted_policy(key, iv=IV):
    padder = padding.PKCS7(128).padder()
    encryptor = ciphers.Cipher(ciphers.algorithms.AES(key), ciphers.modes.CBC(IV)).encryptor()
    value = b64encode(encryptor.update(padder.update(b"plain") + padder.finalize())).decode()
    definition = manifest("Namespace", "a", annotations={"note": f"$ocm_encrypted:{value}"})
    return policy(template(definition), annotations={ENCRYPTION_IV: b64encode(iv).decode()})


@pytest.mark.parametrize("key", [KEY, OLD_KEY])
async def test_encrypted_values_are_decrypted_and_kept_out_of_diffs(key):
    verdict = await judge(
        encrypted_policy(key), KEYS, manifest("Namespace", "a", annotations={"note": "plain"})
    )
    assert verdict.status["compliant"] == "Compliant"
    verdict = await judge(encrypted_policy(key), KEYS, manifest("Namespace", "a"))
    assert verdict.status["relatedObjects"][0]["properties"]["diff"] == REDACTED


@pytest.mark.parametrize(
    ("document", "objects", "cause"),
    [
        (encrypted_policy(b"x" * 32), [KEYS], "decryption failed"),
        (encrypted_policy(KEY), [], 'secrets "policy-encryption-key" not found'),
        (encrypted_policy(KEY, iv=b"short"), [KEYS], "must be 16 bytes"),
    ],
)
async def test_encryption_errors(document, objects, cause):
    with pytest.raises(DryrunError, match=cause):
        await judge(document, *objects)
