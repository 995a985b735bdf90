"""Network files, summaries, published weights and the examples."""

import csv
import http.server
import json
import threading
from pathlib import Path

import pytest
import torch
import torchvision
from conftest import (
    FIXTURES,
    ROOT,
    flatout_json,
    make_classes,
    run_flatout,
    shared_data,
    weights_of,
)
from PIL import Image
from safetensors import safe_open
from safetensors.torch import load_file
from torch_networks import Mlp, make_photo_network

EXAMPLES = ROOT / "examples"
HEAD = '{name = "fc", type = "linear", outputs = "classes"}'


def network_file(*layers, start=""):
    Path("net.toml").write_text(start + "layer = [\n" + ",\n".join(layers) + "\n]\n")
    return "net.toml"


def metrics_of(run):
    with open(Path(run["run_dir"]) / "metrics.csv") as file:
        return list(csv.DictReader(file))


def test_a_model_from_a_network_file_stands_alone(data):
    Path("net.toml").write_text((EXAMPLES / "networks" / "branches.toml").read_text())
    run = flatout_json("train", data, "--model", "net.toml", "--epochs", 4)
    Path("net.toml").unlink()
    assert run["run_dir"] == "runs/colours-net"
    assert flatout_json("eval", run["model"], data)["top1"] == run["val_top1"] == 1
    other = make_classes(Path("other"), ("x", "y"))
    tuned = flatout_json("train", other, "--model", run["model"], "--freeze", "backbone")
    before, after = load_file(run["model"]), load_file(tuned["model"])
    assert after["fc.weight"].shape == (2, 512)
    assert torch.equal(before["batch_norm1.running_var"], after["batch_norm1.running_var"])
    again = flatout_json("train", "--config", Path(tuned["run_dir"]) / "config.toml")
    assert weights_of(again) == weights_of(tuned)


def test_the_summary_counts_by_hand():
    conv = '{name = "c", type = "conv", filters = 4, size = 3, stride = 2, padding = 1}'
    name = network_file(conv, HEAD, start='img-size = "8x6"\nchannels = 1\n')
    summary = flatout_json("summary", name, "--num-classes", 5)
    first, last = summary["layers"]
    assert (summary["input_shape"], first["shape"], last["shape"]) == ([8, 6, 1], [4, 3, 4], [5])
    assert (first["parameters"], first["flops"], first["output_bytes"]) == (40, 2 * 48 * 9, 192)
    assert (summary["parameters"], summary["flops"]) == (40 + 245, 2 * 48 * (9 + 5))
    assert summary["training_bytes"] > summary["inference_bytes"] > 4 * summary["parameters"]
    assert "4x3x4" in run_flatout("summary", name).stdout


def test_the_example_network_file_is_googlenet_lstm():
    spelled = flatout_json("summary", EXAMPLES / "networks" / "googlenet-lstm.toml")
    assert spelled == flatout_json("summary", "googlenet-lstm")


def test_an_lstm_after_global_pooling_works_with_a_warning(data):
    name = network_file('{type = "global_avg_pool"}', '{type = "lstm", units = 8}', HEAD)
    done = run_flatout("train", data, "--model", name, "--lr", 0.03, "--json")
    assert 'net.toml, line 3: lstm "lstm1": its input is 3, a sequence of one step' in done.stderr
    assert "before any global pooling" in done.stderr
    assert json.loads(done.stdout)["val_top1"] == 1


