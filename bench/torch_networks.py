"""flatout's networks in PyTorch, with the same tensor names."""

from typing import Any

from torch import Tensor, nn
from torch.nn import functional


class Mlp(nn.Module):
    def __init__(self, classes: int = 10, channels: int = 1, size: int = 28) -> None:
        super().__init__()
        self.fc1 = nn.Linear(channels * size * size, 512)
        self.fc2 = nn.Linear(512, 256)
        self.fc3 = nn.Linear(256, 128)
        self.fc = nn.Linear(128, classes)

    def forward(self, images: Tensor) -> Tensor:
        x = images.flatten(1)
        for layer in (self.fc1, self.fc2, self.fc3):
            x = layer(x).relu_()
        logits: Tensor = self.fc(x)
        return logits


class Cnn(nn.Module):
    def __init__(self, classes: int = 10, channels: int = 1, size: int = 28) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(channels, 16, 3, padding=1, bias=False)
        self.bn1 = nn.BatchNorm2d(16)
        self.conv2 = nn.Conv2d(16, 32, 3, padding=1, bias=False)
        self.bn2 = nn.BatchNorm2d(32)
        self.fc1 = nn.Linear(32 * (size // 4) ** 2, 128)
        self.fc = nn.Linear(128, classes)

    def forward(self, images: Tensor) -> Tensor:
        x = functional.max_pool2d(self.bn1(self.conv1(images)).relu_(), 2)
        x = functional.max_pool2d(self.bn2(self.conv2(x)).relu_(), 2)
        return self.head(x.flatten(1))

    def head(self, features: Tensor) -> Tensor:
        logits: Tensor = self.fc(self.fc1(features).relu_())
        return logits


class NormedCnn(Cnn):
    def __init__(self) -> None:
        super().__init__()
        self.fc1 = nn.Linear(self.fc1.in_features, 128, bias=False)
        self.norm = nn.BatchNorm1d(128)

    def head(self, features: Tensor) -> Tensor:
        logits: Tensor = self.fc(self.norm(self.fc1(features)).relu_())
        return logits


class GoogLeNetLstm(nn.Module):
    def __init__(self, googlenet: nn.Module, classes: int) -> None:
        super().__init__()
        for name, layer in googlenet.named_children():
            if name not in ("avgpool", "fc"):
                self.add_module(name, layer)
        self.lstm = nn.LSTM(1024, 350, batch_first=True)
        self.fc = nn.Linear(350, classes)

    def forward(self, x: Tensor) -> Tensor:
        for layer in list(self.children())[:-2]:
            x = layer(x)
        logits: Tensor = self.fc(self.lstm(x.flatten(2).transpose(1, 2))[0][:, -1])
        return logits


def make_photo_network(name: str, classes: int) -> nn.Module:
    # Imported late, so that the other networks are not charged their time and memory.
    network: nn.Module
    if name.startswith(("vit_", "convnext_", "efficientnet_", "tf_", "mobilenetv")):
        import timm

        sized: dict[str, Any] = {"img_size": 224} if name.startswith("vit_") else {}
        network = timm.create_model(name, num_classes=classes, **sized)
        return network

    import torchvision

    if name.startswith("googlenet"):
        network = torchvision.models.GoogLeNet(
            classes, aux_logits=name == "googlenet-aux", init_weights=False
        )
    else:
        network = torchvision.models.get_model(name, num_classes=classes)
    return GoogLeNetLstm(network, classes) if name == "googlenet-lstm" else network


def make_network(name: str) -> tuple[nn.Module, tuple[int, int, int], int]:
    """The network as `flatout bench` builds it, the shape of one image, and the class count."""
    small: dict[str, type[nn.Module]] = {"mlp": Mlp, "cnn": Cnn, "cnn_bn": NormedCnn}
    if name in small:
        return small[name](), (1, 28, 28), 10
    return make_photo_network(name, 1000), (3, 224, 224), 1000
