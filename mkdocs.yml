site_name: offbeat
site_description: Find anomalies and change points in time series, within a false-alarm budget
docs_dir: build/docs # filled by docs/gather.py
site_dir: build/site

theme:
  font: false # so that the site loads nothing from other servers
  features: [content.code.copy, navigation.footer, navigation.sections, search.highlight]
  palette:
    - { media: "(prefers-color-scheme: light)", scheme: default }
    - { media: "(prefers-color-scheme: dark)", scheme: slate }

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      # The anchors that GitHub makes, so that one link serves both.
      slugify: !!python/object/apply:pymdownx.slugs.slugify { kwds: { case: lower } }

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_section_style: list
            # The last pattern is what only the commands and the pages call.
            filters: ["!^_", "!^(budget_footnote|budget_grid|entries|footnote|grid|lines|on_grid|polars_.*)$"]
            inherited_members: true
            line_length: 88
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_signature_annotations: true
            show_source: false

# Paths start at the repository's root. A page under api/ is made from the docstrings of that module.
nav:
  - Home: README.md
  - Start here:
      - For SREs: docs/guides/sre.md
      - For data scientists: docs/guides/data-scientist.md
      - For plant engineers: docs/guides/plant-engineer.md
  - Look up:
      - Options and tables: docs/reference.md
      - docs/cli.md
      - docs/report.md
      - docs/pipeline.md
  - Your data:
      - Files and columns: docs/input.md
      - Time, gaps and counters: docs/time.md
  - Detect:
      - docs/detector.md
      - docs/detect.md
      - docs/live.md
      - docs/joint.md
      - docs/learned.md
      - docs/context.md
      - docs/fleets.md
      - docs/spark.md
  - Operate:
      - docs/watch.md
      - docs/watch-alerts.md
      - docs/watch-console.md
      - docs/drift.md
      - docs/evaluation.md
  - Methods:
      - docs/methods/recipes.md
      - docs/methods/expected.md
      - docs/methods/scale.md
      - docs/methods/thresholds.md
      - docs/methods/outliers.md
      - docs/methods/changes.md
      - docs/methods/shapes.md
  - Python API:
      - api/offbeat.md
      - api/offbeat.change.md
      - api/offbeat.drift.md
      - api/offbeat.evaluate.md
      - api/offbeat.expected.md
      - api/offbeat.joint.md
      - api/offbeat.learned.md
      - api/offbeat.outliers.md
      - api/offbeat.pipeline.md
      - api/offbeat.scale.md
      - api/offbeat.shape.md
      - api/offbeat.spark.md
      - api/offbeat.threshold.md
  - Evidence:
      - docs/accuracy.md
      - docs/benchmarks.md
      - docs/datasets.md
  - The project:
      - docs/guarantees.md
      - docs/architecture.md
      - CHANGELOG.md
