"""What scripts/gpu-check makes of its stages' results: tables, targets, and what to do next."""

import csv
import io
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

Results = dict[str, dict[str, Any]]  # by stage: its outcome, detail, seconds and report
BROKEN = ("failed", "crashed", "timed out")
RATE = "images_per_second"


def report_of(results: Results, stage: str) -> dict[str, Any]:
    """Of a bench, its one result."""
    report: dict[str, Any] = results.get(stage, {}).get("report", {})
    return report["results"][0] if report.get("results") else report


@dataclass
class Target:
    name: str
    wanted: float
    ours: float | None
    theirs: float | None

    @property
    def ratio(self) -> float | None:
        return self.ours / self.theirs if self.ours is not None and self.theirs else None

    @property
    def verdict(self) -> str:
        if self.ratio is None:
            return "unmeasured"
        return "met" if self.ratio >= self.wanted else "MISSED"


def targets_of(results: Results) -> list[Target]:
    """A target is measured only against the peer that it names."""
    train, files, infer, strict, compiled, eager = (
        report_of(results, stage)
        for stage in ("train", "files", "infer", "train-fp32", "pytorch-compiled", "pytorch-eager")
    )
    both = [peer["files"] for peer in (compiled, eager) if "files" in peer]
    best = max(both) if len(both) == 2 else None
    return [
        Target("training, over compiled PyTorch", 1.2, train.get(RATE), compiled.get("train")),
        Target("training from JPEGs, over PyTorch's best", 1.5, files.get(RATE), best),
        Target("the GPU's busy share meanwhile", 0.95, files.get("utilization"), 1),
        Target("inference, over compiled PyTorch", 1, infer.get(RATE), compiled.get("infer")),
        Target("mixed precision, over strict fp32", 1.9, train.get(RATE), strict.get(RATE)),
    ]


def things_to_mend(results: Results) -> list[str]:
    """Wrong results come first."""
    wrong: dict[str, str] = {}
    broken = []
    fallbacks: dict[str, str] = {}
    for stage, result in results.items():
        report = report_of(results, stage)
        failed = [row for row in report.get("rows", []) if row["failure"]]
        for row in failed:
            wrong.setdefault(f"{row['name']} in {row['precision']}", row["failure"])
        if result["outcome"] in BROKEN and not failed:
            broken.append(f"{stage} {result['outcome']}: {result['detail']}; see log.txt")
        for fallback in report.get("fallbacks", []):
            fallbacks.setdefault(fallback, stage)
    return [
        *(f"{check} is wrong: {failure}" for check, failure in wrong.items()),
        *broken,
        *(f"{stage} fell back: {fallback}" for fallback, stage in fallbacks.items()),
    ]


def slowest_ops(ops: list[dict[str, Any]]) -> list[str]:
    """The kinds of op that lose most against the best rates that any large op reached."""
    timed = [op for op in ops if op["seconds"] > 0]
    if not timed:
        return []
    usual = sorted(op["seconds"] for op in timed)[len(timed) // 2]
    large = [op for op in timed if op["seconds"] >= usual]
    flops = max(op["flops"] / op["seconds"] for op in large) or 1
    bandwidth = max(op["bytes"] / op["seconds"] for op in large)
    lost: dict[str, list[tuple[float, str]]] = defaultdict(list)
    for op in timed:
        least = max(op["flops"] / flops, op["bytes"] / bandwidth)
        lost[op["op"]].append((max(0, op["seconds"] - least), op["layer"]))
    whole = sum(op["seconds"] for op in timed)
    shares = {kind: sum(seconds for seconds, _ in own) / whole for kind, own in lost.items()}
    return [
        f"{kind} loses {shares[kind]:.0%} of the step against {flops / 1e12:.3g} TFLOP/s and "
        f"{bandwidth / 1e9:.0f} GB/s, most of all in {max(lost[kind])[1]}"
        for kind in sorted(shares, key=lambda kind: -shares[kind])[:3]
    ]


def things_to_tune(results: Results) -> list[str]:
    train, files = report_of(results, "train"), report_of(results, "files")
    advice = []
    if RATE in train and RATE in files and files[RATE] < 0.95 * train[RATE]:
        advice.append(
            f"files: loading costs {1 - files[RATE] / train[RATE]:.0%} of the resident rate; "
            "`flatout doctor` on such photos names the slow part"
        )
    for stage, most in (("train", 3), ("infer", 1), ("depthwise", 1)):
        lines = slowest_ops(report_of(results, stage).get("ops", []))
        advice += [f"{stage}: {line}" for line in lines[:most]]
    return advice


def figures_of(report: dict[str, Any]) -> str:
    if RATE in report:
        return f"{report[RATE]:.1f} img/s in {report['precision']}"
    if "rows" in report:
        return f"{sum(not row['failure'] for row in report['rows'])} of {len(report['rows'])} right"
    works = [work for work in ("train", "files", "infer") if work in report]
    return ", ".join(f"{work} {report[work]:.1f} img/s" for work in works)


def summary_of(results: Results) -> str:
    reports = [report_of(results, stage) for stage in results if not stage.startswith("cpu-")]
    devices = [report.get("machine") or report.get("device") for report in reports]
    lines = [f"Device: {next(filter(None, devices), 'unknown')}", ""]
    for stage, result in results.items():
        words = filter(None, (figures_of(report_of(results, stage)), result["detail"]))
        lines.append(
            f"{stage:<18}{result['outcome']:<10}{result['seconds']:>5.0f} s  {'; '.join(words)}"
        )
    lines.append("")
    for target in targets_of(results):
        ratio = "" if target.ratio is None else f"{target.ratio:.2f}"
        lines.append(f"{target.name:<42}{ratio:>6}  wanted {target.wanted:.2f}  {target.verdict}")
    left = [stage for stage, result in results.items() if result["outcome"] == "not run"]
    for title, items in (
        ("Mend first; no figure above counts until then", things_to_mend(results)),
        ("Tune next; ops.csv and engines.txt have the details", things_to_tune(results)),
        ("Still to run", [f"--stage {' '.join(left)}"] if left else []),
    ):
        if items:
            lines += ["", f"{title}:", *(f"- {item}" for item in items)]
    return "\n".join(line.rstrip() for line in lines) + "\n"


def table_of(results: Results, key: str, columns: list[str]) -> str:
    """As CSV, the lists that the reports have under `key`."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["stage", *columns])
    for stage in results:
        rows = report_of(results, stage).get(key, [])
        writer.writerows([stage, *(row[column] for column in columns)] for row in rows)
    return text.getvalue()
