from base64 import b64encode
from contextlib import nullcontext

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import ciphers, padding

from quiesce.controller import Object
from quiesce.controller.reconcilers.policy.diff import REDACTED
from quiesce.controller.reconcilers.policy.dryrun import DryrunError
from quiesce.controller.reconcilers.policy.engine import ENCRYPTION_IV
from quiesce.controller.reconcilers.policy.reads import View
from quiesce.controller.reconcilers.policy.secrecy import Secrets
from quiesce.controller.reconcilers.policy.templates import TemplateError, functions, sprig
from quiesce.controller.reconcilers.policy.templates.render import Template
from quiesce.controller.reconcilers.policy.templates.renderer import Renderer, open_workers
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
    manifest("Secret", "blob", "default", data={"key": b64encode(b"\xffhunter22").decode()}),
    manifest("ClusterClaim", "region", api=f"{CLAIMS}/v1alpha1", spec={"value": "north"}),
    manifest("Node", "infra", labels={f"{ROLE}infra": "", f"{ROLE}worker": ""}),
    manifest("Node", "mixed", labels={f"{ROLE}infra": "", f"{ROLE}storage": ""}),
)


async def render(source, denied=(), **context):
    view = View(CLUSTER)
    async with open_workers() as pool:
        return await Template(source, Renderer(pool, frozenset(denied))).render(
            context, view, None, Secrets()
        )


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
        (
            '{{ (fromYAML "a: 2024-01-02").a }} {{ (fromJSON `{"b": 2}`).b }}',
            "2024-01-02 00:00:00 +0000 UTC 2",
        ),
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
    ("text", "cause"),
    [
        ('{{ env "HOME" }}', "error calling env: use of denylisted template function"),
        ('{{ expandenv "$HOME" }}', "'expandenv' is considered a security risk"),
        ('{{ protect "x" }}', "the protect template function is not enabled"),
        ('{{ $s := "{0.__class__}" }}{{ $s.format 1 }}', "can't evaluate field format"),
        ('{{ (semver "1.0.0").__class__ }}', "can't evaluate field __class__"),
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
        ('{{ "[" | toLiteral }}', "failed to convert the resolved template to JSON: yaml: line"),
    ],
)
async def test_errors_name_their_cause(text, cause):
    with pytest.raises(TemplateError, match=cause):
        await value_of(text)


def test_no_function_looks_up_a_host():
    assert sprig.find("getHostByName") is None
    assert functions.find("raw", frozenset(), "getHostByName").__name__ == "refuse"


async def test_raw_templates_cannot_skip_and_functions_can_be_denied():
    with pytest.raises(TemplateError, match='"skipObject" not defined'):
        await render("{{ skipObject }}")
    with pytest.raises(TemplateError, match="'upper' is not allowed"):
        await value_of('{{ upper "a" }}', denied=["upper"])


@pytest.mark.parametrize(
    ("source", "context", "message"),
    [
        (
            Object(b="{{ index .Object.x 0 }}", a=1),
            {"Object": {}, "ObjectName": "n"},
            'failed to resolve the template {"a":1,"b":"{{ index .Object.x 0 }}"}: template: tmpl:2:7: '
            'executing "tmpl" at <index .Object.x 0>: error calling index: index of untyped nil',
        ),
        (
            Object(a="{{ .ObjectName }}"),
            {"ObjectNamespace": "n"},
            'failed to resolve the template {"a":"{{ .ObjectName }}"}: template: tmpl:1:7: executing "tmpl" '
            "at <.ObjectName>: can't evaluate field ObjectName in type struct { ObjectNamespace string }",
        ),
        (
            "{{ if }}",
            {},
            "failed to parse the template JSON string {{ if }}: template: tmpl:1: missing value for if",
        ),
    ],
)
async def test_errors_are_worded_as_upstreams(source, context, message):
    with pytest.raises(TemplateError) as caught:
        await render(source, **context)
    assert str(caught.value) == message


async def test_an_object_that_is_not_there_is_nil():
    assert await value_of("{{ eq .Object nil }}", Object={}) == "true"


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("a: 'x\nb: y'\nc: 1", {"a": "x b: y", "c": 1}),
        ("a: &x [1]\nb: *x", {"a": [1], "b": [1]}),
        ("a: [1,\nb: 2]", {"a": [1, {"b": 2}]}),
        ("a: |\n  b: 1\nc:\n- 2", {"a": "b: 1\n", "c": [2]}),
        ("a: 1\nb: 2\na: 3", None),
        ("a: 1\nb: 2\n'a': 3\n'c': 4", None),
        ("a: 1\n---\nb: 2", None),
    ],
)
async def test_top_level_fields_are_read_as_one_document(text, value):
    with nullcontext() if value else pytest.raises(TemplateError, match="failed to convert"):
        assert await render(text) == value


async def test_a_signed_certificate_verifies_against_its_authority():
    authority, signed = await render(
        '{{ $ca := genCA "ca" 2 }}'
        '{{ list $ca.Cert (genSignedCert "web" (list "::1") (list "web.example") 1 $ca).Cert | toJson }}'
    )
    certificate = x509.load_pem_x509_certificate(signed.encode())
    certificate.verify_directly_issued_by(x509.load_pem_x509_certificate(authority.encode()))
    names = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    assert [str(name.value) for name in names] == ["web.example", "::1"]


@pytest.mark.parametrize(
    "source",
    [
        '{{ fromSecret "default" "login" "password" | fail }}',
        '{{ fromSecret "default" "login" "password" | b64dec | fail }}',
        '{{ fromSecret "default" "blob" "key" | b64dec | fail }}',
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
