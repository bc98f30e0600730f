"""Each source of AWS credentials, played by a server on loopback, and the key that then signs a call to Kinesis."""
import datetime
import json
import re
import urllib.parse

import botocore.auth
import botocore.awsrequest
import botocore.credentials
import pytest

from aws import NO_REPLY, xml_error
from configs import TAIL
from main_job import append
from running import DEADLINE

ONCE = ("-c", "lagline.conf", "--once")
ROLE = "arn:aws:iam::123456789012:role/logs"
KINESIS = "@type kinesis_streams\nstream_name logs"
ROLES_PATH = "/latest/meta-data/iam/security-credentials/"


def signer_of(request):
    """The access key, once botocore has come to the same signature. Each key's secret and token follow from it."""
    key, region, service, names, signature = re.fullmatch(
        r"AWS4-HMAC-SHA256 Credential=(.*)/\d+/(.*)/(.*)/aws4_request, SignedHeaders=(.*), Signature=(.*)",
        request.headers["Authorization"]).groups()
    copy = botocore.awsrequest.AWSRequest(request.method, f"http://{request.headers['Host']}{request.path}",
                                          {name: request.headers[name] for name in names.split(";")}, request.body)
    copy.context["timestamp"] = request.headers["X-Amz-Date"]
    auth = botocore.auth.SigV4Auth(botocore.credentials.Credentials(key, f"{key}-secret"), service, region)
    assert auth.signature(auth.string_to_sign(copy, auth.canonical_request(copy)), copy) == signature
    assert request.headers["X-Amz-Security-Token"] == (f"{key}-token" if key[-1].isdigit() else None)
    return key


class Cloud:
    """STS, the container's agent, the metadata service and Kinesis. The keys that it issues are numbered."""

    def __init__(self):
        self.issued, self.revoked = 0, set()
        self.sts_calls, self.container_tokens, self.signers = [], [], []
        self.token_reply, self.sts_refuses = (200, "imds-token"), False

    def issue(self, source, lifetime=3600):
        self.issued += 1
        key = f"{source}{self.issued}"
        expires = datetime.datetime.now(datetime.timezone.utc) + datetime.timedelta(seconds=lifetime)
        return {"AccessKeyId": key, "SecretAccessKey": f"{key}-secret", "Expiration": expires.isoformat(),
                "SessionToken" if source == "sts" else "Token": f"{key}-token"}

    def answer(self, request):
        if request.path == "/sts/":
            return self.sts(request)
        if request.path == "/container?id=7":
            self.container_tokens.append(request.headers["Authorization"])
            return 200, json.dumps(self.issue("container", 1 if self.container_tokens[-1] == "brief" else 3600))
        if request.path.startswith("/latest/"):
            return self.metadata(request)
        if (key := signer_of(request)) in self.revoked:
            return 400, json.dumps({"__type": "ExpiredTokenException"})
        self.signers.append(key)
        return 200, json.dumps({"Records": [{}] * len(json.loads(request.body).get("Records", []))})

    def sts(self, request):
        form = dict(urllib.parse.parse_qsl(request.body.decode()))
        assert form.pop("Version") == "2011-06-15"
        self.sts_calls.append({**form, "caller": request.headers["Authorization"] and signer_of(request)})
        if self.sts_refuses:
            return xml_error(400, "InvalidIdentityToken", f"&quot;{form['WebIdentityToken']}&quot; is not trusted")
        members = "".join(f"<{name}>{value}</{name}>\n" for name, value in self.issue("sts").items())
        return 200, f'<Response xmlns="x"><Result><Credentials>\n{members}</Credentials></Result></Response>'

    def metadata(self, request):
        if (request.method, request.path) == ("PUT", "/latest/api/token"):
            assert request.headers["x-aws-ec2-metadata-token-ttl-seconds"] == "21600"
            return self.token_reply
        assert request.method == "GET"
        if self.token_reply == (200, "imds-token") and request.headers["x-aws-ec2-metadata-token"] != "imds-token":
            return 401, ""
        assert request.path in (ROLES_PATH, ROLES_PATH + "node")
        return 200, "node\n" if request.path == ROLES_PATH else json.dumps(self.issue("instance"))


