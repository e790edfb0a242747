"""Linear support vector machines, several of which may share the objects between them."""

import numpy as np

from facesweep.extras import require_extra

require_extra("train")

from scipy.optimize import minimize  # noqa: E402


def fit_svms(
    objects: np.ndarray,
    owners: np.ndarray,
    background: np.ndarray,
    start: np.ndarray,
    penalty: float,
    background_weight: float = 1.0,
    steps: int = 60,
) -> np.ndarray:
    """Weights (features + 1, machines), the bias last, that minimise the squared hinge loss and an L2 penalty.

    Each object must be accepted by the machine that owns it, and all background rejected by every machine. They are
    fitted together, as one pass over the background then serves them all. Rows are float32 and about centred.
    """
    is_owned = owners[:, None] == np.arange(start.shape[1])

    def loss_and_gradient(flat: np.ndarray) -> tuple[float, np.ndarray]:
        weights = flat.reshape(start.shape).astype(np.float32)
        gradient = np.vstack([penalty * weights[:-1], np.zeros(start.shape[1])])
        loss = penalty * float((weights[:-1].astype(float) ** 2).sum()) / 2
        for rows, sign, counts in ((objects, 1, is_owned), (background, -1, np.float32(background_weight))):
            shortfalls = np.maximum(1 - sign * (rows @ weights[:-1] + weights[-1]), 0)
            pulls = shortfalls * counts
            loss += float((pulls * shortfalls).sum(dtype=float)) / len(objects)
            gradient -= 2 * sign / len(objects) * np.vstack([(pulls.T @ rows).T, pulls.sum(0)])
        return loss, gradient.reshape(-1)

    found = minimize(loss_and_gradient, start.reshape(-1), jac=True, method="L-BFGS-B", options={"maxfun": steps})
    return found.x.reshape(start.shape)
