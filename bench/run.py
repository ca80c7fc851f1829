"""Runs the benchmarks, and prints their figures as Markdown.

A topic is a file topic_NAME.py beside this one, with a TITLE and a function run(rig) that yields
tables."""

import argparse
import importlib
import os
import platform
import sys
from pathlib import Path

from child import Failure
from rig import SOURCE, Rig, Settings

TOPICS = sorted(path.stem.removeprefix("topic_") for path in SOURCE.glob("topic_*.py"))


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("topics", nargs="*", metavar="TOPIC", help=", ".join(TOPICS))
    parser.add_argument("--build", type=Path, default=SOURCE.parent / "build")
    parser.add_argument("--rounds", type=int, default=7, help="of each measurement")
    parser.add_argument("--scale", type=float, default=1, help="multiplies every size")
    arguments = parser.parse_args()
    for topic in set(arguments.topics) - set(TOPICS):
        parser.error(f"there is no topic {topic}; choose from {', '.join(TOPICS)}")
    if arguments.rounds < 1 or not arguments.scale > 0:
        parser.error("--rounds and --scale must be above 0")
    if os.geteuid() != 0 and arguments.topics != ["ledger"]:
        parser.error("every topic but ledger loads BPF programs; run this with sudo")
    return arguments


def describe(settings: Settings) -> str:
    processor = Path("/proc/cpuinfo").read_text().split("model name")[1].splitlines()[0]
    return (
        f"{processor.split(':')[1].strip()}, {os.cpu_count()} cores, Linux {platform.release()}, "
        f"{' '.join(platform.libc_ver())}; load {os.getloadavg()[0]:.1f} at the start; "
        f"{settings.rounds} rounds at scale {settings.scale:g}."
    )


def main() -> int:
    arguments = parse_arguments()
    settings = Settings(arguments.build.resolve(), arguments.rounds, arguments.scale)
    print(describe(settings))
    status = 0
    for name in arguments.topics or TOPICS:
        topic = importlib.import_module(f"topic_{name}")
        print(f"\n### {topic.TITLE}", flush=True)
        try:
            with Rig(settings) as rig:
                for table in topic.run(rig):
                    print(f"\n{table}", flush=True)
        except (Failure, OSError) as failure:
            print(f"topic {name} failed: {failure}", file=sys.stderr)
            status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
