site_name: flatout
site_dir: build/site
# So that the site also works from a folder, without a server.
use_directory_urls: false
strict: true
validation:
  omitted_files: warn
  anchors: warn
theme:
  name: readthedocs
  highlightjs: false # it would be fetched from another site
extra_css: [manual.css]
nav:
  - README.md
  - Start:
      - start/install.md
      - start/walk-through.md
      - start/pytorch.md
      - start/limits.md
  - Guides:
      - guides/data.md
      - guides/audit.md
      - guides/stages.md
      - guides/training.md
      - guides/runs.md
      - guides/scores.md
      - guides/labels.md
      - guides/video.md
      - guides/slow.md
      - guides/gpu.md
      - guides/ranks.md
      - guides/predicting.md
      - guides/serving.md
      - guides/deployment.md
      - guides/library.md
  - Reference:
      - reference/flags.md
      - reference/output.md
      - reference/report.md
      - reference/networks.md
      - reference/hub.md
      - reference/onnx.md
      - reference/tables.md
      - reference/containers.md
      - reference/images.md
      - reference/loading.md
      - reference/packs.md
      - reference/formats.md
      - reference/performance.md
  - Internals:
      - internals/architecture.md
      - internals/cuda.md
      - internals/adding-an-op.md
      - internals/development.md
