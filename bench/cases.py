"""The workloads that the tools are compared on. Each is a process that does a job on request."""

import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Mapping

from child import Failure
from rig import PYTHON_WORKLOAD, SOURCE, Rig, Workload

SQLITE_JOB = """CREATE TABLE t(id INTEGER PRIMARY KEY, name TEXT, score);
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {count})
INSERT INTO t SELECT i, printf('name %d', i * 7919 % 10007), i % 97 FROM n;
CREATE INDEX by_name ON t(name);
UPDATE t SET name = upper(name) || hex(score) WHERE score % 2;
SELECT count(*) FROM (SELECT group_concat(name) FROM t GROUP BY score ORDER BY 1);
DROP TABLE t;
.print done"""
JAVA_CLASSES = 100
JAVA_WARM_UP_JOBS = 25

Environment = Mapping[str, str]


@dataclass
class Worker:
    process: Workload
    job: Callable[[int], object]

    def cpu_seconds(self, count: int) -> float:
        before = self.process.cpu_seconds()
        self.job(count)
        return self.process.cpu_seconds() - before


@dataclass(frozen=True)
class Case:
    title: str
    start: Callable[[Rig, Environment], Worker]
    count: int  # the size of a job
    is_loop: bool = False  # its count is of pairs of malloc and free


def by_lines(rig: Rig, env: Environment, job: str, *command: str | Path) -> Worker:
    process = rig.workload(command, job.format(count=2), env)
    return Worker(process, lambda count: process.time_job(job.format(count=count)))


def start_c(job: str) -> Callable[[Rig, Environment], Worker]:
    return lambda rig, env: by_lines(rig, env, job + " {count}", rig.program("workload"))


def start_sqlite(rig: Rig, env: Environment) -> Worker:
    return by_lines(rig, env, SQLITE_JOB, "sqlite3", "-batch", "-bail")


def start_python(rig: Rig, env: Environment) -> Worker:
    return by_lines(rig, env, "{count}", *PYTHON_WORKLOAD)


def start_redis(rig: Rig, env: Environment) -> Worker:
    directory = rig.directory()
    options = ["--port", "0", "--unixsocket", "socket", "--save", "", "--logfile", ""]
    process = Workload(
        ["redis-server", "--dir", directory, *options], directory, env, "libjemalloc.so.2"
    )
    rig.callback(process.interrupt)
    while "ready to accept" not in process.expect(process.output, "").lower():
        pass

    def job(count: int) -> None:
        load = ["-n", str(count), "-P", "16", "-r", "10000", "-t", "set,get,hset,lpush,lpop"]
        command = ["redis-benchmark", "-s", "socket", "-q", *load]
        if subprocess.run(command, cwd=directory, capture_output=True).returncode:
            raise Failure("redis-benchmark failed")

    job(50_000)
    return Worker(process, job)


def start_javac(rig: Rig, env: Environment) -> Worker:
    directory = rig.directory()
    sources = [SOURCE.parent / "tests/jvm" / name for name in ("Compile.java", "Steps.java")]
    subprocess.run(["javac", "-d", directory, *sources], check=True)
    # With one tier, the compiler's threads have settled by the time that jobs are timed.
    options = ["-XX:TieredStopAtLevel=1", "-Xms256m", "-Xmx256m", "-XX:+AlwaysPreTouch"]
    command = [
        "java",
        *options,
        "-cp",
        str(directory),
        "Compile",
        str(directory),
        str(JAVA_CLASSES),
    ]
    process = rig.workload(command, "", env)
    worker = Worker(process, lambda count: [process.time_job("") for _ in range(count)])
    worker.job(rig.scaled(JAVA_WARM_UP_JOBS))
    return worker


LOOP = Case("loop", start_c("pairs"), 30_000, is_loop=True)
CASES = [
    LOOP,
    Case("loop, 2 threads", start_c("threads"), 30_000, is_loop=True),
    Case("sqlite3", start_sqlite, 6_000),
    Case("python3", start_python, 60),
    Case("redis-server", start_redis, 6_000),
    Case("javac", start_javac, 1),
]
