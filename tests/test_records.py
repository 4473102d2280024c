import json
import multiprocessing
import os
import sys

import pandas as pd
import pytest

import prepwise
from prepwise.engine import decide
from prepwise.errors import FormatError, UsageError
from prepwise.records import Record, read_records


@pytest.fixture(scope="module")
def profile():
    X = pd.DataFrame({"age": [31.5, 47.25, 58.0, 22.0] * 5, "ward": ["oncology", "burns", "maternity", "burns"] * 5})
    return prepwise.profile(X, ["alive", "deceased"] * 10)


def advise(profile, log, **request):
    return prepwise.Advisor("paper").advise(profile, "knn", log=log, **request)


def test_record_replays_to_same_trace(profile, tmp_path):
    advice = advise(profile, tmp_path / "log", overrides={"age": {"scale": "maxabs"}})
    ((line, record),) = read_records(tmp_path / "log")
    rules = prepwise.load_rules("paper")
    assert (line, record.pack_hash, record.plan) == (1, rules.content_hash, advice.plan)
    assert record.versions["prepwise"] == prepwise.__version__
    assert decide(record.request.applied_to(rules), record.facts) == record.trace == advice.trace


def test_record_contains_no_categories(profile, tmp_path):
    advise(profile, tmp_path / "log")
    text = (tmp_path / "log").read_text()
    assert not [category for category in ("oncology", "burns", "maternity", "deceased") if category in text]


@pytest.mark.parametrize("truncated_length", [1, 5, 11, 30, -2])
@pytest.mark.parametrize("preceding_count", [0, 1])
def test_truncated_line_does_not_corrupt_other_records(profile, tmp_path, truncated_length, preceding_count):
    log = tmp_path / "log"
    advise(profile, log)
    line = log.read_bytes()
    log.write_bytes(line * preceding_count + line[:truncated_length])
    advise(profile, log)
    advise(profile, log)
    assert [record is not None for _, record in read_records(log)] == [*[True] * preceding_count, False, True, True]


def append_ten_records(profile, log):
    for _ in range(10):
        advise(profile, log)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="forks")
def test_concurrent_processes_append_to_one_log(tmp_path):
    # Wide, so that a record is far longer than a write buffer.
    profile = prepwise.profile(pd.DataFrame({f"c{n}": [1.0, 2, 4, n] * 3 for n in range(200)}), [0, 1] * 6)
    fork = multiprocessing.get_context("fork")
    writers = [fork.Process(target=append_ten_records, args=(profile, tmp_path / "log")) for _ in range(4)]
    for writer in writers:
        writer.start()
    for writer in writers:
        writer.join()
    assert [record is not None for _, record in read_records(tmp_path / "log")] == [True] * 40


def test_append_rejects_file_that_is_not_a_log(profile, tmp_path):
    path = tmp_path / "other_file"
    for text in ("a,b\n1,2\n", "1\n2\n", profile.to_json(), profile.to_json(indent=None)):
        path.write_text(text)
        with pytest.raises(UsageError, match="not a decision log"):
            advise(profile, path)
        assert path.read_text() == text


@pytest.mark.skipif(sys.platform == "win32", reason="has no named pipes")
def test_append_writes_to_named_pipe(profile, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        advice = advise(profile, pipe)
        assert Record.from_json(reader.read()).plan == advice.plan


def test_read_records_reports_missing_log_and_corrupt_record(profile, tmp_path):
    log = tmp_path / "log"
    with pytest.raises(UsageError, match="cannot read the log"):
        list(read_records(log))
    advise(profile, log)
    log.write_text(log.read_text() + json.dumps({"format": 1}) + "\n")
    with pytest.raises(FormatError, match="log:2: this is not a valid record"):
        list(read_records(log))


def test_record_contains_no_key_values(tmp_path):
    keys = [734_000_117 + 7919 * n for n in range(40)]
    X = pd.DataFrame({"patient_id": keys, "ssn": keys, "card": [f"0{key}" for key in keys], "age": range(20, 60)})
    advice = prepwise.advise(X, [0, 1] * 20, "knn", log=tmp_path / "log")
    assert list(advice.roles.values()) == ["identifier"] * 3 + ["numeric"]
    for text in ((tmp_path / "log").read_text(), advice.profile.to_json()):
        assert not [key for key in keys if str(key) in text]
