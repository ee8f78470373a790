"""Runs SQL in a local Spark with Delta Lake, one JSON request a line.

The one argument is the folder of Delta's jars. The process ends with its input.
"""

import json
import os
import sys
import tempfile
from typing import TypedDict

from pyspark.sql import SparkSession
from pyspark.sql.functions import col

Row = dict[str, str]

# The tables are tiny, so compiling and spreading the work cost more than they save.
QUICK_START = {
    "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:-UsePerfData",
    "spark.databricks.delta.snapshotPartitions": "1",
    "spark.sql.adaptive.enabled": "false",
    "spark.sql.artifact.isolation.enabled": "false",
    "spark.sql.codegen.factoryMode": "NO_CODEGEN",
    "spark.sql.codegen.wholeStage": "false",
    "spark.sql.shuffle.partitions": "1",
    "spark.sql.sources.parallelPartitionDiscovery.parallelism": "1",
}


class Request(TypedDict):
    sql: str
    settings: dict[str, str] | None


class Reply(TypedDict, total=False):
    error: str
    rows: list[Row]


def start(jars: str, scratch: str) -> SparkSession:
    os.environ.pop("SPARK_HOME", None)
    os.environ.update(
        SPARK_LOCAL_IP="127.0.0.1",
        SPARK_LOCAL_HOSTNAME="localhost",
        SPARK_LOCAL_DIRS=scratch,
        PYSPARK_PYTHON=sys.executable,
    )
    settings = QUICK_START | {
        "spark.master": "local[1]",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.extraClassPath": os.path.join(jars, "*"),
        "spark.driver.host": "127.0.0.1",
        "spark.log.level": "OFF",
        "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
        "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
        "spark.sql.session.timeZone": "UTC",
        "spark.sql.warehouse.dir": scratch,
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
    }
    return SparkSession.builder.config(map={**settings}).getOrCreate()


def query(spark: SparkSession, sql: str) -> list[Row]:
    result = spark.sql(sql)
    names = result.columns
    # Spark makes the text, or Python's calendar and time zone would come in.
    numbered = result.toDF(*(f"c{i}" for i in range(len(names))))
    texts = numbered.select(*(col(name).cast("string") for name in numbered.columns))
    return [{name: text for name, text in zip(names, row, strict=True) if text is not None} for row in texts.collect()]


def serve(spark: SparkSession, request: Request) -> Reply:
    settings = request["settings"] or {}
    earlier = {name: spark.conf.get(name, None) for name in settings}
    try:
        for name, value in settings.items():
            spark.conf.set(name, value)
        return {"rows": query(spark, request["sql"])}
    except Exception as error:  # The test that asked reports it.
        return {"error": f"{type(error).__name__}: {error}"}
    finally:
        for name, before in earlier.items():
            if before is None:
                spark.conf.unset(name)
            else:
                spark.conf.set(name, before)


def main() -> None:
    # Some commands print, and the JVM inherits standard output.
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    with tempfile.TemporaryDirectory(prefix="ctcast-spark-") as scratch, start(sys.argv[1], scratch) as spark:
        for line in sys.stdin:
            print(json.dumps(serve(spark, json.loads(line))), file=replies, flush=True)


if __name__ == "__main__":
    main()
