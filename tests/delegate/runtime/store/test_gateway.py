"""S3 for code that has no keys, against a real server."""

import http.client
import os
import random
import re
import subprocess
import sys
from contextlib import closing
from urllib.parse import quote, unquote

import pytest
from botocore.auth import S3SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.config import Config
from botocore.credentials import Credentials
from botocore.exceptions import ClientError
from botocore.session import Session
from hypothesis import given
from hypothesis import strategies as st
from offered import offered

from delegate.cloud.agents.services import bucket_service
from delegate.runtime.errors import InputError
from delegate.runtime.store import Store, gateway
from delegate.runtime.store.access import BucketAccess
from delegate.runtime.store.operations import admitted

OBJECTS = {"data/a": "open", "data-private/a": "closed", "own-not/a": "closed", "private": "closed"}


class Confined:
    def __init__(self, s3, variables, home):
        self.url, self.bucket, self.variables = s3.url, s3.url.removeprefix("s3://"), variables
        self._home = home

    def python(self, code):
        """In a process with an empty home, and the service's variables alone."""
        start = f"from delegate.runtime.store import Store\nroot = {self.url!r}\n"
        environment = self.variables | {"HOME": str(self._home)}
        command = [sys.executable, "-c", start + code]
        done = subprocess.run(command, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def boto(self, key=None):
        return Session().create_client(
            "s3",
            "us-east-1",
            endpoint_url=self.variables["AWS_ENDPOINT_URL"],
            aws_access_key_id=key or self.variables["AWS_ACCESS_KEY_ID"],
            aws_secret_access_key="stand-in",
            config=Config(retries={"total_max_attempts": 1}),
        )

    def ask(self, method, target, body=None, **headers):
        """Sent exactly as it is written."""
        headers["Authorization"] = f"AWS4 Credential={self.variables['AWS_ACCESS_KEY_ID']}/"
        host = self.variables["AWS_ENDPOINT_URL"].removeprefix("http://")
        with closing(http.client.HTTPConnection(host)) as connection:
            connection.request(method, f"/{self.bucket}{target}", body, headers)
            answer = connection.getresponse()
            return answer.status, answer.read().decode()


@pytest.fixture
def confined(s3, tmp_path):
    for key, content in OBJECTS.items():
        Store(s3.url).write(key, content)
    with offered(bucket_service([f"{s3.url}/data"], [f"{s3.url}/own/"])) as variables:
        s3.requests.clear()
        yield Confined(s3, variables, tmp_path)


def test_a_store_does_all_its_work_with_no_key(confined, s3):
    confined.python("""
import os
data, own, large = Store(f"{root}/data"), Store(f"{root}/own"), os.urandom(13 * 2**20)
assert data.keys() == data.top_keys() == ["a"] and data.read("a", range(1, 3)) == b"pe"
assert data.local("a").read_text() == "open" and not data.exists("b")
assert data.read("a", range(9, 12)) == b""
own.prove()
with own.locked():
    own.write("large", large)
    own.write("ü + 1=2&3", "odd")
    own.write("empty", "")
assert own.read("large") == large and not own.create("large", "a rival's")
own.delete("large")
""")
    assert Store(f"{s3.url}/own").keys() == ["empty", "ü + 1=2&3"]
    assert any("uploadId" in request for request in s3.requests)
    assert "testing" not in confined.variables.values()


def test_a_refusal_names_the_setting_that_would_lift_it(confined, s3):
    said = confined.python("""
data, private = Store(f"{root}/data"), Store(f"{root}/data-private")
for attempt in [
    lambda: private.read("a"),
    lambda: data.read("a") and private.exists("a"),
    lambda: private.local("a"),
    lambda: Store(root).keys(),
    lambda: data.write("a", bytes(5_000_000)),
    lambda: data.write("a", bytes(13 * 2**20)),
    lambda: data.delete("a"),
]:
    try:
        attempt()
    except Exception as error:
        print(error.exit_code, error)
""").splitlines()
    assert len(said) == 7
    assert all(re.match("2 This run may not read .*`readable`.*toml.$", line) for line in said[:4])
    assert all(re.match("2 This run may not write .*`writable`.*toml.$", line) for line in said[4:])
    assert f"read {s3.url}/data-private/a. " in said[1]
    assert all(re.match(r"GET /[^/]+/data/", request) for request in s3.requests)


def test_amazons_own_client_copies_and_deletes_only_what_is_open(confined, s3):
    client, bucket = confined.boto(), confined.bucket
    client.put_object(Bucket=bucket, Key="own/a b", Body=b"mine", Metadata={"by": "me"})
    client.copy_object(Bucket=bucket, Key="own/copy", CopySource=f"{bucket}/data/a")
    assert client.head_object(Bucket=bucket, Key="own/a b")["Metadata"] == {"by": "me"}
    assert client.list_objects_v2(Bucket=bucket, Prefix="own/c")["KeyCount"] == 1
    upload = client.create_multipart_upload(Bucket=bucket, Key="own/parts")["UploadId"]
    part = {"Key": "own/parts", "UploadId": upload, "PartNumber": 1}
    mixed = {"Objects": [{"Key": "own/copy"}, {"Key": "data/a"}]}
    for call, arguments in [
        (client.copy_object, {"Key": "own/stolen", "CopySource": f"{bucket}/private"}),
        (client.copy_object, {"Key": "data/a", "CopySource": f"{bucket}/own/copy"}),
        (client.upload_part_copy, part | {"CopySource": f"{bucket}/data/../private"}),
        (client.delete_objects, {"Delete": mixed}),
        (client.put_object, {"Key": "own/public", "ACL": "public-read"}),
        (client.list_objects_v2, {"Prefix": "data"}),
        (client.list_object_versions, {"Prefix": "data/"}),
        (client.delete_bucket, {}),
    ]:
        with pytest.raises(ClientError, match="`writable`"):
            call(Bucket=bucket, **arguments)
    client.delete_objects(Bucket=bucket, Delete={"Objects": [{"Key": "own/a b"}]})
    assert Store(s3.url).keys() == sorted([*OBJECTS, "own/copy"])
    assert Store(s3.url).read("own/copy") == b"open"


def test_no_spelling_of_a_closed_key_reaches_the_server(confined, s3):
    for method, target in [
        ("GET", "/data/../private"),
        ("GET", "/data/%2e%2E/private"),
        ("GET", "/data%2F..%2Fprivate"),
        ("GET", "/data/..%5Cprivate"),
        ("GET", "/data/a?acl"),
        ("GET", "/data/a?versionId=1"),
        ("GET", "?list-type=2&prefix=data/&prefix="),
        ("GET", "?uploads&prefix=own/"),
        ("PUT", "/own-not/a"),
        ("PUT", "/own/a?tagging"),
        ("PUT", "/own/cloud/job/starts/000001.json"),
        ("DELETE", "/own/cloud/job/./starts/000001.json"),
        ("PUT", "?policy"),
        ("POST", ""),
        ("POST", "?delete"),
    ]:
        assert confined.ask(method, target)[0] == 403, target
    with pytest.raises(ClientError, match="not this run's keys"):
        confined.boto("another").get_object(Bucket=confined.bucket, Key="data/a")
    assert not s3.requests


@given(st.lists(st.sampled_from(["own", "x", "/", ".", "..", "%2e", "%2f", "%25", "%5c", "?"])))
def test_what_is_passed_on_lies_under_the_prefix(parts):
    try:
        passed = admitted(
            BucketAccess([], ["s3://bb/own"]), "PUT", f"/bb/own{''.join(parts)}", {}, bytes
        )
    except InputError:
        return
    path = unquote(passed.target)
    assert quote(path) == passed.target
    assert f"{os.path.normpath(path)}/".startswith("/bb/own/")


def test_what_is_sent_is_what_was_signed_with_the_users_keys(confined, monkeypatch):
    """moto checks no signature, so botocore signs again what went over the wire."""
    sent, client = [], gateway._client(None)
    monkeypatch.setenv("AWS_SESSION_TOKEN", "the-users-token")
    monkeypatch.setenv("AWS_REGION", "eu-west-1")
    monkeypatch.setitem(client.event_hooks, "request", [sent.append])
    body = random.Random(1).randbytes(1000)
    confined.boto().put_object(Bucket=confined.bucket, Key="own/ü +~%", Body=body)
    confined.boto().list_objects_v2(Bucket=confined.bucket, Prefix="own/ü +", Delimiter="/")
    assert len(sent) == 2
    signer = S3SigV4Auth(Credentials("testing", "testing", "the-users-token"), "s3", "eu-west-1")
    for request in sent:
        headers = dict(request.headers)
        names, signature = re.findall("=([^,]+)", headers.pop("authorization"))[1:]
        assert {"host", "x-amz-security-token", "x-amz-content-sha256"} <= set(names.split(";"))
        again = AWSRequest(request.method, str(request.url), headers)
        again.context["timestamp"] = headers["x-amz-date"]
        text = signer.string_to_sign(again, signer.canonical_request(again))
        assert signer.signature(text, again) == signature


def test_a_failure_behind_the_harness_is_told_for_what_it_is(confined, s3, monkeypatch):
    with s3.outage():
        assert confined.ask("GET", "/data/a")[0] == 503
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "revoked")
    status, said = confined.ask("GET", "/data/a")
    assert status == 403 and "InvalidAccessKeyId" in said
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    assert "There are no keys for S3" in confined.ask("GET", "/data/a")[1]


def test_offering_the_services_loads_no_library_of_s3():
    code = "import sys, delegate.cloud.agents.services; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"botocore", "obstore", "httpx"} & set(loaded)
