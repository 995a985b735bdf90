"""Times ONNX Runtime or OpenVINO on one synthetic batch; --model is an ONNX file."""

import sys
from argparse import Namespace
from collections.abc import Callable

import numpy
from numpy.typing import NDArray
from step_timing import report_speed, step_options

Step = Callable[[], object]


def with_onnxruntime(options: Namespace, images: NDArray[numpy.float32]) -> Step:
    import onnxruntime

    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = options.threads
    settings.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    session = onnxruntime.InferenceSession(options.model, settings, ["CPUExecutionProvider"])
    return lambda: session.run(None, {session.get_inputs()[0].name: images})


def with_openvino(options: Namespace, images: NDArray[numpy.float32]) -> Step:
    # Importing OpenVINO would otherwise report to its maker.
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    import openvino

    core = openvino.Core()
    model = core.read_model(options.model)
    streams = options.threads if options.runtime == "throughput" else 1
    parts = numpy.split(images, len(images) if streams > 1 else 1)
    model.reshape(list(parts[0].shape))
    settings = {
        "PERFORMANCE_HINT": options.runtime.upper(),
        "NUM_STREAMS": streams,
        "INFERENCE_NUM_THREADS": options.threads,
        # Where the CPU has bf16, it would take that unasked.
        "INFERENCE_PRECISION_HINT": "f32",
    }
    compiled = core.compile_model(model, "CPU", settings)
    if streams == 1:
        request = compiled.create_infer_request()
        return lambda: request.infer([images], share_inputs=True)
    queue = openvino.AsyncInferQueue(compiled, 2 * streams)

    def step() -> None:
        for part in parts:
            queue.start_async([part], share_inputs=True)
        queue.wait_all()

    return step


def main() -> None:
    parser = step_options(__doc__)
    parser.add_argument(
        "--runtime", choices=("onnxruntime", "latency", "throughput"), required=True
    )
    options = parser.parse_args()
    shape = (options.batch_size, 3, 224, 224)
    images = numpy.random.default_rng(0).standard_normal(shape, dtype=numpy.float32)
    make = with_onnxruntime if options.runtime == "onnxruntime" else with_openvino
    report_speed(make(options, images), options.batch_size, options.steps)


if __name__ == "__main__":
    main()
