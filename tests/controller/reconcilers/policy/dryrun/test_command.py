import json
import os
import pty
import subprocess
import sys
import threading

import pytest

from quiesce.controller import parse_yaml, to_yaml
from quiesce.controller.reconcilers.policy.model import API_VERSION
from tests.controller.reconcilers.policy.support import (
    CUSTOM_KINDS,
    config_map,
    dryrun,
    manifest,
    policy,
    template,
)

POLICY = policy(template(config_map("a", data={"since": "2024-01-02"}), recordDiff="InStatus"))
GOOD = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\ndata:\n  since: 2024-01-02\n"
FOUND = "Compliant; notification - configmaps [a] found as specified in namespace default\n"
PROGRAM = [sys.executable, "-m", "quiesce.controller.cli", "policy", "dryrun"]


@pytest.fixture
def save(tmp_path):
    def save(name, content):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(content if isinstance(content, str) else to_yaml(content))
        return tmp_path / name

    return save


def test_an_unquoted_date_is_a_string_and_a_directory_gives_its_files(save):
    save("in/deeper.d", "")
    result = dryrun("-p", save("policy.yaml", POLICY), save("in/a.yaml", GOOD).parent)
    assert (result.exit_code, result.stderr) == (0, "")
    assert result.stdout == f"# Diffs:\nv1 ConfigMap default/a:\n\n# Compliance messages:\n{FOUND}"


def test_the_first_object_of_a_name_wins(save):
    result = dryrun(
        "-p", save("policy.yaml", POLICY), save("bad.yaml", config_map("a")), save("good.yaml", GOOD)
    )
    assert (result.exit_code, result.stderr) == (2, "Error: policy is NonCompliant\n")


def test_results_can_go_to_files(save, tmp_path):
    status, messages, log = (tmp_path / name for name in ("status", "messages", "log"))
    files = ["--status-path", status, "--messages-path", messages, "--log-path", log]
    result = dryrun("-p", save("policy.yaml", POLICY), save("a.yaml", GOOD), "--print-diffs=false", *files)
    assert (result.exit_code, result.stdout, messages.read_text()) == (0, "", FOUND)
    assert parse_yaml(status.read_text(), "status")[0]["compliant"] == "Compliant"
    assert json.loads(log.read_text())["event"] == "evaluated"


def test_a_desired_status_is_compared_but_does_not_set_the_exit_code(save):
    desired = {
        "compliant": "NonCompliant",
        "nothing": 1,
        "relatedObjects": [{"compliant": "Compliant"}, {"reason": "x"}, {}],
    }
    result = dryrun(
        "-p", save("policy.yaml", POLICY), save("a.yaml", GOOD), "-c", save("status.yaml", desired)
    )
    assert result.exit_code == 0
    assert result.stdout.splitlines()[:8] == [
        "# Status compare:",
        ".compliant: 'NonCompliant' does not match 'Compliant'",
        "Key 'nothing' not found in result at path ''",
        ".relatedObjects[0] matches",
        ".relatedObjects[1] does not match any elements",
        ".relatedObjects does not match the elements",
        " Expected status does not match the actual status",
        "",
    ]


def test_every_configuration_policy_of_a_policy_runs(save):
    children = [
        POLICY,
        manifest("CertificatePolicy", "c", api=API_VERSION),
        policy(template(config_map("b")), name="second"),
    ]
    parent = manifest(
        "Policy",
        "p",
        api=API_VERSION,
        spec={"policy-templates": [{"objectDefinition": each} for each in children]},
    )
    result = dryrun("-p", save("policy.yaml", parent), save("a.yaml", GOOD), "--print-diffs=false")
    assert result.exit_code == 2
    assert result.stdout == (
        f"# Policy: test\n# Compliance messages:\n{FOUND}# Policy: second\n# Compliance messages:\n"
        "NonCompliant; violation - configmaps [b] not found in namespace default\n"
    )


def test_any_mapped_kind_can_be_listed(save):
    document = policy(template(manifest("Widget", None, "default", api="example.com/v1")))
    widget = save("widget.yaml", manifest("Widget", "w", api="example.com/v1"))
    variables = {"DRYRUN_MAPPINGS_FILE": str(save("mappings.yaml", CUSTOM_KINDS))}
    assert (
        "widgets [w] found as specified"
        in dryrun("-p", save("policy.yaml", document), widget, env=variables).stdout
    )


HEAD = f"apiVersion: {API_VERSION}\nkind: ConfigurationPolicy\nmetadata:\n  name: a\nspec:\n"


