"""Help, mistyped words, and what a run prints."""

import re

import pytest
from conftest import run_flatout


def flags_in(*words):
    return set(re.findall(r"^  (?:-\w,)?--([\w-]+)", run_flatout(*words).stdout, re.MULTILINE))


@pytest.mark.parametrize(
    "command", ["train", "eval", "predict", "explain", "serve", "bench", "doctor", "data audit"]
)
def test_help_shows_a_dozen_flags_and_counts_the_rest(command):
    words = command.split()
    assert words[0] in run_flatout("--help").stdout
    few, every = flags_in(*words, "--help"), flags_in(*words, "--help-all")
    assert "json" in few and few < every and len(few) <= 13
    assert f"lists {len(every - few)} more" in run_flatout(*words, "-h").stdout


def test_a_command_lists_only_flags_that_apply_to_it():
    assert "label-column" in flags_in("eval", "--help-all")
    assert not {"label-column", "cache"} & flags_in("predict", "--help-all")


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("trian d", "train"),
        ("evaluate run d", "eval"),
        ("data chek d", "check"),
        ("train d --epoch 3", "--epochs"),
        ("train d --batch_size=8", "--batch-size"),
        ("train d --batch 8", "--batch-size"),
        ("train d --weight-decy 0", "--weight-decay"),
        ("predict --tpo=1", "--top"),
        ("train d --quux", None),
        ("fly", None),
    ],
)
def test_a_mistyped_word_gets_a_suggestion(typed, meant):
    message = run_flatout(*typed.split(), status=2).stderr
    assert "there is no" in message
    assert re.findall(r"did you mean (\S+)\?", message) == ([meant] if meant else [])


def test_a_run_shows_validation_loss_and_time_left_and_ends_with_the_next_command(data):
    done = run_flatout("train", data, "--model", "cnn", "--epochs", 2, "--out", "my run")
    first, last = re.findall(r"^epoch .*", done.stderr, re.MULTILINE)
    assert re.search(r"val loss \d.* \d+ s left$", first) and "left" not in last
    assert re.search(r"Done in \d+ s\. .*flatout predict 'my run' FILE", done.stdout)


@pytest.mark.parametrize(
    ("typed", "hint"),
    [
        ("check colours", "did you mean data check?"),
        ("predict colours/red/0.png", "predict needs MODEL and PATH, in that order"),
        ("predict colours/red/0.png colours", "give the model first"),
        ("train run --resume", "--resume needs a value after it, as in --resume RUN"),
    ],
)
def test_a_word_in_the_wrong_place_gets_a_hint(data, typed, hint):
    assert hint in run_flatout(*typed.split(), status=2).stderr