@pytest.mark.parametrize(
    ("layer", "message"),
    [
        ('{type = "convolution"}', 'type is "convolution", but must be one of conv, linear'),
        ('{type = "conv", size = 3}', 'layer "conv1": filters is missing, but must be a whole'),
        ('{type = "conv", filters = "8", size = 3}', 'filters is "8", but must be a whole number'),
        ('{type = "conv", filters = 8, size = 3, kernel = 3}', 'there is no key "kernel"'),
        ('{type = "conv", filters = 8, size = 13}', "is smaller than the window 13x13"),
        ('{type = "conv", filters = 8, size = 1, groups = 2}', "3 input channels and 8 filters"),
        ('{type = "dropout", rate = 20}', "rate is 20, but must be a number from 0 to 0.99"),
        ('{type = "relu", inputs = ["fc"]}', 'it reads "fc", but that must be an earlier layer'),
        ('{type = "add"}', "it has 1 input, but takes two or more"),
        ('{type = "add", inputs = ["p", "input"]}', '"p" is 6x6x3 and "input" is 12x12x3'),
        ('{type = "concat", inputs = ["p", "input"]}', "the same height and width"),
        ('{type = "relu", name = "p"}', "that name is taken"),
        ('{type = "relu", name = "a,b"}', "a name may not hold"),
        ('{type = "aux_loss"}', "it ends a side branch"),
        ('{type = "lstm", units = 4, over = "time"}', 'must be "positions" or "rows"'),
        ('{type = "relu" name = "x"}', "key = value"),
    ],
)
def test_errors_give_the_line_and_both_sides(data, layer, message):
    name = network_file('{name = "p", type = "max_pool", size = 2}', layer, HEAD)
    found = run_flatout("train", data, "--model", name, status=2).stderr
    assert "net.toml, line 3: " in found
    assert message in found
    assert not Path("runs").exists()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "has no layers"),
        ("version = 99", "version 99"),
        ('base = "lenet"', "must be a network that `flatout models` lists"),
        ('base = "cnn"\nremove = ["pool9"]', 'line 2: there is no layer "pool9"'),
        ("[layer]\ntype = 'relu'", "[[layer]]"),
        ("[[layer]]\ntype = 'linear'\noutputs = 7", "ends with 7 values, but must end with one"),
        (f"layer = [{{type = 'flatten'}}, {{type = 'max_pool', size = 2}}, {HEAD}]", "feature map"),
        (f"layer = [{{type = 'relu'}}, {HEAD[:-1]}, inputs = 'input'}}]", "nothing reads it"),
        ("layer = [" + "{type = 'linear', outputs = 1000000}," * 2 + HEAD + "]", "too large"),
        ("layer = [" + "{type = 'relu'}," * 3000 + "]", "the limit is 2000"),
        ("a." * 100000 + "a = 1", "dots"),
        ("a = " + "[" * 100000, "nested"),
        ("#" * 300000, "limit"),
    ],
    ids=range(13),
)
def test_bad_files_are_refused(data, text, message):
    Path("net.toml").write_text(text)
    found = run_flatout("train", data, "--model", "net.toml", status=2).stderr
    assert "net.toml" in found
    assert message in found


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
def test_files_from_windows_give_the_same_weights(data, encoding):
    network = "# café\n" + (FIXTURES / "network-v1.toml").read_text()
    config = "# café\ndata = '../colours'\nmodel = './net.toml'\nepochs = 1\nbatch_size = 9\n"
    runs = []
    for folder, options in (("unix", {}), ("windows", {"encoding": encoding, "newline": "\r\n"})):
        Path(folder).mkdir()
        text = config.replace("/", "\\").rstrip() if options else config
        Path(folder, "config.toml").write_text(text, **options)
        Path(folder, "net.toml").write_text(network, **options)
        runs.append(flatout_json("train", "--config", f"{folder}/config.toml"))
    assert weights_of(runs[0]) == weights_of(runs[1])


def test_a_derived_network_keeps_its_base_and_starts_the_rest_anew(data):
    start = flatout_json("train", data, "--epochs", 1)["model"]
    name = network_file(
        '{replace = "fc1", type = "linear", outputs = 128}',
        '{after = "fc1.relu", type = "dropout"}',
        start='base = "cnn"\n',
    )
    done = run_flatout("train", data, "--model", name, "--pretrained", start, "--lr", 0, "--json")
    assert "new head (fc1)" in done.stderr
    before, after = load_file(start), load_file(json.loads(done.stdout)["model"])
    assert torch.equal(before["conv2.weight"], after["conv2.weight"])
    assert not torch.equal(before["fc1.weight"], after["fc1.weight"])

    network_file(
        '{replace = "conv1", type = "conv", filters = 5, size = 1}', start='base = "cnn"\n'
    )
    message = run_flatout("train", data, "--model", name, "--pretrained", start, status=2).stderr
    assert "bn1.weight is [16], not [5]" in message


