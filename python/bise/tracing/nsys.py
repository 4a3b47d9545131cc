"""Selects the rows of an Nsight Systems export in order of time, for `bise_trace::nsys`.

SQLite sorts them in temporary files, so memory does not grow with the export. Nsight Systems leaves
out tables that have no rows, and its releases differ in their columns.
"""

import contextlib
import dataclasses
import json
import sqlite3
from pathlib import Path
from typing import Any

from bise import BiseError, _core

MARK = b"SQLite format 3\0"
STEP = "bise step"
"""The NVTX range that `bise trace` puts around each step."""

_MOST_BYTES = 16 * 10**9
_CUPTI = "CUPTI_ACTIVITY_KIND_"
_WORK = [_CUPTI + kind for kind in ("KERNEL", "GRAPH_TRACE", "MEMCPY", "MEMSET")]
_CALLS = [_CUPTI + kind for kind in ("RUNTIME", "DRIVER")]
# The order is that of `bise_trace::nsys::Origin`.
_STEP, _RANGE, _API, _OVERHEAD, _MEMORY, _KERNEL, _GRAPH, _COPY, _FILL = range(9)
_CELLS = ("correlation", "number", "text", "bytes", "blocks", "threads", "registers")
# A global id holds a thread's id in its lowest 24 bits, and its process's id in the next 24.
_ID_BITS, _ID_MASK = 24, 2**24 - 1


@dataclasses.dataclass(frozen=True)
class Selection:
    step_range: str | None
    skip: int
    process: int | None
    device: int | None


def read(
    path: Path, start: bytes, selection: Selection, output: Path | None
) -> _core.trace.Summary:
    """`start` is the file's first hundred bytes."""
    page_bytes, pages = int.from_bytes(start[16:18]), int.from_bytes(start[28:32])
    if path.stat().st_size > _MOST_BYTES:
        raise BiseError(f"{path} exceeds the limit of 16 GB; export a part with --times")
    if path.stat().st_size < max(512, pages * (65536 if page_bytes == 1 else page_bytes)):
        raise BiseError(f"{path} is cut off; copy it or export it again")
    try:
        uri = f"{path.resolve().as_uri()}?mode=ro&immutable=1"
        with contextlib.closing(sqlite3.connect(uri, uri=True)) as database:
            database.text_factory = lambda text: text.decode(errors="replace")
            database.execute("PRAGMA temp_store = FILE")
            export = _Export(database, selection)
            rows = export.rows()
            about = {"label": path.stem, "device": export.gpu(), "method": "nsys"}
            header = json.dumps(about | {"notes": export.notes})
            return _core.trace.from_nsys(header, rows, export.string, output)
    except BiseError as error:
        raise BiseError(f"{path}: {error}") from None
    except (sqlite3.Error, TypeError, ValueError, OverflowError) as error:
        if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL:
            raise BiseError(f"no room to sort {path}; name a folder in SQLITE_TMPDIR") from None
        raise BiseError(f"{path} is damaged, or not as Nsight Systems writes it: {error}") from None


