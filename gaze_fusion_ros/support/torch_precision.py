"""Whether this processor is quick in bfloat16."""

import torch


def cpu_has_bfloat16() -> bool:
    """Say whether it has the instructions. Without them, bfloat16 is slower than float32."""
    # torch has no public way to ask this in all the releases that we allow.
    return getattr(torch.cpu, "_is_avx512_bf16_supported", bool)()
