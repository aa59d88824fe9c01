"""Which jobs a budget should buy: the knapsack problem."""

import numpy as np

# Only the jobs near the rank at which the money runs out are in doubt. Their benefit is counted in this many steps.
DOUBTFUL_JOBS, STEPS = 200, 100_000


def best_buy(cost: np.ndarray, benefit: np.ndarray, budget: float) -> np.ndarray:
    """Which to fund for the most benefit. Going down the ranks could waste a budget that one large job fits.

    >>> best_buy(np.array([1.0, 10.0]), np.array([2.0, 15.0]), 10).tolist()
    [False, True]
    """
    cents, purse = np.rint(100 * cost), np.floor(100 * budget + 1e-4)
    order = np.argsort(-benefit / cost, kind="stable")
    order = order[cents[order] <= purse]
    last = int((np.cumsum(cents[order]) <= purse).sum())
    first = max(last - DOUBTFUL_JOBS // 2, 0)
    funded, doubtful = np.isin(np.arange(len(cost)), order[:first]), order[first : first + DOUBTFUL_JOBS]
    # No choice brings more than going down the ranks and one job too far.
    most = benefit[order[first : last + 1]].sum() or 1
    steps = np.rint(benefit[doubtful] / most * STEPS).astype(int)
    funded[doubtful] = _most_steps(cents[doubtful], steps, purse - cents @ funded)
    left = purse - cents @ funded
    for job in order[~funded[order]]:  # small jobs may still fit
        if cents[job] <= left:
            funded[job], left = True, left - cents[job]
    return funded


def _most_steps(cost: np.ndarray, steps: np.ndarray, purse: float) -> np.ndarray:
    """Job by job, keep the cheapest way to each total of steps. Then undo the way to the highest that can be paid for.

    A general solver can take hours here, since many jobs bring nearly the same for their money.
    """
    cheapest = np.full(STEPS + DOUBTFUL_JOBS, np.inf)
    cheapest[0], takes = 0, np.zeros((len(cost), len(cheapest)), bool)
    for job, step in enumerate(steps):
        with_job = cheapest[: len(cheapest) - step] + cost[job]
        takes[job, step:] = with_job < cheapest[step:]
        cheapest[step:] = np.minimum(with_job, cheapest[step:])
    total, chosen = np.flatnonzero(cheapest <= purse)[-1], np.zeros(len(cost), bool)
    for job in reversed(range(len(cost))):
        chosen[job] = takes[job, total]
        total -= steps[job] * chosen[job]
    return chosen
