"""Times ONNX Runtime on one synthetic batch; --model is an ONNX file."""

import numpy
import onnxruntime
from step_timing import report_speed, step_options


def main() -> None:
    options = step_options(__doc__).parse_args()
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = options.threads
    settings.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    session = onnxruntime.InferenceSession(options.model, settings, ["CPUExecutionProvider"])
    (wanted,) = session.get_inputs()
    images = numpy.random.default_rng(0).standard_normal(wanted.shape, dtype=numpy.float32)
    report_speed(
        lambda: session.run(None, {wanted.name: images}), options.batch_size, options.steps
    )


if __name__ == "__main__":
    main()