class _Export:
    def __init__(self, database: sqlite3.Connection, selection: Selection) -> None:
        self._database, self._selection = database, selection
        tables = database.execute("SELECT name FROM sqlite_master WHERE type IN ('table', 'view')")
        query = "SELECT name FROM pragma_table_info(?)"
        self._columns = {
            table: {column for (column,) in database.execute(query, (table,))}
            for (table,) in tables.fetchall()
        }
        self.notes: list[str] = []
        self._values: dict[str, Any] = {"range": selection.step_range or STEP}
        self._work = [table for table in _WORK if table in self._columns]
        self._choose_gpu()

    def _ask(self, query: str) -> list[Any]:
        return self._database.execute(query, self._values).fetchall()

    def _column(self, table: str, *names: str, otherwise: str = "NULL") -> str:
        """The first of these columns that has a value."""
        present = [name for name in names if name in self._columns[table]]
        return f"coalesce({', '.join([*present, otherwise, 'NULL'])})"

    def _process(self, table: str) -> str:
        return f"({self._column(table, 'globalPid', 'globalTid')} >> {_ID_BITS})"

    def _is_ours(self, table: str) -> str:
        test = f"(:process IS NULL OR coalesce({self._process(table)}, :process) = :process)"
        return test + (" AND deviceId = :device" if "deviceId" in self._columns[table] else "")

    def _choose_gpu(self) -> None:
        """The parts of a wall time belong to one process and one GPU."""
        spans: dict[tuple[int | None, int], tuple[float, int, int, int]] = {}
        for table in self._work:
            key = f"{self._process(table)}, {self._column(table, 'deviceId', otherwise='0')}"
            first_id = f"min(nullif({self._column(table, 'correlationId')}, 0))"
            sums = f"total(end - start), min(start), max(end), coalesce({first_id}, 1 << 62)"
            query = f"SELECT {key}, {sums} FROM {table} GROUP BY 1, 2"
            for process, device, busy, first, last, launch in self._ask(query):
                old = spans.get((process, device), (0, first, last, launch))
                both = old[0] + busy, min(old[1], first), max(old[2], last), min(old[3], launch)
                spans[process, device] = both
        if not spans and "StringIds" not in self._columns:
            raise BiseError("it is an SQLite database, but no export of Nsight Systems")
        if not spans:
            raise BiseError("it holds no kernel or copy; record with 'nsys profile -t cuda,nvtx'")

        def ids(key: tuple[int | None, int]) -> tuple[int, int]:
            return (key[0] or 0) & _ID_MASK, key[1]

        def name(key: tuple[int | None, int]) -> str:
            return "process {} on GPU {}".format(*ids(key))

        asked = (self._selection.process, self._selection.device)
        fitting = [
            k for k in spans if all(a in (None, b) for a, b in zip(asked, ids(k), strict=True))
        ]
        if not fitting:
            raise BiseError(f"no such process or GPU. It holds {', '.join(map(name, spans))}")
        chosen = max(fitting, key=lambda key: spans[key][0])
        if others := ", ".join(name(key) for key in fitting if key != chosen):
            self.notes.append(
                f"This is {name(chosen)}, the busiest. --process and --device choose {others}."
            )
        names = ("process", "device", "first", "last", "first_id")
        self._values |= dict(zip(names, [*chosen, *spans[chosen][1:]], strict=True))

    def gpu(self) -> str:
        if {"id", "name"} <= self._columns.get("TARGET_INFO_GPU", set()):
            query = "SELECT name FROM TARGET_INFO_GPU WHERE name NOT NULL ORDER BY id != :device"
            for (name,) in self._ask(query):
                return str(name)
        return f"GPU {self._values['device']}"

    def string(self, key: int) -> str:
        found = self._database.execute("SELECT value FROM StringIds WHERE id = ?", (key,))
        return str((found.fetchone() or [f"string {key}"])[0])

    def _select(self, table: str, kind: int | str, where: str = "1", **cells: str) -> str:
        thread = f"{self._column(table, 'globalTid', otherwise='0')} & {_ID_MASK}"
        lane = self._column(table, "streamId", otherwise=thread)
        end = "end" if kind != _MEMORY else "start"
        cells = {"correlation": self._column(table, "correlationId")} | cells
        rest = ", ".join(cells.get(cell, "NULL") for cell in _CELLS)
        return (
            f"SELECT start, {end}, {kind}, {lane}, {rest}"
            f" FROM {table} WHERE {end} >= start AND {self._is_ours(table)} AND {where}"
        )

    def rows(self) -> sqlite3.Cursor:
        selects = [*self._ranges_and_steps(), *map(self._select_work, self._work)]
        named = dict.fromkeys(_CALLS, _API) | {"PROFILER_OVERHEAD": _OVERHEAD}
        for table in filter(self._columns.__contains__, named):
            selects.append(self._select(table, named[table], number="nameId"))
        if (table := "CUDA_GPU_MEMORY_USAGE_EVENTS") in self._columns:
            selects.append(
                self._select(table, _MEMORY, number="memoryOperationType", bytes="bytes")
            )
        if not any(table in self._columns for table in _CALLS):
            self.notes.append("It holds no calls of CUDA, so kernels cannot be traced to ranges.")
        # An event comes before those that it holds.
        query = f"{' UNION ALL '.join(selects)} ORDER BY 1, 2 DESC, 3"
        return self._database.execute(query, self._values)

    def _select_work(self, table: str) -> str:
        def column(*names: str) -> str:
            return self._column(table, *names)

        if table.endswith("KERNEL"):
            return self._select(
                table,
                _KERNEL,
                number=column("mangledName", "shortName", "demangledName"),
                bytes=f"{column('staticSharedMemory')} + {column('dynamicSharedMemory')}",
                blocks=" * ".join(column(f"grid{axis}") for axis in "XYZ"),
                threads=" * ".join(column(f"block{axis}") for axis in "XYZ"),
                registers=column("registersPerThread"),
            )
        if table.endswith("GRAPH_TRACE"):
            if self._ask(f"SELECT 1 FROM {table} LIMIT 1"):
                self.notes.append("Graphs count as one kernel; --cuda-graph-trace=node opens them.")
            return self._select(table, _GRAPH, number=column("graphId"))
        kind = _COPY if table.endswith("MEMCPY") else _FILL
        return self._select(table, kind, number=column("copyKind"), bytes=column("bytes"))

    def _ranges_and_steps(self) -> list[str]:
        table, asked, skip = "NVTX_EVENTS", self._selection.step_range, self._selection.skip
        if table not in self._columns:
            if asked or skip:
                raise BiseError("it holds no NVTX ranges; record with 'nsys profile -t cuda,nvtx'")
            return [self._whole_step()]
        key, text = self._column(table, "textId"), self._column(table, "text")
        name = f"coalesce({text}, (SELECT value FROM StringIds WHERE id = {key}), '')"
        ranges = f"FROM {table} WHERE end > start AND {self._is_ours(table)}"
        is_step = f"({name} = :range OR {name} GLOB :range)"
        self._values["skip"] = skip
        first = self._ask(f"SELECT start {ranges} AND {is_step} ORDER BY 1 LIMIT 1 OFFSET :skip")
        if not first and (asked or skip):
            common = self._ask(
                f"SELECT {name}, count(*) {ranges} GROUP BY 1 ORDER BY 2 DESC LIMIT 12"
            )
            listed = ", ".join(f"{each!r} ({count})" for each, count in common) or "none"
            after = f" after the first {skip}" if skip else ""
            raise BiseError(f"no NVTX range{after} is {self._values['range']!r}. It has {listed}")
        self._values["since"] = first[0][0] if first else None
        kind = f"CASE WHEN {is_step} THEN {_STEP} ELSE {_RANGE} END"
        where = f"end > start AND {name} != '' AND (start >= :since OR NOT {is_step})"
        selects = [self._select(table, kind, where, number=key, text=text)]
        return selects if first else [*selects, self._whole_step()]

    def _whole_step(self) -> str:
        """From the first launch until the last work ends."""
        self.notes.append("The whole export counts as one step; --range names the ranges of steps.")
        for table in filter(self._columns.__contains__, _CALLS):
            launches = f"{self._is_ours(table)} AND correlationId >= :first_id AND start < :first"
            for (start,) in self._ask(
                f"SELECT start FROM {table} WHERE {launches} ORDER BY 1 LIMIT 1"
            ):
                self._values["first"] = start
        return f"SELECT :first, :last, {_STEP}, 0, NULL, NULL, 'all', NULL, NULL, NULL, NULL"
