"""Fine-tune all of EfficientNet-B0 with timm. Usage: photo_peer.py TABLE EPOCHS

Prints the accuracy on the table's test split. Pictures are decoded once and kept in memory.
"""

import csv
import sys
from pathlib import Path

import numpy as np
import timm
import torch
from PIL import Image, ImageOps

SIZE, BATCH = 224, 32


def read(table: Path, split: str) -> tuple[torch.Tensor, torch.Tensor]:
    with table.open(newline="") as file:
        rows = [row for row in csv.DictReader(file) if row["split"] == split]
    pictures = [Image.open(table.parent / row["file"]).convert("RGB") for row in rows]
    x = np.stack([ImageOps.fit(picture, (SIZE, SIZE)) for picture in pictures])
    return torch.from_numpy(x).permute(0, 3, 1, 2), torch.tensor([int(r["label"]) for r in rows])


def main(table: Path, epochs: int) -> float:
    torch.manual_seed(0)
    x, y = read(table, "train")
    model = timm.create_model("efficientnet_b0.ra_in1k", True, num_classes=int(y.max()) + 1)
    model.to(memory_format=torch.channels_last)
    mean, std = (255 * torch.tensor(model.pretrained_cfg[key]) for key in ("mean", "std"))

    def scores(batch: torch.Tensor) -> torch.Tensor:
        return model((batch - mean[:, None, None]) / std[:, None, None])

    optimizer = torch.optim.AdamW(model.parameters(), fused=True)
    steps = epochs * -(-len(x) // BATCH)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 2e-3, total_steps=steps)
    for _ in range(epochs):
        for rows in torch.randperm(len(x)).split(BATCH):
            loss = torch.nn.functional.cross_entropy(scores(x[rows]), y[rows], label_smoothing=0.1)
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
            schedule.step()

    x, y = read(table, "test")
    model.eval()
    with torch.inference_mode():
        answers = torch.cat([scores(batch).argmax(1) for batch in x.split(8)])
    return (answers == y).float().mean().item()


if __name__ == "__main__":
    print(main(Path(sys.argv[1]), int(sys.argv[2])))
