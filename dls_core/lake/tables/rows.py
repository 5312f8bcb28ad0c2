"""The rows of the tables in `meta/`. Each class is its table's schema."""

from dataclasses import dataclass
from datetime import date, datetime
from enum import StrEnum


class Step(StrEnum):
    """In the order that a file passes them."""

    LANDING = "landing"
    RAW = "raw"
    TRUSTED = "trusted"
    PROFILE = "profile"
    PUBLISHED = "published"


# In place of a step: from then on the file does not count as published, until it is published again.
WITHDRAWN = "withdrawn"
# Ends the error of a step that met a transient fault.
KEEPS_TRYING = "The worker keeps trying."


class ClaimState(StrEnum):
    PUBLISHED = "published"
    WITHDRAWN = "withdrawn"
    # The publish was refused after the claim was made.
    VOID = "void"


class Phase(StrEnum):
    """Of an action in the log."""

    STARTED = "started"
    FINISHED = "finished"
    FAILED = "failed"


@dataclass(frozen=True)
class FileEvent:
    """One try of one step. Public: other pipelines append these too."""

    file_key: str
    system: str | None
    sourcefile: str | None
    file_name: str | None
    file_type: str | None
    size_bytes: int | None
    detected_at: datetime
    day: date
    step: str
    url: str | None
    error: str | None
    event_at: datetime


@dataclass(frozen=True)
class PublishEvent:
    """One change of status of one file into one table. Public: other pipelines append these too."""

    publish_id: str
    file_key: str
    system: str | None
    sourcefile: str | None
    source_level: str | None
    target_table: str | None
    target_method: str | None
    normalization: str | None
    status: str | None
    rows_inserted: int | None
    error_type: str | None
    error: str | None
    started_at: datetime
    day: date
    event_at: datetime


@dataclass(frozen=True)
class ProfileRow:
    """One field of one profile, or a level without fields. Public: other pipelines append these too."""

    file_key: str
    system: str | None
    sourcefile: str | None
    file_name: str | None
    file_type: str | None
    detected_at: datetime
    day: date
    profiled_at: datetime
    level: str
    field: str | None
    # Ours, or an SQL type name.
    data_type: str | None
    level_records: int | None = None
    count: int | None = None
    nulls: int | None = None
    distinct_count: int | None = None
    distinct_is_estimate: bool | None = None
    min_value: str | None = None
    max_value: str | None = None
    min_length: int | None = None
    max_length: int | None = None
    # JSON lists.
    top_values: str | None = None
    kinds: str | None = None
    format: str | None = None
    undecided_type: str | None = None
    integer_digits: int | None = None
    fraction_digits: int | None = None
    is_float: bool | None = None
    # Orders the rows of a profile as the file has its levels and fields.
    position: int | None = None
    # Of the whole file, on each of its rows. Notes are a JSON list, decisions a JSON object.
    file_records: int | None = None
    notes: str | None = None
    decisions: str | None = None


@dataclass(frozen=True)
class Delivery:
    """The worker's own record of an object: written when it is detected, and again when it is archived."""

    file_key: str
    landing_path: str
    object_version: str
    modified_at: datetime
    size_bytes: int
    detected_at: datetime
    day: date
    # When a local file was last touched in any way.
    changed_at: datetime | None = None
    raw_key: str | None = None
    sha256: str | None = None
    archived_at: datetime | None = None


@dataclass(frozen=True)
class FileReading:
    """How a delivery was read, each time that it is checked for publishing. It holds no value."""

    file_key: str
    day: date
    read_at: datetime
    # The command, and its action or time.
    request: str
    records: int
    # JSON, as are the next three.
    options: str
    decisions: str
    left_out: str
    # For each field whose values could be read in two ways: the format used, and the one declared.
    formats: str
    # JSON: field names by level. None where the names may be values.
    fields: str | None
    # The causes for which it was held, and those that an admin overruled.
    held: list[str]
    overruled: list[str]


@dataclass(frozen=True)
class Claim:
    """Written before a file's rows go into a target, so that a table holds no file that is not listed.

    A file's newest one counts. It has all that is needed to put the file in order and read it again.
    """

    # Where it went then. Its source file says where it belongs now.
    target: str
    sourcefile: str
    file_key: str
    state: str
    landing_path: str
    raw_key: str
    file_type: str
    modified_at: datetime
    detected_at: datetime
    sha256: str
    size_bytes: int
    records: int
    rows_digest: str | None
    # The checksums of earlier versions of its path that its first bytes are known to equal, and not to.
    begins_with: list[str]
    differs_from: list[str]
    # Of its first claim.
    published_at: datetime
    claimed_at: datetime


@dataclass(frozen=True)
class Purge:
    """A delivery whose values are destroyed, and whose bytes are never taken in again."""

    file_key: str
    sha256: str | None
    requested_by: str
    reason: str
    requested_at: datetime


@dataclass(frozen=True)
class SkipMark:
    """A skip or a withdrawal, or a restart that takes one back."""

    file_key: str
    skipped: bool
    requested_by: str
    requested_at: datetime


@dataclass(frozen=True)
class CatalogEntry:
    """One version of one document."""

    kind: str
    name: str
    version: int
    # JSON, or None for a removal.
    body: str | None
    author: str
    written_at: datetime
    # Counts the catalog's writes, so that a reader can ask for what is new.
    revision: int


@dataclass(frozen=True)
class ActionEvent:
    """Written before an action, and again after it."""

    action_id: str
    action: str
    phase: str
    actor: str
    subject: str
    # JSON: the counts, the reason given or the error.
    detail: str
    file_keys: list[str]
    event_at: datetime


@dataclass(frozen=True)
class Alert:
    """One change in how a problem stands. The newest of a topic and subject is how it stands now."""

    alert_id: str
    # Counts the lake's alerts, which gives their order.
    sequence: int
    topic: str
    subject: str
    change: str
    severity: str
    title: str
    detail: str
    link: str
    causes: list[str]
    system: str | None
    subscribers: list[str]
    creator: str | None
    raised_at: datetime


@dataclass(frozen=True)
class AlertAttempt:
    """One try to deliver an alert to one recipient. Try 0 only says that it is to go there."""

    alert_id: str
    channel: str
    # To the alert's creator, in place of the mail channel's own recipients.
    to_creator: bool
    attempt: int
    sent: bool
    error: str | None
    retry_at: datetime | None
    event_at: datetime


@dataclass(frozen=True)
class QualityResult:
    """One rule in one run of a monitor, or a run without rules."""

    run_id: str
    monitor: str
    connection: str | None
    table_name: str
    kind: str
    sample_at: datetime
    ran_at: datetime
    resolved_range: str
    blocked: bool
    held_back: bool
    file_key: str | None
    file_name: str | None
    # JSON, as is `rule_body`: what they were at the time.
    monitor_body: str
    position: int = 0
    rule: str | None = None
    rule_body: str | None = None
    # The same for all samples that are comparable.
    series: str | None = None
    verdict: str | None = None
    message: str | None = None
    # Numbers as exact text.
    value: str | None = None
    expected: str | None = None
    # JSON: a list of [value, rows, verdict].
    group_counts: str | None = None
    sql: str | None = None
    error: str | None = None
    orange_low: float | None = None
    orange_high: float | None = None
    red_low: float | None = None
    red_high: float | None = None
    kept_rows: int = 0
