"""BoTorch's PairwiseGP with our settings."""

import numpy as np
import torch
from botorch.models.likelihoods.pairwise import PairwiseProbitLikelihood
from botorch.models.pairwise_gp import PairwiseGP
from gpytorch.kernels import RBFKernel, ScaleKernel

from nudgelab.policies.preferences.comparisons import FIRST, SECOND
from nudgelab.policies.preferences.prior import Hyperparameters
from nudgelab.rt_core.arrays import Array


def peer_prediction(hyper: Hyperparameters, points: Array, comparisons: Array, queries: Array) -> Array:
    """Rows of the mean and the variance."""
    covariance, likelihood = (
        ScaleKernel(RBFKernel(ard_num_dims=points.shape[1])).double(),
        PairwiseProbitLikelihood(),
    )
    covariance.outputscale, covariance.base_kernel.lengthscale = hyper.scale**2, torch.tensor(hyper.lengths)
    likelihood._zlim = 30  # its clamp at three standard deviations shifts the mode
    pairs = torch.tensor(comparisons[:, [FIRST, SECOND]]).long()
    with torch.no_grad():
        model = PairwiseGP(torch.tensor(points), pairs, likelihood, covariance, jitter=1e-9)
        posterior = model.posterior(torch.tensor(queries))
        return np.array([posterior.mean.numpy().ravel(), posterior.variance.numpy().ravel()])
