"""The direction of the folders of src/."""

import subprocess
from pathlib import Path

from conftest import BIN, ROOT


def check_includes(header):
    Path("engine").mkdir(exist_ok=True)
    Path("engine/file.cpp").write_text(f'#include <vector>\n\n#include "{header}"\n')
    settings = [f"-DFOLDER={Path('engine').resolve()}", "-DALLOWED=engine,base"]
    script = ROOT / "cmake/check_includes.cmake"
    return subprocess.run(["cmake", *settings, "-P", script], capture_output=True, text=True)


def test_an_include_from_a_higher_layer_fails_the_build():
    for header in ("base/error.h", "engine/device.h", "flatout/train.h"):
        assert check_includes(header).returncode == 0
    for header in ("train/trainer.h", "../train/trainer.h"):
        refusal = check_includes(header)
        assert refusal.returncode != 0 and header in refusal.stderr


def test_prediction_links_nothing_of_training():
    def symbols(program):
        return subprocess.check_output(["nm", "--demangle", BIN / program], text=True)

    assert "flatout::training::" in symbols("train_tests")
    assert "flatout::Predictor::" in symbols("predict_tests")
    assert "flatout::training::" not in symbols("predict_tests")
