"""Writes tests/fixtures/pixel: small inputs through PyTorch, timm, torch-fidelity, pytorch-fid, NLTK and Pillow."""

from pathlib import Path

import numpy as np
import skimage.data
import timm
import torch
import torch.nn.functional as F
from nltk.translate.bleu_score import corpus_bleu
from PIL import Image
from pixel_transformer import PixelTransformer
from pytorch_fid.fid_score import calculate_frechet_distance
from random_model import write_json
from safetensors.torch import save_file
from torch_fidelity.feature_extractor_inceptionv3 import FeatureExtractorInceptionV3
from torch_fidelity.metric_isc import isc_features_to_metric

SIZES = {"grid": 11, "width": 8, "heads": 2, "encoder_layers": 2, "decoder_layers": 2}
CAPTIONS = [
    ("a man rides a wave on a board", ["a man is riding a wave on a surf board", "a surfer on a wave"]),
    ("the the the cat on the mat", ["the cat is on the mat", "there is a cat on the mat"]),
    ("two phones on a desk", ["a laptop and two phones on a wooden desk"]),
]


def inception(folder: Path) -> dict[str, torch.Tensor]:
    """The photograph is Chelsea the cat, by Stefan van der Walt (CC0)."""
    photograph = Image.fromarray(skimage.data.chelsea()).resize((180, 120))
    photograph.save(folder / "cat.png", optimize=True)
    pixels = torch.from_numpy(np.array(photograph)).permute(2, 0, 1)[None].float()
    network = timm.create_model("inception_v3.tv_in1k", pretrained=True).eval()
    maps = network.forward_features(F.interpolate(pixels / 127.5 - 1, (299, 299), mode="bilinear"))
    expected = {"timm.features": maps.mean((2, 3))[0], "timm.logits": network.forward_head(maps)[0]}

    # The standard graph, with those same weights and their first eight classes once more.
    weights = {name: torch.cat([it, it[:8]]) if name[:3] == "fc." else it for name, it in network.state_dict().items()}
    torch.save(weights, folder / "standard.pth")
    standard = FeatureExtractorInceptionV3("", ["2048", "logits_unbiased"], str(folder / "standard.pth"))
    (folder / "standard.pth").unlink()
    # Its own resizing and scaling differ from pytorch-fid's, which we follow, so its first layer is given that input.
    resized = F.interpolate(pixels / 127.5 - 1, (299, 299), mode="bilinear")
    standard.Conv2d_1a_3x3.register_forward_pre_hook(lambda *_: resized)
    features, logits = standard(pixels.to(torch.uint8))
    return expected | {"standard.features": features[0], "standard.logits": logits[0]}


def write_jpegs(folder: Path) -> None:
    photograph = Image.open(folder / "cat.png").resize((48, 32))
    for mode in ("L", "CMYK"):
        photograph.convert(mode).save(folder / f"{mode}.jpg", quality=95)
        Image.open(folder / f"{mode}.jpg").convert("RGB").save(folder / f"{mode}.png")


@torch.no_grad()
def main(folder: Path) -> None:
    torch.manual_seed(0)
    folder.mkdir(exist_ok=True)
    model = PixelTransformer(SIZES, 9).half().float().eval()
    save_file({name: it.half() for name, it in model.state_dict().items()}, folder / "transformer.safetensors")
    grids = torch.arange(2 * 121).reshape(2, 121) * 37 % 512
    logits, _ = model(torch.tensor([[2, 5, 3, 0, 0], [2, 8, 1, 4, 3]]), grids)
    first, second, classes = (
        torch.randn(40, 12) * 2,
        torch.randn(30, 12) @ torch.randn(12, 12) + 1,
        torch.randn(200, 7) * 3,
    )
    expected = {"logits": logits.flatten(0, 1)[:, :16], "first": first, "second": second, "classes": classes}
    save_file(
        {name: it.contiguous() for name, it in (expected | inception(folder)).items()}, folder / "expected.safetensors"
    )
    write_jpegs(folder)

    def distance(count: int) -> float:
        sets = [it[:count].double().numpy() for it in (first, second)]
        return float(calculate_frechet_distance(*(x for it in sets for x in (it.mean(0), np.cov(it, rowvar=False)))))

    dealt = torch.cat([classes[split::10] for split in range(10)])
    candidates, references = [it.split() for it, _ in CAPTIONS], [[it.split() for it in own] for _, own in CAPTIONS]
    scores = {
        "frechet": {count: distance(count) for count in (2, 5, 40)},
        "inception_score": list(isc_features_to_metric(dealt, splits=10, shuffle=False).values()),
        "captions": CAPTIONS,
        "bleu": [corpus_bleu(references, candidates, [1 / order] * order) for order in range(1, 5)],
    }
    write_json(folder / "scores.json", scores)


if __name__ == "__main__":
    main(Path(__file__).parent.parent / "fixtures/pixel")
