import argparse
from importlib import import_module
from pathlib import Path

SUITES = ["real_logs", "field", "field_peers", "features", "thesis", "families", "troubles"]
SUITES += ["flights", "ablation", "localization", "soak", "scale", "node"]
SUITES += ["planning", "closed_loop", "arena", "arena_nodes", "models", "streams", "stability"]
SUITES += ["values", "tasks", "plants"]

parser = argparse.ArgumentParser(prog="python -m benchmarks")
parser.add_argument("suites", nargs="*", metavar="NAME", help=f"any of {', '.join(SUITES)}")
parser.add_argument(
    "--data", type=Path, default=Path("../shared/data"), help="holds labyrinth/, field/ and pomdp/"
)
parser.add_argument("--seeds", type=int, default=40, help="worlds in each family")
parser.add_argument("--first-seed", type=int, default=1000)
parser.add_argument(
    "--only",
    default="",
    help="of the suites with a row for each case, the rows whose name holds this",
)

if __name__ == "__main__":
    options = parser.parse_args()
    for suite in options.suites or SUITES:
        if suite not in SUITES:
            parser.error(f"there is no benchmark {suite}")
        module = import_module(f"benchmarks.{suite}")
        print(f"\n## {module.__doc__}\n", flush=True)
        module.run(options)
