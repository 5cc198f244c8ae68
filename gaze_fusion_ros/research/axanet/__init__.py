"""AxANet, the attention phases paper's network for hazard, affordance and anomaly."""
