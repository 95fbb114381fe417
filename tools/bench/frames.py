#!/usr/bin/env python3
"""Time check_array() and add_array() on a Polars column against its is_in().

Half of the rows are in the list, which is half as long as the column. The contenders take turns,
and the median trial is shown. is_in() hashes the list at each call; the filter was filled before.
"""

import argparse
import statistics
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable

import numpy
import polars

import everbloom

ERROR_RATE = 1e-4


def columns(rows: int) -> dict[str, polars.Series]:
    random = numpy.random.default_rng(1)
    ids = polars.Series(random.permutation(rows))
    return {
        "strings": "https://example.com/item/" + ids.cast(str).str.zfill(12),
        "int64, serial": ids,
        "int64, random": polars.Series(random.integers(2**63, size=rows)),
    }


def race(store: everbloom.Store, column: polars.Series, trials: int) -> dict[str, float]:
    listed = column.sample(len(column) // 2, shuffle=True, seed=1)
    as_one_list = listed.implode()
    times = defaultdict(list)

    def timed(name: str, call: Callable[[], polars.Series]) -> polars.Series:
        start = time.perf_counter()
        answers = call()
        times[name].append(1000 * (time.perf_counter() - start))
        return answers

    for _ in range(trials):
        with store.create("listed", len(listed), ERROR_RATE, sync_on_close=False) as seen:
            timed("add", lambda: seen.add_array(listed))
            exact = timed("is_in", lambda: column.is_in(as_one_list))
            found = timed("check", lambda: seen.check_array(column))
        store.drop("listed")
        if (exact & ~found).any() or (found & ~exact).sum() > 10 + 2 * ERROR_RATE * len(listed):
            raise SystemExit("check_array() and is_in() disagree")
    return {name: statistics.median(values) for name, values in times.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=2_000_000)
    parser.add_argument("--trials", type=int, default=7)
    options = parser.parse_args()
    print(f"\n{options.rows:,} rows against {options.rows // 2:,}, Polars {polars.__version__}:")
    print("\n| ms | `is_in` | `check_array` | times as fast | `add_array` of the list |")
    print("| --- |" + " ---: |" * 4)
    with tempfile.TemporaryDirectory() as directory:
        for name, column in columns(options.rows).items():
            ms = race(everbloom.Store(directory), column, options.trials)
            cells = ms["is_in"], ms["check"], ms["is_in"] / ms["check"], ms["add"]
            print(f"| {name} |", " | ".join(f"{cell:.1f}" for cell in cells), "|")


if __name__ == "__main__":
    main()
