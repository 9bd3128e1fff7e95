"""Folders, fleets in batches, limits and atomic output."""

import gzip
import tracemalloc
import zipfile
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
import xlsxwriter
from reader_samples import WIDE, by_series, read_text, wide_csv

from offbeat._core.errors import OffbeatError
from offbeat._core.files import atomic
from offbeat._core.options import Options
from offbeat.io import limits, read, read_batches
from offbeat.io.large import batches, read_ahead

HEADER, *LINES = wide_csv().splitlines(keepends=True)


def folder_of(folder, files):
    for name, text in files.items():
        (folder / name).write_text(text, encoding="utf-8")
    return read(folder, Options())


def test_files_that_continue_one_another_are_joined(tmp_path):
    files = {"day-9.csv": HEADER + "".join(LINES[:5]), "day-10.csv": HEADER + "".join(LINES[5:]), "index.json": "{}"}
    readings = folder_of(tmp_path, files)
    assert by_series(readings) == WIDE
    assert [path.name for path in readings.inputs] == ["day-9.csv", "day-10.csv"]


def test_files_over_the_same_time_are_series_of_their_own(tmp_path):
    readings = folder_of(tmp_path, {"host1.csv": wide_csv(), "host2.csv": HEADER + "".join(LINES[1:])})
    assert readings.names == ["host1/load", "host1/température", "host2/load", "host2/température"]


def test_a_bad_file_fails_alone(tmp_path):
    readings = folder_of(tmp_path, {"a.csv": "v\n1\n2\n", "b.csv": "", "c.csv": "v\n3\n", "d.csv": wide_csv()})
    assert by_series(readings) == {"a": [(0, 1), (1, 2)], "c": [(0, 3)]}
    assert readings.failed == ["b", "d"]
    assert "b.csv: The file is empty" in readings.notes[-2]
    with pytest.raises(OffbeatError, match="empty"):
        folder_of(tmp_path, dict.fromkeys(["a.csv", "c.csv", "d.csv"], ""))


def test_one_file_shows_the_date_order_of_the_others(tmp_path):
    readings = folder_of(tmp_path, {f"{day}.csv": f"date,v\n{day}/03/2024,1\n" for day in (11, 12, 13)})
    assert [time for time, _ in by_series(readings)["v"]] == [datetime(2024, 3, day) for day in (11, 12, 13)]


@pytest.mark.parametrize("threshold", ["_THREAD_BYTES", "_FILES_PER_PROCESS"])
def test_a_folder_reads_the_same_on_several_cores(tmp_path, monkeypatch, worker_tasks, threshold):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(read_ahead, threshold, 1)
    monkeypatch.setattr(read_ahead, "_FILES_PER_TASK", 3)
    for number, day in enumerate([*range(20, 28), *range(1, 20)]):  # the first twelve days could be months
        (tmp_path / f"{number}.csv").write_text(f"date,v\n{day}/03/2024,{day}\n" * (day != 25))
    (tmp_path / "30.csv").write_text("date,v\n03/29/2024,29\n")
    alone, shared = read(".", Options(), workers=1), read(".", Options(), workers=2)
    assert len(alone.values) == 26
    assert (by_series(shared), shared.notes, shared.failed) == (by_series(alone), alone.notes, ["5", "30"])
    assert (len(worker_tasks) > 1) == (threshold == "_FILES_PER_PROCESS")


def fleet(series, rows):
    start = datetime(2024, 1, 1)
    times = pl.datetime_range(start, start + timedelta(minutes=rows - 1), "1m", eager=True).to_frame("time")
    frame = times.join(
        pl.DataFrame({"host": [f"h{n}" for n in range(series)]}), how="cross", maintain_order="left_right"
    )
    return frame.with_columns(value=np.arange(series * rows, dtype=float))


