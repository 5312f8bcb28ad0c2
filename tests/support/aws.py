"""moto's server on loopback, behind a front that records requests and can go down."""

import io
import json
import logging
import re
import threading
import uuid
from contextlib import nullcontext
from typing import NamedTuple

import pytest

from dls_core.lake.lake import create_lake


class Call(NamedTuple):
    service: str
    # SQS's operation, or the HTTP method.
    action: str
    path: str
    access_key: str


class Front:
    def __init__(self):
        from moto.moto_server.werkzeug_app import DomainDispatcherApplication, create_backend_app

        self._moto = DomainDispatcherApplication(create_backend_app)
        # moto checks a write's condition and then writes. S3 does both in one step.
        self._one_at_a_time = threading.RLock()
        self.reset()

    def reset(self):
        self.calls = []
        self.down = set()
        self.expired_keys = set()
        # Sees each call first, and may return the status and body of another answer.
        self.intercept = lambda call, environ: None

    def __call__(self, environ, start_response):
        signed = re.search(r"Credential=([^/]+)/\d+/[^/]+/(\w+)/", environ.get("HTTP_AUTHORIZATION", ""))
        action = environ.get("HTTP_X_AMZ_TARGET", environ["REQUEST_METHOD"]).rpartition(".")[2]
        call = Call(signed[2], action, environ["PATH_INFO"], signed[1])
        self.calls.append(call)
        if length := environ.get("CONTENT_LENGTH"):
            environ["wsgi.input"] = io.BytesIO(environ["wsgi.input"].read(int(length)))
        if answer := self._refusal(call, environ) or self.intercept(call, environ):
            start_response(answer[0], [("Content-Length", str(len(answer[1])))])
            return [answer[1].encode()]
        with self._one_at_a_time if call.service == "s3" else nullcontext():
            return list(self._moto(environ, start_response))

    def _refusal(self, call, environ):
        if call.service in self.down:
            return "503 Service Unavailable", ""
        if call.access_key in self.expired_keys:
            token = environ.get("HTTP_X_AMZ_SECURITY_TOKEN")
            return "400 Bad Request", f"<Error><Code>ExpiredToken</Code><Token-0>{token}</Token-0></Error>"
        return None


class Aws:
    """A bucket and a queue of one test's own."""

    def __init__(self, front):
        import boto3

        session = boto3.Session()
        self.front, self.s3, self.sqs = front, session.client("s3"), session.client("sqs")
        self.bucket = f"lake-{uuid.uuid4().hex[:12]}"
        self.location = f"s3://{self.bucket}/team/lake"
        self.s3.create_bucket(Bucket=self.bucket)
        dead = self.sqs.create_queue(QueueName=f"{self.bucket}-dead")["QueueUrl"]
        policy = json.dumps({"deadLetterTargetArn": self._arn(dead), "maxReceiveCount": 12})
        self.queue = self.sqs.create_queue(QueueName=self.bucket, Attributes={"RedrivePolicy": policy})[
            "QueueUrl"
        ]

    def notify(self, prefix="team/lake/landing/"):
        rule = {
            "QueueArn": self._arn(self.queue),
            "Events": ["s3:ObjectCreated:*"],
            "Filter": {"Key": {"FilterRules": [{"Name": "prefix", "Value": prefix}]}},
        }
        self.s3.put_bucket_notification_configuration(
            Bucket=self.bucket, NotificationConfiguration={"QueueConfigurations": [rule]}
        )

    def _arn(self, url):
        return self.sqs.get_queue_attributes(QueueUrl=url, AttributeNames=["All"])["Attributes"]["QueueArn"]


@pytest.fixture(scope="session")
def moto_server():
    pytest.importorskip("moto", reason="moto is not installed")
    from werkzeug.serving import make_server

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = make_server("127.0.0.1", 0, Front(), threaded=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    yield server
    server.shutdown()


@pytest.fixture
def aws(moto_server, monkeypatch):
    moto_server.app.reset()
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{moto_server.port}")
    return Aws(moto_server.app)


@pytest.fixture
def s3_lake(aws, monkeypatch):
    monkeypatch.setenv("DLS_QUEUE", aws.queue)
    return create_lake(aws.location)
