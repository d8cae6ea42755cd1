"""The patched kernels against PyTorch's own attention. They quantise to 8 bits, so the match is close, not exact."""

import itertools

import torch
from sageattention import sageattn
from torch.nn import functional

torch.manual_seed(0)
LIMIT: float = 0.03
errors: "list[float]" = []

# 333 is no multiple of a block, so the masks are tried too.
for head_size, causal, length in itertools.product((64, 128), (False, True), (333, 1024)):
    q, k, v = (torch.randn(2, 4, length, head_size, device="cuda", dtype=torch.float16) for _ in range(3))
    expected = functional.scaled_dot_product_attention(q.float(), k.float(), v.float(), is_causal=causal)
    # sageattn centres its keys in place.
    ours = sageattn(q, k.clone(), v, is_causal=causal).float()
    error = ((ours - expected).norm() / expected.norm()).item()
    case = f"head size {head_size}, causal {causal}, length {length}"
    errors.append(error)
    if not error <= LIMIT:
        raise AssertionError(f"{case} is off by {error:.1e}, over the limit of {LIMIT}")

print(f"{len(errors)} cases, with a relative error of at most {max(errors):.1e}")
