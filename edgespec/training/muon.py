"""The optimizer of a head's matrices. torch's own Muon multiplies in bfloat16 even on a CPU."""

import torch
from torch import Tensor

from edgespec.training.device import DTYPE


class Muon:
    """Momentum, with each matrix's update made nearly orthogonal by a Newton-Schulz iteration."""

    def __init__(self, matrices: list[Tensor], decay: float) -> None:
        self._momenta = [(matrix, torch.zeros_like(matrix)) for matrix in matrices]
        self._decay = decay

    def step(self, rate: float) -> None:
        for matrix, momentum in self._momenta:
            assert matrix.grad is not None
            momentum.lerp_(matrix.grad, 0.05)
            tall = matrix.shape[0] > matrix.shape[1]
            x = matrix.grad.lerp_(momentum, 0.95).to(DTYPE)
            x = (x.T if tall else x) / (x.norm() + 1e-12)
            for _ in range(5):
                gram = x @ x.T
                x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
            size = rate * 0.2 * max(matrix.shape) ** 0.5  # as large as Adam's steps
            matrix.detach().mul_(1 - rate * self._decay).sub_(x.T if tall else x, alpha=size)
            matrix.grad = None
