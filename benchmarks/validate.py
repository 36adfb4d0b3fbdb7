"""Repeats the papers' experiments and our own checks, and writes the tables of docs/validation.md."""

from benchmarks import calls, dominance, many_samples, papers, prediction, trials
from benchmarks.common import argument_parser, publish
from benchmarks.experiments import Experiments

TABLES = [
    *papers.TABLES,
    *calls.TABLES,
    *dominance.TABLES,
    *trials.TABLES,
    *many_samples.TABLES,
    *prediction.TABLES,
]


def main():
    parser = argument_parser(__doc__)
    parser.add_argument("--only", nargs="+", choices=[table.__name__ for table in TABLES])
    parser.add_argument(
        "--all-traits", action="store_true", help="500 traits and whole forests in every check of calls"
    )
    arguments = parser.parse_args()
    lab = Experiments(arguments.data, arguments.work, arguments.peers, arguments.all_traits)
    for table in TABLES:
        if not arguments.only or table.__name__ in arguments.only:
            publish("validation.md", table.__name__, table(lab))


if __name__ == "__main__":
    main()
