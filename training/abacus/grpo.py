"""Group-relative policy optimisation, for the counter's answers and the painter's steps alike."""

from torch import Tensor


def advantages(rewards: Tensor) -> Tensor:
    """How much better each rollout did than its group, along the last axis. A group of equals teaches nothing."""
    return (rewards - rewards.mean(-1, keepdim=True)) / (rewards.std(-1, keepdim=True) + 1e-3)


def policy_loss(log_odds: Tensor, advantage: Tensor, divergence: Tensor, penalty: float) -> Tensor:
    """`divergence` is the KL from a frozen reference.

    Each group is learned from once, by the very policy that drew it, so PPO's ratio is one and needs no clipping.
    """
    return (penalty * divergence - advantage * log_odds).mean()
