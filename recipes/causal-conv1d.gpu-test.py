"""The kernels' forward, backward and single-step results against PyTorch's own convolution."""

import torch
from causal_conv1d import causal_conv1d_fn, causal_conv1d_update
from torch.nn import functional

torch.manual_seed(0)
torch.backends.cudnn.allow_tf32 = False
BATCH: int = 2
CHANNELS: int = 256
errors: "dict[str, float]" = {}


def reference(x: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor) -> torch.Tensor:
    padded = functional.pad(x.float(), (weight.shape[1] - 1, 0))
    return functional.silu(functional.conv1d(padded, weight.unsqueeze(1), bias, groups=CHANNELS))


def compare(what: str, ours: torch.Tensor, expected: torch.Tensor, limit: float) -> None:
    error = ((ours.float() - expected.float()).abs().max() / expected.float().abs().max()).item()
    errors[what] = error
    if not error <= limit:
        raise AssertionError(f"{what} is off by {error:.1e}, over the limit of {limit:.0e}")


for dtype, limit in [(torch.float32, 1e-5), (torch.float16, 2e-3), (torch.bfloat16, 2e-2)]:
    for width in (2, 4):
        x = torch.randn(BATCH, CHANNELS, 517, device="cuda", dtype=dtype, requires_grad=True)
        weight = torch.randn(CHANNELS, width, device="cuda", requires_grad=True)
        bias = torch.randn(CHANNELS, device="cuda", requires_grad=True)
        ours, expected = causal_conv1d_fn(x, weight, bias, activation="silu"), reference(x, weight, bias)
        case = f"{dtype}, width {width}"
        compare(f"{case}, forward", ours, expected, limit)

        slope = torch.randn_like(ours)
        gradients = [torch.autograd.grad(out, (x, weight, bias), slope.to(out.dtype)) for out in (ours, expected)]
        for name, mine, theirs in zip(("x", "weight", "bias"), *gradients):
            compare(f"{case}, gradient of {name}", mine, theirs, limit)

        state = x.detach()[:, :, -width:-1].contiguous()
        step = causal_conv1d_update(x.detach()[:, :, -1].contiguous(), state, weight, bias, activation="silu")
        compare(f"{case}, one step", step, expected[:, :, -1], limit)

in_float32 = max(error for what, error in errors.items() if "float32" in what)
print(f"{len(errors)} comparisons, with a relative error of at most {in_float32:.1e} in float32")
