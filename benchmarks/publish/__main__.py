"""`make publish`: keep finished runs as the published results, and rewrite the docs' figures from them."""

import argparse
from pathlib import Path

from benchmarks.publish import keep, pages, study
from f3_agents.bench.profiles import profiles_of, save_published
from f3_agents.contract.storage.files import write_atomically
from f3_envs.errors import F3Error


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="?", type=Path, help="the --out folder of `f3 bench`")
    runs = parser.parse_args().runs
    try:
        if runs:
            print(f"Kept {keep.keep_results(runs)} runs.")
            print(f"Shipped: {', '.join(keep.ship_policies(runs, pages.entries(keep.RESULTS)))}")
        save_published(profiles_of(pages.entries(keep.RESULTS)))
        for page, text in pages.rewritten().items():
            write_atomically(page, text.encode())
        write_atomically(keep.ROOT / "docs/images/study.png", study.figure(pages.entries(keep.STUDY)))
    except F3Error as error:
        parser.error(str(error))


if __name__ == "__main__":
    main()
