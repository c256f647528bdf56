"""Times `leafwatch analyze` beside DuckDB, mdbkit and mtools. Run it through scripts/benchmark-analyze."""

import argparse
import dataclasses
import json
import os
import pty
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

HERE = Path(__file__).parent
TOOLS = Path(sys.executable).parent
MB = 1_000_000


@dataclasses.dataclass
class Result:
    seconds: float
    cpu_seconds: float
    peak_mib: float
    megabytes: float
    output: str

    @property
    def speed(self):
        return self.megabytes / self.seconds


def run_once(command, megabytes, stdin=None):
    # mtools refuses to start unless its standard input is a terminal.
    controller, terminal = pty.openpty()
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        start = time.perf_counter()
        process = subprocess.Popen(command, stdin=stdin or terminal, stdout=output, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        os.close(controller)
        os.close(terminal)
        output.seek(0)
        errors.seek(0)
        if status != 0:
            sys.exit(f"{command} failed:\n{errors.read()}")
        peak_mib = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
        return Result(seconds, usage.ru_utime + usage.ru_stime, peak_mib, megabytes, output.read(2000))


def show(name, tool, result):
    figures = f"{result.seconds:8.3f} {result.cpu_seconds:7.2f} {result.speed:8.1f} {result.peak_mib:8.0f}"
    print(f"{name:<22}{tool:<11}{result.megabytes:8.2f} {figures}", flush=True)
    return result


class Benchmark:
    def __init__(self, binary, inputs):
        self.inputs = inputs
        self.commands = {
            "leafwatch": [binary, "analyze", "--threshold", "0ms"],
            "--json": [binary, "analyze", "--threshold", "0ms", "--json"],
            "--csv": [binary, "analyze", "--threshold", "0ms", "--csv"],
            "--html": [binary, "analyze", "--threshold", "0ms", "--html", inputs / "report.html"],
            # No line is this slow, so it unpacks and splits the log, and reads only stamps and durations.
            "lines only": [binary, "analyze", "--threshold", "1h"],
            "DuckDB": [sys.executable, HERE / "duckdb_query.py"],
            "mdbkit": [TOOLS / "mdbkit", "queries"],
            "mtools": [TOOLS / "mloginfo", "--queries", "--no-progressbar"],
        }

    def race(self, name, tools, rounds=5, megabytes=None):
        """The tools take turns, and each keeps its best round. The first round also warms the page cache."""
        path = self.inputs / name
        megabytes = megabytes or path.stat().st_size / MB
        results = [[run_once([*self.commands[tool], path], megabytes) for tool in tools] for _ in range(rounds)]
        best = [min(column, key=lambda result: result.seconds) for column in zip(*results)]
        return [show(name, tool, result) for tool, result in zip(tools, best)]

    def pipe(self, name, times):
        path = self.inputs / name
        with subprocess.Popen(["cat", *[path] * times], stdout=subprocess.PIPE) as cat:
            result = run_once([*self.commands["leafwatch"], "-"], path.stat().st_size * times / MB, cat.stdout)
        return show(f"{name} x{times}, piped", "leafwatch", result)

    def check(self, name, duckdb):
        """A quick wrong answer is worth nothing. Writes log two lines, so leafwatch counts fewer operations."""
        output = subprocess.check_output([*self.commands["leafwatch"], "--json", self.inputs / name])
        report = json.loads(output)
        if report["unreadable_lines"] or not report["lines"] == int(duckdb.output) >= report["operations"] > 0:
            sys.exit(f"leafwatch and DuckDB disagree about {name}")
        print(
            f"\n{name}: {report['lines']:,} lines, {report['operations']:,} operations, {len(report['shapes']):,} shapes"
        )


def measure(benchmark):
    print(f"{'input':<22}{'tool':<11}{'MB':>8} {'seconds':>8} {'CPU s':>7} {'MB/s':>8} {'peak MiB':>8}")
    dense, duckdb = benchmark.race("dense.log", ["leafwatch", "DuckDB"], rounds=7)
    benchmark.race("dense.log", ["--json", "--csv", "--html", "lines only"], rounds=3)
    [mdbkit] = benchmark.race("dense-100MB.log", ["mdbkit"], rounds=2)
    [text] = benchmark.race("text.log", ["leafwatch"])
    [mtools] = benchmark.race("text-10MB.log", ["mtools"], rounds=2)
    sparse = benchmark.race("sparse.log", ["leafwatch", "DuckDB"])
    gzip = benchmark.race("dense.log.gz", ["leafwatch", "DuckDB", "lines only"], megabytes=500)
    small = benchmark.race("small.log", ["leafwatch", "DuckDB", "mdbkit"])
    ten = benchmark.pipe("dense.log", 10)
    [million] = benchmark.race("million-shapes.log", ["leafwatch"], rounds=2)
    benchmark.check("dense.log", duckdb)

    print(f"\n{'comparison':<52}{'ratio':>8}  goal")
    for name, ratio, goal in [
        ("dense: speed over DuckDB's", dense.speed / duckdb.speed, 2),
        ("dense: DuckDB's memory over ours", duckdb.peak_mib / dense.peak_mib, 2),
        ("dense: speed over mdbkit's", dense.speed / mdbkit.speed, 40),
        ("text: speed over mtools'", text.speed / mtools.speed, 500),
        ("sparse: speed over DuckDB's", sparse[0].speed / sparse[1].speed, 2),
        ("gzip: speed over DuckDB's", gzip[0].speed / gzip[1].speed, 2),
        ("10 KB: speed over the quicker peer's", small[0].speed / max(peer.speed for peer in small[1:]), 2),
        ("memory at 1 GB over memory at 10 GB", dense.peak_mib / ten.peak_mib, 0.8),
        ("a million shapes: DuckDB's dense memory over ours", duckdb.peak_mib / million.peak_mib, 1),
    ]:
        print(f"{name:<52}{ratio:8.2f}  {goal:<5}{'met' if ratio >= goal else 'MISSED'}")


def make_inputs(inputs, arguments):
    shutil.rmtree(inputs, ignore_errors=True)
    inputs.mkdir(parents=True)
    if arguments.logs:
        logs = sorted(path for path in arguments.logs.rglob("*.log*") if path.is_file())
    else:
        logs = [inputs / "recorded-json.log", inputs / "recorded-text.log"]
        servers = [arguments.mongod or installed("8.0.23"), arguments.text_mongod or installed("4.2.15")]
        for mongod, log, operations in zip(servers, logs, [30_000, 15_000]):
            print(f"Recording a workload on {mongod}", file=sys.stderr)
            subprocess.check_call([sys.executable, HERE / "workload.py", mongod, log, str(operations)])
    # In a process of its own, because a child's peak memory starts from its parent's.
    subprocess.check_call([sys.executable, HERE / "inputs.py", inputs, *logs])


def installed(version):
    return (
        Path(subprocess.check_output([HERE / "../../scripts/install-mongodb", version], text=True).strip()) / "mongod"
    )


def main():
    parser = argparse.ArgumentParser(prog="scripts/benchmark-analyze", description=__doc__)
    parser.add_argument("--binary", type=Path, required=True, help="the leafwatch to time")
    parser.add_argument("--work", type=Path, required=True, help="where the inputs (5 GB) are written")
    parser.add_argument("--logs", type=Path, help="make the inputs from this folder of logs, and run no server")
    parser.add_argument("--mongod", type=Path, help="writes the JSON log: 4.4 or later")
    parser.add_argument("--text-mongod", type=Path, help="writes the text log: 3.6 to 4.2")
    parser.add_argument("--again", action="store_true", help="use the last run's inputs, and record no new ones")
    arguments = parser.parse_args()
    inputs = arguments.work / "inputs"
    if not (arguments.again and (inputs / "origin.txt").exists()):
        make_inputs(inputs, arguments)
    print(f"{os.cpu_count()} cores. The inputs repeat {(inputs / 'origin.txt').read_text()}.\n")
    measure(Benchmark(arguments.binary, inputs))


if __name__ == "__main__":
    main()