def test_a_bare_state_dict_is_matched_against_the_named_network(data):
    twin = Mlp(classes=3, channels=3, size=12)
    torch.save(twin.state_dict(), "twin.pth")
    run = flatout_json("train", data, "--model", "mlp", "--pretrained", "twin.pth", "--lr", 0)
    assert torch.equal(load_file(run["model"])["fc1.weight"], twin.fc1.weight)


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """A local stand-in for torchvision's server. It lists the paths that were asked for."""
    asked = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_HEAD(self):
            asked.append(self.path)
            self.send_response(200)
            self.send_header("Content-Length", "5")
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            self.wfile.write(b"wrong")

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("FLATOUT_TORCHVISION_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("TORCH_HOME", str(tmp_path / "torch"))
        yield asked
        server.shutdown()


def publish(name, network):
    """Puts weights where the download of torchvision's would be."""
    published = torchvision.models.get_model_weights(name).DEFAULT
    path = Path("torch/hub/checkpoints") / Path(published.url).name
    path.parent.mkdir(parents=True)
    torch.save(network.state_dict(), path)
    return published


@pytest.mark.parametrize("name", ["alexnet", "googlenet", "vgg16", "mobilenet_v2"])
def test_the_file_that_torchvision_names_is_fetched_and_checked(data, mirror, name):
    # For this one, --pretrained takes timm's weights.
    flags = [f"torchvision:{name}"] if name == "mobilenet_v2" else [name, "--pretrained"]
    message = run_flatout("train", data, "--model", *flags, status=2).stderr
    file = Path(torchvision.models.get_model_weights(name).DEFAULT.url).name
    assert set(mirror) == {f"/{file}"}
    assert "--no-pretrained" in message
    assert not list(Path("torch").rglob("*.pth"))


@pytest.mark.parametrize("name", ["alexnet", "googlenet", "mobilenet_v2"])
def test_published_weights_get_the_input_that_torchvision_gives_them(mirror, name):
    torch.manual_seed(0)
    network = make_photo_network("googlenet-aux" if name == "googlenet" else name, 1000)
    network.transform_input = True  # as torchvision sets it for GoogLeNet's weights
    for layer in network.modules():
        if isinstance(layer, torch.nn.Conv2d | torch.nn.Linear):
            torch.nn.init.kaiming_normal_(layer.weight)  # so that the input reaches the scores
    transform = publish(name, network).transforms()
    image = Image.fromarray(torch.randint(256, (30, 41, 3), dtype=torch.uint8).numpy())
    image.resize((410, 300), Image.Resampling.NEAREST).save("image.png")
    with torch.no_grad():
        wanted = network.eval()(transform(Image.open("image.png"))[None])[0].double().softmax(0)
    top = flatout_json("predict", f"torchvision:{name}", "image.png")["predictions"][0]["top"]
    assert len(top) == 5
    for guess in top:
        assert guess["probability"] == pytest.approx(float(wanted[guess["index"]]), rel=2e-4)
    assert mirror == []


def test_the_mnist_example():
    flags = ["--config", EXAMPLES / "mnist.toml", "--epochs", 1]
    run = flatout_json("train", shared_data("mnist"), *flags)
    assert (run["steps"], run["batch_size"]) == (6000, 10)
    assert run["val_top1"] > 0.88
    assert float(metrics_of(run)[0]["lr"]) == 3e-4


def test_the_googlenet_lstm_example(mirror):
    published = make_photo_network("googlenet-aux", 1000)
    publish("googlenet", published)
    data = make_classes(Path("data"), count=10)
    small = ["--img-size", 64, "-b", 8, "--micro-batch", 4, "--epochs", 4]
    done = run_flatout(
        "train", data, "--config", EXAMPLES / "googlenet-lstm.toml", *small, "--json"
    )
    assert "from torchvision:googlenet with a new head (lstm, fc)" in done.stderr
    run = json.loads(done.stdout)
    assert [row["steps"] for row in metrics_of(run) if row["val_top1"]] == ["10", "12"]
    twin = make_photo_network("googlenet-lstm", 3)
    twin.load_state_dict(load_file(run["model"]))
    moved = (twin.conv1.conv.weight - published.conv1.conv.weight).abs().max()
    assert 0 < moved < 12 * 2e-4
    with safe_open(run["model"], "pt") as file:
        assert json.loads(file.metadata()["flatout"])["preprocessing"]["mean"] == [0.5] * 3


def test_the_resnet50_example():
    for name in ("dandelion", "roses"):
        Path("photos", name).mkdir(parents=True)
        for path in sorted((shared_data("photos") / name).iterdir())[:60]:
            Path("photos", name, path.name).symlink_to(path)
    flags = ["--config", EXAMPLES / "resnet50.toml", "--epochs", 1, "--img-size", 96, "-b", 12]
    assert flatout_json("train", "photos", *flags)["val_top1"] > 0.75


def test_patience_counts_validations_without_a_better_score(data):
    flags = ["--model", "mlp", "--lr", 0, "--val-every", 4, "--patience", 3]
    run = flatout_json("train", data, *flags)
    assert (run["steps"], run["ended"]) == (16, "patience")


def test_class_weights_by_name_order_and_balance(data):
    for number in range(10):
        (data / "red" / f"{number}.png").unlink()
    flags = ["--epochs", 1, "--val-split", 0, "--class-weights"]
    ways = [
        "balanced",
        f"{50 / 60},{50 / 60},{50 / 30}",
        f"red={5 / 3}, blue={5 / 6},green={5 / 6}",
    ]
    (weighted,) = {weights_of(flatout_json("train", data, *flags, way)) for way in ways}
    assert weighted != weights_of(flatout_json("train", data, *flags, "1,1,1"))


def test_the_reported_score_is_that_of_the_averaged_weights():
    cifar = shared_data("cifar10-subset")
    flags = ["train", cifar, "--epochs", 2, "--schedule", "constant", "--val-every", 10]
    averaged = flatout_json(*flags, "--ema", 0.95)
    assert flatout_json("eval", averaged["model"], cifar)["top1"] == averaged["val_top1"]
    plain = flatout_json(*flags)
    losses = [[row["train_loss"] for row in metrics_of(run)] for run in (averaged, plain)]
    assert losses[0] == losses[1]
    assert weights_of(averaged) != weights_of(plain)
