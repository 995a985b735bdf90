"""The peer of bench/serving.py: FastAPI with Pillow and ONNX Runtime, on one of flatout's exports.

It is started by uvicorn, with the model in $MODEL and its threads in $THREADS."""

import io
import json
import os

import numpy
import onnxruntime
from fastapi import FastAPI, Request
from fastapi.concurrency import run_in_threadpool
from PIL import Image

options = onnxruntime.SessionOptions()
options.intra_op_num_threads = int(os.environ["THREADS"])
session = onnxruntime.InferenceSession(os.environ["MODEL"], options)
metadata = {
    key: json.loads(text) for key, text in session.get_modelmeta().custom_metadata_map.items()
}
recipe = metadata["preprocessing"]
side = recipe["input_size"][1]
mean, deviation = (numpy.array(recipe[key], numpy.float32) * 255 for key in ("mean", "std"))
app = FastAPI()


def classify(body: bytes) -> list[tuple[str, float]]:
    image = Image.open(io.BytesIO(body)).convert("RGB")
    width, height = image.size
    kept = min(width, height) * recipe["crop_pct"]
    box = ((width - kept) / 2, (height - kept) / 2, (width + kept) / 2, (height + kept) / 2)
    resized = image.resize(
        (side, side), Image.Resampling.BICUBIC, None if recipe["crop_mode"] == "squash" else box
    )
    pixels = (numpy.asarray(resized, numpy.float32) - mean) / deviation
    logits = session.run(None, {"images": pixels.transpose(2, 0, 1)[None]})[0][0]
    shares = numpy.exp(logits - logits.max())
    shares /= shares.sum()
    return [(metadata["class_names"][at], float(shares[at])) for at in shares.argsort()[:-6:-1]]


async def predict(request: Request) -> list[tuple[str, float]]:
    return await run_in_threadpool(classify, await request.body())


app.add_api_route("/predict", predict, methods=["POST"])
