"""AdamW (Loshchilov and Hutter 2019), by torch's function: its class imports a compiler, which takes a second."""

import torch
from torch import Tensor, nn
from torch.optim.adamw import adamw

_KEPT = "exp_avg", "exp_avg_sq", "step"


class AdamW:
    """For a network that is already on its device, and in its memory format."""

    def __init__(self, net: nn.Module, weight_decay: float) -> None:
        self._parameters, self._weight_decay = list(net.parameters()), weight_decay
        self.state: dict[str, Tensor] = {
            f"{index}/{name}": parameter.new_zeros(()) if name == "step" else torch.zeros_like(parameter)
            for index, parameter in enumerate(self._parameters)
            for name in _KEPT
        }

    @torch.no_grad()
    def step(self, rate: float) -> None:
        """Move the parameters that have a gradient."""
        gradients = {index: each.grad for index, each in enumerate(self._parameters) if each.grad is not None}
        means, squares, steps = ([self.state[f"{index}/{name}"] for index in gradients] for name in _KEPT)
        adamw(
            params=[self._parameters[index] for index in gradients],
            grads=list(gradients.values()),
            exp_avgs=means,
            exp_avg_sqs=squares,
            max_exp_avg_sqs=[],
            state_steps=steps,
            fused=True,
            amsgrad=False,
            beta1=0.9,
            beta2=0.999,
            lr=rate,
            weight_decay=self._weight_decay,
            eps=1e-8,
            maximize=False,
        )
