import json

import pytest

from dls_core.errors import InvalidInput
from dls_core.lake.queue.messages import decode_messages

ANNOUNCED = {
    "s3Event": ["s3://lambda-artifacts-deafc19498e3f2df/b21b84d653bb07b05b1e6b33684dc11b"],
    "s3EventDecodedKey": ["s3://sourcebucket/Happy Face.jpg"],
    "s3EventDeleteObject": [],
    "s3EventBridgeNotificationObjectCreatedEvent": ["s3://example-bucket/IMG_m7fzo3.jpg"],
    "s3EventBridgeNotificationObjectDeletedEvent": [],
    "s3EventBridgeNotificationObjectExpiredEvent": [],
    "s3EventBridgeNotificationObjectRestoreCompletedEvent": [],
}


def through_sns(body):
    return json.dumps({"Type": "Notification", "Message": body})


@pytest.mark.parametrize("name", ANNOUNCED)
def test_the_public_samples_are_read_directly_and_through_sns(shared_data, name):
    body = (shared_data / "aws-events" / f"{name}.json").read_text()
    messages = decode_messages(body)
    assert [one.url for one in messages] == ANNOUNCED[name]
    assert decode_messages(through_sns(body)) == messages
    assert all(one.etag and decode_messages(one.encode()) == [one] for one in messages)


def test_the_test_event_announces_nothing():
    body = '{"Service": "Amazon S3", "Event": "s3:TestEvent", "Bucket": "lake"}'
    assert decode_messages(body) == decode_messages(through_sns(body)) == []


@pytest.mark.parametrize(
    "body", ["hello", "[]", '{"source": "aws.ec2"}', through_sns('{"message": "hello"}')]
)
def test_anything_else_is_refused(body):
    with pytest.raises(InvalidInput):
        decode_messages(body)