@pytest.mark.parametrize(
    ("document", "objects", "error"),
    [
        (
            f"{HEAD}  severity: low\n  object-template: []\n",
            "",
            'policy: P: line 7: unknown field "spec.object-template"',
        ),
        (
            f"{HEAD}  object-templates:\n  - complianceType: [a]\n",
            "",
            "policy: P: line 7: Expected `str`, got `array`",
        ),
        (f"{HEAD}\tseverity: low\n", "", "unable to read input policy: P: line 6: found a tab"),
        (
            GOOD,
            "",
            "unable to read input policy: P: expected a ConfigurationPolicy, or a Policy with one; found ConfigMap",
        ),
        (
            POLICY,
            f"{GOOD}  since: again\n",
            'unable to read input resources: I: line 7: the key "since" is repeated',
        ),
        (POLICY, "a: " + "[" * 500, "unable to read input resources: I: line 1: "),
        (
            POLICY,
            GOOD.replace("ConfigMap", "Gadget"),
            'unable to apply input resources: I: no matches for kind "Gadget"',
        ),
        (
            POLICY,
            config_map("a", labels={"on": True}),
            "I: the metadata of the ConfigMap a: Expected `str | null`, got `bool`",
        ),
        (POLICY, config_map(""), "I: the metadata of the ConfigMap without a name"),
    ],
)
def test_a_bad_file_gets_its_name_line_and_cause(save, document, objects, error):
    files = save("policy.yaml", document), save("in.yaml", objects)
    result = dryrun("-p", *files)
    assert (result.exit_code, result.stdout) == (1, "")
    assert error in result.stderr.replace(str(files[0]), "P").replace(str(files[1]), "I")


def test_a_fault_in_a_named_pipe_is_reported_without_a_second_read(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_text, args=[f"{HEAD}  typo: 1\n"]).start()
    assert f'{pipe}: unknown field "spec.typo"' in dryrun("-p", pipe).stderr


@pytest.mark.parametrize("arguments", [[], ["--nothing"], ["-p", "absent.yaml"]])
def test_a_wrong_command_line_is_not_taken_for_noncompliance(arguments):
    assert dryrun(*arguments).exit_code == 1


def test_piped_input_is_read_and_piped_output_is_plain_utf8(save):
    objects = to_yaml(config_map("a", data={"since": "é"}))
    done = subprocess.run(
        [*PROGRAM, "-p", save("policy.yaml", POLICY)],
        input=objects,
        capture_output=True,
        encoding="utf-8",
        env=os.environ | {"PYTHONIOENCODING": "ascii"},
    )
    assert done.returncode == 2
    assert '\n-  since: é\n+  since: "2024-01-02"\n' in done.stdout


@pytest.mark.parametrize("flags", [[], ["--no-colors"]])
def test_a_terminal_gets_colour_but_no_escape_from_a_file(save, flags):
    document = policy(
        template(config_map("a", data={"k": "v"}), recordDiff="InStatus"), template(config_map("\x1b[2J"))
    )
    ours, theirs = pty.openpty()
    command = [*PROGRAM, *flags, "-p", save("policy.yaml", document), save("a.yaml", GOOD)]
    subprocess.run(command, stdin=subprocess.DEVNULL, stdout=theirs, env=os.environ | {"NO_COLOR": ""})
    printed = os.read(ours, 65536)
    os.close(ours)
    os.close(theirs)
    assert (b"\x1b[32m+  k: v\x1b[0m" in printed) == (not flags)
    assert b"\x1b[2J" not in printed
    assert b"\\x1b[2J" in printed


def test_a_template_without_the_extra_names_the_extra(save, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.modules['re2'] = None")
    command = [*PROGRAM, "-p", save("policy.yaml", policy(raw="{{ regexFind `a` `b` }}"))]
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    done = subprocess.run(command, input=b"", capture_output=True, env=environment)
    assert (done.returncode, done.stderr.count(b"\n")) == (1, 1)
    assert b"with the extra [policy]" in done.stderr


def test_record_diff_log_puts_the_diff_in_the_log(save):
    document = policy(template(config_map("a", data={"k": "v"}), recordDiff="Log"))
    result = dryrun(f"-p={save('policy.yaml', document)}", save("a.yaml", GOOD), "--log")
    assert "+  k: v\n" in json.loads(result.stdout.splitlines()[0])["diff"]
    assert "v1 ConfigMap default/a:\n\n" in result.stdout
