"""ADAPT's and skada's weights for each pair of arrays `NAME/source`, `NAME/target`, with their times."""

import json
import sys
import time

import numpy as np
from adapt.instance_based import IWC, KLIEP, KMM, ULSIF
from scipy.spatial.distance import pdist
from skada import GaussianReweightAdapter, KMMReweightAdapter


def skada_weights(adapter, source, target):
    X, domain = np.vstack([source, target]), np.repeat([1, -2], [len(source), len(target)])
    adapter.fit(X, sample_domain=domain)
    return adapter.compute_weights(X, sample_domain=domain)[: len(source)]


def weigh(method, source, target):
    """Kernels get the median distance, and a search where there is one: ADAPT's own default is far worse."""
    distances = pdist(np.vstack([source[:200], target[:200]]))
    gamma = 0.5 / np.median(distances[distances > 0]) ** 2
    gammas, quiet = [gamma, 4 * gamma, 16 * gamma], {"verbose": 0, "random_state": 0}
    np.random.seed(0)  # noqa: NPY002 (ULSIF ignores random_state)
    match method:
        case "ADAPT IWC":
            return IWC(**quiet).fit_weights(source, target)
        case "ADAPT KLIEP":
            return KLIEP(gamma=gammas, **quiet).fit_weights(source, target)
        case "ADAPT ULSIF":
            return ULSIF(gamma=gammas, lambdas=[0.01, 0.1, 1.0], **quiet).fit_weights(source, target)
        case "ADAPT KMM":
            return KMM(gamma=gamma, **quiet).fit_weights(source, target)
        case "skada KMM":
            return skada_weights(KMMReweightAdapter(gamma=gamma), source, target)
        case "skada Gaussian":
            return skada_weights(GaussianReweightAdapter(), source, target)


given, options, made = np.load(sys.argv[1]), json.loads(sys.argv[3]), {}
for name in [key.removesuffix("/source") for key in given if key.endswith("/source")]:
    for method in options["methods"]:
        start = time.perf_counter()
        try:
            made[f"{name}/{method}"] = weigh(method, given[f"{name}/source"], given[f"{name}/target"])
        except (ArithmeticError, ValueError, np.linalg.LinAlgError):
            made[f"{name}/{method}"] = np.full(len(given[f"{name}/source"]), np.nan)
        made[f"{name}/{method}/seconds"] = time.perf_counter() - start
np.savez(sys.argv[2], **made)
