"""Reruns the experiments of both papers, prints which claims hold, and draws the figures."""

from pathlib import Path

from threadpoolctl import threadpool_limits

from benchmarks.datasets import data_parser
from benchmarks.papers import comparison, cost, grids, hov3, nominal
from benchmarks.papers.page import Page

EXPERIMENTS = {
    "grids": grids.run,
    "comparison": comparison.run,
    "cost": cost.run,
    "mushroom": nominal.mushroom,
    "audiology": nominal.audiology,
    "parkinsons": hov3.parkinsons,
    "wine": hov3.wine,
}


def main():
    parser = data_parser(__doc__)
    parser.add_argument("--images", type=Path, default=Path("build/papers"), help="for the plots")
    parser.add_argument("--only", choices=EXPERIMENTS, action="append", help="run just this")
    arguments = parser.parse_args()
    with threadpool_limits(1):
        for name in arguments.only or EXPERIMENTS:
            page = Page(name, arguments.images)
            EXPERIMENTS[name](page, arguments.data)
            print(page, flush=True)


if __name__ == "__main__":
    main()
