"""Times rchan's messages on one host, by the number of workers.

In a fan-in, every worker puts into one channel on the master. In concurrent calls, the master has a
thread for each worker, and the figure is the time of one thread's call. The plain call goes to one
worker, while the others have been called once and are idle.
"""

import os
from functools import partial

from rounds import Runs, alternate_runs, make_parser, output_of, positive
from tables import print_figures

WORKLOADS = ("farm", "fan-in", "pipelined fan-in", "concurrent calls", "call")


def main() -> None:
    parser = make_parser(__doc__, 3, WORKLOADS)
    cores = len(os.sched_getaffinity(0))
    parser.add_argument(
        "--workers", type=positive, default=2 * cores, help="the most, by default twice the cores"
    )
    parser.add_argument(
        "--idle",
        type=positive,
        nargs="+",
        default=[1, 16, 128],
        help="the numbers of idle workers, by default 1 16 128",
    )
    args = parser.parse_args()
    counts = sorted({min(2**it, args.workers) for it in range(args.workers.bit_length() + 1)})
    busy = {f"{it} worker{'s' * (it > 1)}": it for it in counts}
    idle = {f"1 worker, and {it} idle": 1 + it for it in (0, *args.idle)}
    program = args.build / "bench/bench_speed"
    runs: Runs = {
        workload: {
            name: partial(output_of, program, f"--local={count}", workload)
            for name, count in (idle if workload == "call" else busy).items()
        }
        for workload in args.workloads
    }
    print(f"Cores: {cores}", flush=True)
    print_figures(alternate_runs(runs, args.rounds))


if __name__ == "__main__":
    main()