@pytest.fixture
def cloud(stand_in, configure, lagline, monkeypatch, tmp_path):
    made = Cloud()
    stand_in.answer = made.answer
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.delenv(name)
    for name, value in {"AWS_EC2_METADATA_SERVICE_ENDPOINT": stand_in.endpoint, "AWS_EC2_METADATA_DISABLED": "false",
                        "AWS_ENDPOINT_URL_STS": f"{stand_in.endpoint}/sts", "AWS_CONFIG_FILE": "config",
                        "AWS_ENDPOINT_URL": stand_in.endpoint, "AWS_SHARED_CREDENTIALS_FILE": "keys",
                        "AWS_METADATA_SERVICE_TIMEOUT": str(DEADLINE)}.items():
        monkeypatch.setenv(name, value)

    def write_config(options="", output=KINESIS):
        configure(TAIL + f"""
            <match app>
              {output}
              {options}
              <buffer>
                flush_mode immediate
                retry_wait 0.05
              </buffer>
            </match>""")

    def send(options="", status=0, output=KINESIS, **environment):
        """The key that signed one more record, or else the log."""
        write_config(options, output)
        append(tmp_path / "app.log", [0])
        log = lagline(*ONCE, status=status, env=environment).stderr
        assert "-secret" not in log
        return log if status else made.signers[-1]
    made.configure, made.send, made.container = write_config, send, f"{stand_in.endpoint}/container?id=7"
    return made


def keys(name):
    return f"aws_access_key_id = {name}\naws_secret_access_key = {name}-secret\n"


def test_the_first_source_that_is_set_up_wins(cloud, tmp_path):
    environment = {}
    assert cloud.send() == "instance1"
    environment["AWS_CONTAINER_CREDENTIALS_FULL_URI"] = cloud.container
    assert cloud.send(**environment) == "container2"
    (tmp_path / "config").write_text(f"[default]\n{keys('config')}[profile other]\n{keys('other')}")
    assert cloud.send(**environment) == "config"
    (tmp_path / "keys").write_text(f"[default]\n{keys('file')}# aws_access_key_id = old\n")
    assert cloud.send(**environment) == "file"
    assert cloud.send(**environment, AWS_PROFILE="other") == "other"
    (tmp_path / "token").write_text("a+b/c=\n")
    environment.update(AWS_ROLE_ARN=ROLE, AWS_WEB_IDENTITY_TOKEN_FILE="token")
    assert cloud.send(**environment) == "sts3"
    assert cloud.sts_calls == [{"Action": "AssumeRoleWithWebIdentity", "RoleArn": ROLE, "RoleSessionName": "lagline",
                                "WebIdentityToken": "a+b/c=", "caller": None}]
    environment.update(AWS_ACCESS_KEY_ID="variable", AWS_SECRET_ACCESS_KEY="variable-secret")
    assert cloud.send(**environment) == "variable"
    assert cloud.send("aws_profile other", **environment) == "other"
    assert cloud.send("<instance_profile_credentials>\n</instance_profile_credentials>", **environment) == "container4"
    assert cloud.send("aws_key_id own\naws_sec_key own-secret\naws_profile other", **environment) == "own"


def test_a_role_is_assumed_with_the_other_credentials(cloud):
    section = f"""
        <assume_role_credentials>
          role_arn {ROLE}
          role_session_name web-3
          external_id a&b
          duration_seconds 900
        </assume_role_credentials>"""
    assert cloud.send(section) == "sts2"
    assert cloud.send("aws_key_id own\naws_sec_key own-secret" + section) == "sts3"
    call = {"Action": "AssumeRole", "RoleArn": ROLE, "RoleSessionName": "web-3", "ExternalId": "a&b",
            "DurationSeconds": "900"}
    assert cloud.sts_calls == [{**call, "caller": "instance1"}, {**call, "caller": "own"}]


def test_the_config_names_a_source(cloud, stand_in, tmp_path):
    (tmp_path / "token").write_text("from-the-cluster")
    (tmp_path / "elsewhere").write_text(f"[second]\n{keys('shared')}")
    assert cloud.send("<shared_credentials>\npath elsewhere\nprofile_name second\n</shared_credentials>") == "shared"
    assert cloud.send(f"""
        <web_identity_credentials>
          role_arn {ROLE}
          web_identity_token_file token
        </web_identity_credentials>""") == "sts1"
    assert cloud.send(f"""
        <instance_profile_credentials>
          ip_address 127.0.0.1
          port {stand_in.server_port}
        </instance_profile_credentials>""", AWS_EC2_METADATA_SERVICE_ENDPOINT=f"{stand_in.endpoint}/no") == "instance2"
    assert cloud.send(f"aws_ecs_authentication true\naws_use_sts true\naws_sts_role_arn {ROLE}",
                      output="@type cloudwatch_logs\nlog_group_name g\nlog_stream_name s",
                      AWS_CONTAINER_CREDENTIALS_FULL_URI=cloud.container,
                      AWS_CONTAINER_AUTHORIZATION_TOKEN="task") == "sts4"
    assert (cloud.sts_calls[-1]["caller"], cloud.container_tokens) == ("container3", ["task"])


