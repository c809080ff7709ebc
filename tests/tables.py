"""Small generated tables and job bodies for the service's tests."""

import numpy as np


def customers(count, shift=0.0, seed=0):
    rng = np.random.default_rng(seed)
    age, spend = rng.normal(shift, 1, count), rng.normal(0, 1, count)
    leaves = age - spend + rng.normal(0, 0.5, count) > shift
    plans = rng.choice(["basic", "plus"], count)
    return [
        {
            "age": round(40 + 10 * a, 1),
            "spend": round(50 + 9 * s, 2),
            "plan": p,
            "churn": "left" if y else "stayed",
        }
        for a, s, p, y in zip(age.tolist(), spend.tolist(), plans.tolist(), leaves, strict=True)
    ]


def quick_job(service):
    """The body of a train job on freshly uploaded tables."""
    source, target = service.upload(customers(200)), service.upload(customers(60, 0.5, seed=1))
    return {"kind": "train", "source": source, "target": target, "label": "churn", "method": "pooled"}


def endless_job(service):
    """The body of a job that outlasts any test."""
    slow = {"method": "tradaboost", "learner": "forest", "params": {"rounds": 1000}}
    return {**quick_job(service), "source": service.upload(customers(5000)), **slow}
