"""The paper's network, warp and train step in PyTorch, channels last: the peer in benchmarks."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from jaxtoon.core.losses import PIXEL_MEAN, PIXEL_SPREAD

MEAN, SPREAD = (torch.tensor(values).view(1, 3, 1, 1) for values in (PIXEL_MEAN, PIXEL_SPREAD))


class Block(nn.Module):
    def __init__(self, channels: int, width: int, stride: int) -> None:
        super().__init__()
        out = 4 * width
        self.conv1 = nn.Conv2d(channels, width, 1, stride, bias=False)
        self.conv2 = nn.Conv2d(width, width, 3, padding=1, bias=False)
        self.conv3 = nn.Conv2d(width, out, 1, bias=False)
        self.bn1, self.bn2, self.bn3 = (nn.BatchNorm2d(size) for size in (width, width, out))
        self.conv4, self.conv5 = nn.Conv2d(out, out // 16, 1), nn.Conv2d(out // 16, out, 1)
        self.downsample: nn.Module = nn.Identity()
        if channels != out:
            projection = nn.Conv2d(channels, out, 1, stride, bias=False)
            self.downsample = nn.Sequential(projection, nn.BatchNorm2d(out))

    def forward(self, x: Tensor) -> Tensor:
        y = self.bn1(self.conv1(x)).relu_()
        y = self.bn2(self.conv2(y)).relu_()
        y = self.bn3(self.conv3(y))
        gate = self.conv5(self.conv4(F.adaptive_avg_pool2d(y, 1)).relu_()).sigmoid()
        return (y * gate).add_(self.downsample(x)).relu_()


class Twin(nn.Module):
    """Maps (n, 3, 256, 256) RGB in [0, 1] to (n, 2, 32, 32). Its keys are the authors'."""

    def __init__(self) -> None:
        super().__init__()
        self.conv1, self.bn1 = nn.Conv2d(3, 64, 7, 2, 3, bias=False), nn.BatchNorm2d(64)
        self.layer1 = nn.Sequential(Block(64, 64, 1), *(Block(256, 64, 1) for _ in range(2)))
        self.layer2 = nn.Sequential(Block(256, 128, 2), *(Block(512, 128, 1) for _ in range(3)))
        self.conv2 = nn.Conv2d(512, 2, 1)
        self.to(memory_format=torch.channels_last)

    def forward(self, faces: Tensor) -> Tensor:
        x = self.bn1(self.conv1((faces - MEAN) / SPREAD)).relu_()
        x = self.layer2(self.layer1(F.max_pool2d(x, 3, 2, ceil_mode=True)))
        return self.conv2(x) / 100  # the adaptive pool changes nothing at this size


def to_torch(array) -> Tensor:
    """(n, h, w, c) as PyTorch's (n, c, h, w), still channels last in memory."""
    return torch.tensor(array).permute(0, 3, 1, 2)


def upsample(field: Tensor, size: tuple[int, int]) -> Tensor:
    return F.interpolate(field, size, mode="bilinear", align_corners=True)


def warp(images: Tensor, field: Tensor) -> Tensor:
    """Warp (n, c, height, width) images by (n, 2, h, w) fields."""
    height, width = images.shape[2:]
    dense = field if field.shape[2:] == (height, width) else upsample(field, (height, width))
    axes = torch.linspace(-1, 1, width), torch.linspace(-1, 1, height)
    grid = torch.stack(torch.meshgrid(*axes, indexing="xy"), -1) + dense.permute(0, 2, 3, 1)
    return F.grid_sample(images, grid, padding_mode="border", align_corners=True)


def paper_loss(field: Tensor, photos: Tensor, caricatures: Tensor, artist: Tensor) -> Tensor:
    dense = upsample(field, photos.shape[2:])
    reconstruction = ((warp(photos, dense) - caricatures).abs() / SPREAD).mean()
    across = 1 - F.cosine_similarity(dense[..., 1:], dense[..., :-1])
    down = 1 - F.cosine_similarity(dense[:, :, 1:], dense[:, :, :-1])
    return reconstruction + 0.7 * F.l1_loss(field, artist) + 1e-6 * (across.sum() + down.sum())


def paper_optimiser(twin: Twin) -> torch.optim.Optimizer:
    return torch.optim.Adam(twin.parameters(), 1e-4, (0.5, 0.999))


def train_step(twin: Twin, optimiser: torch.optim.Optimizer, *batch: Tensor) -> float:
    """One step on photos, caricatures and artist's fields, which come already augmented."""
    optimiser.zero_grad()
    loss = paper_loss(twin(batch[0]), *batch)
    loss.backward()
    optimiser.step()
    return loss.item()
