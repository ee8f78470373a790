"""Reads and changes Delta tables with delta-rs, one JSON request a line."""

import datetime
import decimal
import json
import os
import sys
from typing import TypedDict

import pyarrow  # type: ignore[import-untyped]
from deltalake import DeltaTable, QueryBuilder, TableFeatures, write_deltalake

Row = dict[str, str]


class Request(TypedDict):
    do: str
    location: str
    storage: dict[str, str] | None
    args: list[str]


class Reply(TypedDict, total=False):
    error: str
    version: int
    files: int
    types: dict[str, str]
    rows: list[Row]


def text(value: object) -> str:
    match value:
        case bool():
            return str(int(value))
        case bytes():
            return "0x" + value.hex()
        case decimal.Decimal():
            return format(value, "f")
        case datetime.datetime():
            return value.replace(tzinfo=None).isoformat(timespec="microseconds")
        case _:
            return str(value)


def describe(table: DeltaTable, content: pyarrow.Table) -> Reply:
    fields = json.loads(table.schema().to_json())["fields"]
    names = {f["name"]: f["metadata"].get("ctcast.column", f["name"]) for f in fields}
    return {
        "version": table.version(),
        "files": len(table.file_uris()),
        "types": {names[f["name"]]: str(f["type"]) for f in fields},
        "rows": [
            {names.get(name, name): text(value) for name, value in row.items() if value is not None}
            for row in content.to_pylist()
        ],
    }


def read(table: DeltaTable, args: list[str]) -> Reply:
    if not args:
        return describe(table, table.to_pyarrow_table())
    column, operator, literal = args
    column_type = pyarrow.schema(table.schema().to_arrow()).field(column).type
    value = pyarrow.scalar(literal).cast(column_type)
    return describe(table, table.to_pyarrow_table(filters=[(column, operator, value)]))


def query(table: DeltaTable, sql: str) -> Reply:
    return describe(table, pyarrow.table(QueryBuilder().register("t", table).execute(sql).read_all()))


def serve(request: Request) -> Reply:
    location, storage, args = request["location"], request["storage"], request["args"]
    if request["do"] == "create":
        content = pyarrow.table(QueryBuilder().execute(args[0]).read_all())
        write_deltalake(location, content, partition_by=args[1:] or None, storage_options=storage)
        return {}
    table = DeltaTable(location, storage_options=storage)
    match request["do"]:
        case "read":
            return read(table, args)
        case "query":
            return query(table, args[0])
        case "txn":
            return {"version": table.transaction_version(args[0]) or 0}
        case "write":
            content = pyarrow.table(QueryBuilder().register("t", table).execute(args[1]).read_all())
            write_deltalake(table, content, mode="append" if args[0] == "append" else "overwrite")
        case "restore":
            table.restore(int(args[0]))
        case "compact":
            table.optimize.compact()
        case "checkpoint":
            table.create_checkpoint()
        case "vacuum":
            table.vacuum(retention_hours=0, dry_run=False, enforce_retention_duration=False, full=True)
        case "set":
            table.alter.set_table_properties({args[0]: args[1]}, raise_if_not_exists=False)
        case "feature":
            table.alter.add_feature(getattr(TableFeatures, args[0]), allow_protocol_versions_increase=True)
        case unknown:
            raise ValueError(f"unknown request {unknown}")
    return {}


def main() -> None:
    for line in sys.stdin:
        try:
            reply = serve(json.loads(line))
        except Exception as error:  # The test that asked reports it.
            reply = {"error": f"{type(error).__name__}: {error}"}
        print(json.dumps(reply), flush=True)
    # The threads of Arrow and delta-rs can abort an orderly exit.
    os._exit(0)


if __name__ == "__main__":
    main()
