import pickle
from functools import partial

import loky
import numpy as np
import polars as pl
import pytest
from detection_inputs import Plain, noise, said, times

from offbeat import OffbeatError, detect, io, progress
from offbeat.cli import main
from offbeat.detection.offline import fleet, point_spill
from offbeat.detection.offline.points import Points


def hosts(count, rows=200, spikes=()):
    values = noise(count * rows).reshape(count, rows)
    for host, row, size in spikes:
        values[host, row] += size
    names = np.repeat([f"web-{host}" for host in range(count)], rows)
    return pl.DataFrame({"host": names, "time": np.tile(times(rows), count), "value": values.ravel()})


def fussy(task):
    if np.nanmax(task.values) > 1e6:
        raise ZeroDivisionError("too large")
    return Plain()(task)


@pytest.mark.parametrize("order", ["by series", "by time", "shuffled"])
def test_a_series_fares_the_same_alone_and_in_any_fleet(order):
    frame = hosts(5, spikes=[(1, 50, 30), (3, 120, 30)])
    frame = {
        "by series": frame,
        "by time": frame.sort("time", "host"),
        "shuffled": frame.sample(fraction=1, shuffle=True, seed=0),
    }[order]
    result = detect(frame, workers=2)
    assert result.points.select("series", "time", "value").rows() == frame.rows()
    for (name,), rows in frame.group_by("host"):
        alone = detect(rows, by="host")
        assert alone.points.equals(result.points_of(name))
        assert alone.events.equals(result.events.filter(series=name))


def test_failures_are_named_and_never_read_as_normal():
    frame = hosts(4, spikes=[(1, 10, 1e9), (2, slice(None), np.nan), (3, 99, 30)])
    result = detect(frame, method=fussy)
    assert result.failed == ["web-1", "web-2"]
    assert said(result, "web-1: Failed, and was not scored. ZeroDivisionError: too large")
    assert said(result, "web-2: Failed, and was not scored. The series has no values.")
    assert result.failures["web-2"] == "The series has no values."
    assert result.events["id"].to_list() == ["web-3#1"]
    failed = result.points_of(result.failed)
    assert set(failed["status"]) == {"ignored", "missing"}
    assert failed["score"].is_nan().all()
    with pytest.raises(OffbeatError, match="No series could be judged"):
        detect(hosts(2, spikes=[(0, 0, 1e9), (1, 0, 1e9)]), method=fussy)


def test_notes_stay_few_and_count_every_repair():
    frame = hosts(500, rows=50)
    keep = (np.random.default_rng(0).random(frame.height) > 0.1) | np.isin(np.arange(frame.height) % 50, [0, 49])
    result = detect(frame.filter(keep), method=Plain())
    assert len(result.notes) < 12
    assert said(result, "All 500 series: Step of 5 minutes")
    assert said(result, f"That makes {np.sum(~keep):,} rows")
    assert said(result, "at most 100 false events over all 500 series")


def test_a_shared_budget_is_split_evenly():
    each, shared = (detect(hosts(10), method=Plain(), budget="1/100 points", budget_for=who) for who in ("each", "all"))
    assert (set(each.thresholds.values()), set(shared.thresholds.values())) == ({2}, {3})
    assert said(shared, "at most 2 false events over all 10 series")


def test_progress_counts_series():
    heard = []
    with progress.listening(lambda *report: heard.append(report)):
        detect(hosts(3), method=Plain())
    assert heard == [("series", done, 3) for done in range(4)]


def test_silent_series_rank_first_and_then_the_strongest():
    frame = hosts(5, spikes=[(0, 20, 15), (0, 90, 20), (2, 50, 60), (4, slice(150, None), np.nan)])
    ranking = detect(frame, method=Plain()).ranking
    assert ranking.select("series", "events", "kind").rows() == [
        ("web-4", 1, "gap"),
        ("web-2", 1, "point"),
        ("web-0", 2, "point"),
    ]


def test_events_that_start_together_are_one_incident_but_chance_makes_none():
    rng = np.random.default_rng(0)
    unrelated = [(host, rng.integers(200), 20) for host in range(20, 300)]
    assert detect(hosts(300, spikes=unrelated), method=Plain()).incidents.is_empty()
    together = [(host, 77 + host % 2, 30) for host in range(20)]
    (incident,) = detect(hosts(300, spikes=unrelated + together), method=Plain()).incidents.rows(named=True)
    assert {f"web-{host}#1" for host in range(20)} <= set(incident["events"])
    assert len(incident["series"]) < 30
    pair = detect(hosts(3, spikes=[(0, 77, 30), (1, 150, 30), (2, 78, 50)]), method=Plain()).incidents
    assert pair.select("incident", "start", "series").rows() == [(1, times(200)[77].item(), ["web-2", "web-0"])]


def test_tables_keep_their_schema_when_empty():
    quiet, loud = (detect(hosts(2, spikes=spikes), method=Plain()) for spikes in ([], [(0, 5, 30), (1, 5, 30)]))
    for name in ("events", "ranking", "incidents"):
        assert getattr(quiet, name).is_empty()
        assert getattr(quiet, name).schema == getattr(loud, name).schema


