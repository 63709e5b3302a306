"""How long commands take as whole processes: --help, check, and apply of a large file."""

import json
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import rig
from peerbench.driver import Meter
from reports import site

_SMALL = Path(__file__).parents[1] / "examples/hall/site.yaml"


def seconds(*arguments: object) -> float:
    started = time.perf_counter()
    # As on a terminal, so that `apply` follows and draws its progress.
    env = os.environ | {"TTY_COMPATIBLE": "1"}
    subprocess.run([*rig.CLI, *map(str, arguments)], check=True, capture_output=True, env=env)
    return round(time.perf_counter() - started, 2)


def main() -> int:
    parser = rig.parser(__doc__)
    parser.add_argument("--scenes", type=int, default=10_000)
    options = parser.parse_args()
    result = {
        "help_s": statistics.median(seconds("--help") for _ in range(9)),
        "check_small_s": statistics.median(seconds("check", _SMALL) for _ in range(9)),
    }
    with TemporaryDirectory() as name, rig.server(Path(name), None) as server:
        file, document = Path(name, "site.json"), site(range(options.scenes))
        file.write_text(json.dumps(document))
        result["check_large_s"] = seconds("check", file)
        apply = "apply", file, "--url", server.url, "--key", server.key
        result["apply_new_s"] = seconds(*apply)
        result["memory_mb"] = Meter(server.pid).rss_mb()
        result["apply_unchanged_s"] = seconds(*apply)
    rig.show(result)
    return 0


if __name__ == "__main__":
    sys.exit(main())
