#!/usr/bin/env python3
"""Keep the first row for each id across daily Parquet files, however often a run is interrupted.

A false positive costs a new row, which is left out: at most one in a billion here.

Do not move the add into a function that may run twice, such as a lazy Polars map_batches or a Dask
or Spark task. The second add answers "not new", and the rows are lost with no error.
"""

import fcntl
import os
import tempfile
from pathlib import Path

import polars as pl

import everbloom


def deduplicate(inbox: Path, outbox: Path, store: everbloom.Store) -> None:
    """Write the new rows of each file that has no output yet, to SERIAL-NAME in the outbox."""
    outbox.mkdir(exist_ok=True)
    with open(outbox / ".lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # two runs at once would both take an id for new
        with store.create("ids", error_rate=1e-9, exist_ok=True) as seen:
            outputs = sorted(outbox.glob("*.parquet"))
            catch_up(seen, outputs)
            serial = int(outputs[-1].name.partition("-")[0]) if outputs else 0
            done = {output.name.partition("-")[2] for output in outputs}
            for day in sorted(day for day in inbox.glob("*.parquet") if day.name not in done):
                serial += 1
                output = outbox / f"{serial:08}-{day.name}"
                fresh = new_rows(seen, pl.read_parquet(day))
                publish(fresh, output)
                seen.add_array(fresh["id"])  # only now that the rows cannot be lost
                seen.sync(output.name)


def catch_up(seen: everbloom.Filter, outputs: list[Path]) -> None:
    """Add the ids that an interrupted run wrote but may not have added."""
    mark = seen.info().mark or ""
    for output in outputs:
        if output.name > mark:
            sync(output.parent)  # the run may have ended before its rename was on disk
            seen.add_array(pl.read_parquet(output, columns=["id"])["id"])
            mark = output.name
    seen.sync(mark or None, recovered=True)


def new_rows(seen: everbloom.Filter, frame: pl.DataFrame) -> pl.DataFrame:
    ids = frame["id"]
    return frame.filter(ids.is_null() | (ids.is_first_distinct() & ~seen.check_array(ids)))


def publish(frame: pl.DataFrame, path: Path) -> None:
    """Write the file whole or not at all, even through a power cut."""
    partial = path.with_name(".partial")
    frame.write_parquet(partial)
    sync(partial)
    partial.rename(path)
    sync(path.parent)


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def main(directory: Path) -> None:
    inbox, outbox = directory / "inbox", directory / "outbox"
    inbox.mkdir()
    for number, day in enumerate(["monday", "tuesday", "wednesday"]):
        ids = pl.int_range(number * 6000, number * 6000 + 10_000, eager=True)
        pl.DataFrame({"id": ids, "day": day}).write_parquet(inbox / f"{day}.parquet")
        with everbloom.Store(directory / "filters") as store:
            deduplicate(inbox, outbox, store)

    read, written = (pl.read_parquet(folder / "*.parquet")["id"] for folder in (inbox, outbox))
    print(f"rows read: {len(read)}, with {read.n_unique()} different ids")
    print(f"rows written: {len(written)}, with {written.n_unique()} different ids")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
