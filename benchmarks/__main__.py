"""Print benchmark tables: by default those of prompts and of learning, with its cost and confidence."""

import argparse
from importlib import import_module
from pathlib import Path

from benchmarks.models import Models
from benchmarks.prompt_cases import CASES
from benchmarks.tasks import SUITES, TASKS

# Each is a module with a ``run``, imported on use, since some need a peer or a display.
_MODULES = (
    "prompts", "guided", "speed", "learned_speed", "ablation", "tissue", "papers", "scale", "cohort",
    "viewer", "reading",
)  # fmt: skip


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("data", type=Path, help="holds <set>/images and <set>/labels")
    parts = [*_MODULES, *SUITES, "spoiled"]
    parser.add_argument("parts", nargs="*", help=f"{', '.join(parts)}, or the name of a learning task")
    parser.add_argument("--lesions", type=Path, help="the synthetic liver lesions, laid out as a set")
    parser.add_argument("--models", type=Path, default=Path(".benchmarks"), help="keeps trained models")
    parser.add_argument("--cases", type=int, default=CASES, help="of each task of prompts")
    parser.add_argument("--seed", type=int, default=0, help="for the simulated user")
    parser.add_argument("--ours-only", action="store_true", help="leave out the peers")
    parser.add_argument("--without", help="a part of auto to take out: proposal, networks or edge")
    options = parser.parse_args()
    if unknown := set(options.parts) - {*parts, *TASKS}:
        parser.error(f"there is no {', '.join(unknown)}; choose from {'; '.join([*parts, *TASKS])}")
    options.models = Models(options.data, options.models)
    learning = import_module("benchmarks.learning")
    for part in options.parts or ("prompts", "learning"):
        if part in _MODULES:
            import_module(f"benchmarks.{part}").run(options)
        elif part == "spoiled":
            learning.run_spoiled(options.models)
        else:
            learning.run(options.models, SUITES.get(part) or [TASKS[part]])


if __name__ == "__main__":
    main()