def write_fleet(frame, form, path):
    if form == "partitions":
        frame.write_parquet(path, partition_by="host")
    elif form in ("shuffled parts", "a file each"):
        path.mkdir()
        parts = frame.partition_by("host") if form == "a file each" else [frame[start::7] for start in range(7)]
        for number, part in enumerate(parts):
            name = f"h{number}" if form == "a file each" else f"part-{number}"
            part.drop(["host"] if form == "a file each" else []).write_parquet(path / f"{name}.parquet")
    else:
        forms = {"by time": frame, "by series": frame.sort("host", "time"), "wide": frame.pivot("host", index="time")}
        forms[form].write_parquet(path, row_group_size=500)


@pytest.mark.parametrize("form", ["by time", "by series", "wide", "partitions", "shuffled parts", "a file each"])
def test_batches_hold_whole_series_and_add_up_to_the_input(tmp_path, form):
    frame = fleet(70, 120)
    write_fleet(frame, form, tmp_path / "fleet")
    parts = list(read_batches(tmp_path / "fleet", Options(), size=2000))
    assert sum(len(part.names) for part in parts) == parts[0].total_series == 70
    assert max(len(part.values) for part in parts) <= 2000
    assert {name: sorted(rows) for name, rows in by_series(*parts).items()} == by_series(read(frame, Options()))
    order = np.argsort(np.concatenate([part.positions for part in parts]))
    whole = read(tmp_path / "fleet", Options())
    assert np.concatenate([part.values for part in parts])[order].tolist() == whole.values.tolist()


def test_arrays_held_do_not_grow_with_the_fleet(tmp_path, monkeypatch):
    monkeypatch.setattr(batches, "_MEMORY_BYTES", 1)
    peaks = []
    for series in (20, 200):
        fleet(series, 2000).write_parquet(tmp_path / "fleet.parquet")
        tracemalloc.start()
        assert sum(len(part.values) for part in read_batches(tmp_path / "fleet.parquet", Options(), size=30_000))
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 2 * peaks[0]


def test_a_gzip_bomb_is_refused(tmp_path):
    with pytest.raises(OffbeatError, match="unpacks to more than"):
        read_text(tmp_path, gzip.compress(b"0\n" * 2**22) * 1000)


def test_workbook_bombs_are_refused(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "sparse.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write("A1", 1)
        sheet.write("XFD1048576", 1)
    with zipfile.ZipFile(tmp_path / "packed.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", bytes(40 * 2**20))
    for name, message in {"sparse.xlsx": "limit is", "packed.xlsx": "unpacks"}.items():
        with pytest.raises(OffbeatError, match=message):
            read(tmp_path / name, Options())


@pytest.mark.parametrize("limit", ["MAX_VALUES", "MAX_CELLS", "MAX_SERIES", "MAX_COLUMNS", "MAX_TEXT_BYTES"])
def test_each_limit_is_named(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(limits, limit, 1)
    with pytest.raises(OffbeatError, match="the limit is 1;"):
        read_text(tmp_path, wide_csv())


def test_output_appears_whole_or_not_at_all(tmp_path):
    target = tmp_path / "out.csv"
    target.write_text("old")
    target.chmod(0o600)

    def write(fails):
        with atomic(target) as temporary:
            temporary.write_text("new")
            assert (temporary.suffix, target.read_text()) == (".csv", "old")
            if fails:
                raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write(fails=True)
    write(fails=False)
    assert (target.read_text(), target.stat().st_mode & 0o777, list(tmp_path.iterdir())) == ("new", 0o600, [target])


def test_output_never_replaces_an_input_under_any_name(tmp_path):
    source = tmp_path / "in.csv"
    source.write_text("data")
    (tmp_path / "soft.csv").symlink_to(source)
    (tmp_path / "hard.csv").hardlink_to(source)
    for name in ("in.csv", "soft.csv", "hard.csv"):
        with pytest.raises(OffbeatError, match="is an input"), atomic(tmp_path / name, [source]):
            pass
    with pytest.raises(OffbeatError, match="does not exist"), atomic(tmp_path / "nowhere" / "out.csv"):
        pass