@pytest.fixture
def small_batches(monkeypatch, tmp_path):
    """A file that is read in four batches and is too large to keep, and what it holds."""
    monkeypatch.setattr(io, "read_batches", partial(io.read_batches, size=1000))
    monkeypatch.setattr(fleet, "_KEPT_ENTRIES", 1500)
    monkeypatch.setattr(point_spill, "_BLOCK_ENTRIES", 700)
    frame = hosts(20, spikes=[(2, 50, 30), (17, 120, 30), (9, slice(None), np.nan)]).sort("time", maintain_order=True)
    frame.write_parquet(tmp_path / "fleet.parquet")
    return tmp_path / "fleet.parquet", frame


@pytest.mark.parametrize("keep_points", [None, True, False])
def test_batches_give_what_one_table_gives(small_batches, keep_points):
    path, frame = small_batches
    result, whole = detect(path, budget_for="all", keep_points=keep_points), detect(frame, budget_for="all")
    assert result.events.equals(whole.events)
    assert (result.failed, result.notes, result.thresholds) == (whole.failed, whole.notes, whole.thresholds)
    assert result.points_of(["web-17", "web-3"]).equals(whole.points_of(["web-17", "web-3"]))
    assert pl.concat(result.iter_points()).equals(whole.points)
    assert result.points.equals(whole.points)


@pytest.mark.parametrize("suffix", ["parquet", "csv", "jsonl"])
def test_points_are_written_in_input_order_without_ever_being_one_table(small_batches, monkeypatch, suffix):
    path, frame = small_batches
    monkeypatch.setattr(Points, "table", None)
    out = path.with_name(f"points.{suffix}")
    assert main(["detect", str(path), "--points", str(out), "--format", "csv"]) == 3
    written = {"parquet": pl.read_parquet, "csv": pl.read_csv, "jsonl": pl.read_ndjson}[suffix](out)
    assert written["series"].equals(frame["host"])
    assert np.array_equal(written["value"], frame["value"], equal_nan=True)
    assert {"web-2", "web-17"} <= set(written.filter(status="anomalous")["series"])


def test_stored_points_keep_their_channels(small_batches):
    path, _ = small_batches
    frame = hosts(6).with_columns(twice=2 * pl.col("value") + noise(1200, seed=1)).sort("time", "host")
    frame.write_parquet(path)
    stored, whole = detect(path, joint=True, keep_points=True), detect(frame, joint=True)
    assert stored.channels_of(["web-4"]).equals(whole.channels_of(["web-4"]))
    assert stored.points.equals(whole.points)


@pytest.mark.parametrize(("series_count", "threads"), [(1, 4), (2, 2), (5, 1)])
def test_a_few_series_share_the_cores_among_their_methods(series_count, threads):
    detect(hosts(series_count), method=(method := Plain()), workers=4)
    assert method.task.threads == threads


def test_points_are_not_made_up_from_a_file_that_has_changed(small_batches):
    path, frame = small_batches
    dropped, kept = detect(path, method=Plain()), detect(path, method=Plain(), keep_points=True)
    frame.head(100).write_parquet(path)
    assert kept.points.height == frame.height
    with pytest.raises(OffbeatError, match="has changed"):
        dropped.points_of("web-1")


def test_a_report_never_replaces_its_input(small_batches):
    path, _ = small_batches
    with pytest.raises(OffbeatError, match="is an input"):
        detect(path, method=Plain()).report(path)


def test_a_worker_process_gives_the_same_verdicts(monkeypatch, worker_tasks):
    frame = hosts(40, spikes=[(host, 100, 30) for host in range(40)])
    monkeypatch.setattr(fleet, "_ROWS_PER_PROCESS", 1)
    alone, shared = detect(frame, workers=1), detect(frame, workers=2)
    assert len(worker_tasks) > 1
    assert shared.events.equals(alone.events)
    assert shared.points.equals(alone.points)


def test_a_fleet_finishes_with_a_warning_where_no_process_can_start(monkeypatch):
    def refuse(*size, **settings):
        raise OSError("no semaphores")

    monkeypatch.setattr(fleet, "_ROWS_PER_PROCESS", 1)
    monkeypatch.setattr(loky, "get_reusable_executor", refuse)
    with pytest.warns(RuntimeWarning, match="could not start.*no semaphores"):
        assert detect(hosts(9), workers=2).points.equals(detect(hosts(9), workers=1).points)


def test_channels_come_with_their_rows():
    frame = hosts(3).with_columns(twice=2 * pl.col("value") + noise(600, seed=1)).sort("time", "host")
    result = detect(frame, joint=True)
    channels = result.channels_of(["web-1"])
    assert channels.equals(frame.filter(host="web-1").select("value", "twice"))
    assert (channels.to_numpy() == result.points_of("web-1")["value"].to_numpy()[:, None]).any(axis=1).all()


def test_a_result_can_leave_a_worker_process():
    result = detect(hosts(2, spikes=[(0, 5, 30), (1, 5, 30)]), method=Plain())
    copy = pickle.loads(pickle.dumps(result))
    for name in ("events", "points", "ranking", "incidents"):
        assert getattr(copy, name).equals(getattr(result, name))
    assert copy.points_of("web-1").height == 200