def test_profiles_lead_to_roles_and_processes(cloud, tmp_path):
    (tmp_path / "token").write_text("from-the-cluster")
    (tmp_path / "printed").write_text('{"Version":1,"AccessKeyId":"process","SecretAccessKey":"process-secret"}')
    (tmp_path / "config").write_text(f"""
        [profile outer]
        role_arn = outer
        source_profile = inner
        [profile inner]
        role_arn = inner
        source_profile = process
        [profile process]
        credential_process = cat printed
        [profile itself]
        role_arn = itself
        source_profile = itself
        {keys("itself")}
        [profile node]
        role_arn = node
        credential_source = Ec2InstanceMetadata
        [profile task]
        role_arn = task
        credential_source = EcsContainer
        [profile web]
        role_arn = web
        web_identity_token_file = token
        [profile circle]
        role_arn = circle
        source_profile = circle
        [profile sso]
        sso_session = work""")
    assert [cloud.send(AWS_PROFILE=name) for name in ("outer", "itself", "node", "web")] == [
        "sts2", "sts3", "sts5", "sts6"]
    assert cloud.send(AWS_PROFILE="task", AWS_CONTAINER_CREDENTIALS_FULL_URI=cloud.container) == "sts8"
    assert [(call["RoleArn"], call["caller"]) for call in cloud.sts_calls] == [
        ("inner", "process"), ("outer", "sts1"), ("itself", "itself"), ("node", "instance4"), ("web", None),
        ("task", "container7")]
    assert cloud.send("<process_credentials>\nprocess cat printed\n</process_credentials>") == "process"
    for name, why in {"circle": "leads in a circle", "sso": "uses SSO", "absent": "no keys for the profile"}.items():
        assert why in cloud.send(status=1, AWS_PROFILE=name)


def test_a_source_that_fails_is_quoted_and_no_other_takes_its_place(cloud, tmp_path):
    (tmp_path / "token").write_text("from-the-cluster")
    cloud.sts_refuses = True
    log = cloud.send(f"""
        <web_identity_credentials>
          role_arn {ROLE}
          web_identity_token_file token
        </web_identity_credentials>""", status=1)
    assert 'STS answers InvalidIdentityToken: "xxxxxx" is not trusted' in log
    assert "ended with status 3" in cloud.send("aws_credential_process exit 3", status=1)
    log = cloud.send(status=1, AWS_CONTAINER_CREDENTIALS_FULL_URI=cloud.container,
                     AWS_CONTAINER_AUTHORIZATION_TOKEN="a\nHost: b")
    assert "token has several lines" in log
    assert "AWS_EC2_METADATA_DISABLED turns off" in cloud.send(status=1, AWS_EC2_METADATA_DISABLED="true")
    assert cloud.issued == 0


@pytest.mark.parametrize("token_reply", [(403, "no"), NO_REPLY])
def test_the_metadata_service_is_asked_without_a_token_only_if_that_is_allowed(cloud, token_reply):
    cloud.token_reply = token_reply
    assert "the instance metadata service" in cloud.send(status=1, AWS_EC2_METADATA_V1_DISABLED="true")
    assert cloud.send() == "instance1"


def test_credentials_are_renewed_with_the_latest_token_and_when_they_are_refused(cloud, start, tmp_path):
    def send_until(condition):
        daemon.until(lambda: append(tmp_path / "app.log", [0]) or condition())

    (tmp_path / "token").write_text("brief")
    cloud.configure()
    daemon = start(environment={"AWS_CONTAINER_CREDENTIALS_FULL_URI": cloud.container,
                                "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE": "token"})
    send_until(lambda: "container1" in cloud.signers)
    (tmp_path / "new").write_text("lasting\n")
    (tmp_path / "new").rename(tmp_path / "token")
    send_until(lambda: "lasting" in cloud.container_tokens)
    lasting = cloud.container_tokens.index("lasting") + 1
    send_until(lambda: f"container{lasting}" in cloud.signers)
    cloud.revoked.add(f"container{lasting}")
    send_until(lambda: f"container{lasting + 1}" in cloud.signers)
