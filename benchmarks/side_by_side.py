"""CPU time, peak memory and scores of RelBench's reference GNN and of `reldl bench`, one after the other.

python benchmarks/side_by_side.py DATASET TASK --reference-python PYTHON --results FOLDER [--only reference|reldl]

Each side is a whole process, from start-up to its test score, with the database frozen at the test time. Its result is
saved in FOLDER as it ends, so `--only` can run one side again and compare it with the other's saved result.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from pathlib import Path

SIDES = ("reference", "reldl")
THREAD_LIMITS = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "RAYON_NUM_THREADS")


def command(side: str, options: argparse.Namespace) -> list[str]:
    shared = [options.dataset, options.task, "--seed", str(options.seed), "--threads", str(options.threads)]
    if side == "reference":
        return [options.reference_python, str(Path(__file__).with_name("reference.py")), *shared]
    own = ["--model", options.model, "--history", "frozen", "--device", "cpu", "--json"]
    return [sys.executable, "-m", "reldl", "bench", *shared, *own]


def measure(arguments: list[str], threads: int) -> dict:
    """Runs a command that prints JSON. The operating system counts its CPU time and memory."""
    start, environment = time.monotonic(), os.environ | dict.fromkeys(THREAD_LIMITS, str(threads))
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, env=environment) as child:
        printed = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"This failed: {' '.join(arguments)}")
    result = json.loads(printed)
    return {
        "command": arguments,
        "cpu_seconds": usage.ru_utime + usage.ru_stime,
        "wall_seconds": time.monotonic() - start,
        "peak_mb": usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10),
        "history": result["history"],
        "metrics": result["metrics"],
    }


def report(results: dict[str, dict]) -> None:
    for side, result in results.items():
        metric = "roc_auc" if "roc_auc" in result["metrics"]["val"] else "mae"
        val, test = (result["metrics"][split][metric] for split in ("val", "test"))
        print(
            f"{side:>9}: {result['cpu_seconds']:7.1f} CPU seconds, {result['wall_seconds']:7.1f} on the clock, "
            f"{result['peak_mb']:5.0f} MB at the peak; {metric} {val:.4f} val, {test:.4f} test ({result['history']})"
        )
    if len(results) == len(SIDES):
        cpu, memory = (results["reference"][name] / results["reldl"][name] for name in ("cpu_seconds", "peak_mb"))
        print(f"The reference takes {cpu:.1f} times the CPU time and {memory:.1f} times the memory.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("dataset")
    parser.add_argument("task")
    parser.add_argument("--reference-python", help="the Python of the reference's environment")
    parser.add_argument("--results", type=Path, required=True, help="one folder for each data set")
    parser.add_argument("--only", choices=SIDES)
    parser.add_argument("--model", default="auto")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--threads", type=int, default=1)
    options = parser.parse_args()
    if options.only != "reldl" and not options.reference_python:
        parser.error("the reference needs --reference-python")

    options.results.mkdir(parents=True, exist_ok=True)
    files = {side: options.results / f"{options.task}-{options.threads}-threads-{side}.json" for side in SIDES}
    for side in [options.only] if options.only else SIDES:
        files[side].write_text(json.dumps(measure(command(side, options), options.threads), indent=2))
    report({side: json.loads(file.read_text()) for side, file in files.items() if file.exists()})


if __name__ == "__main__":
    main()
