site_name: neuralese
theme:
  name: material
  font: false
  palette:
    - { media: "(prefers-color-scheme: light)", scheme: default }
    - { media: "(prefers-color-scheme: dark)", scheme: slate }
hooks: [docs/hooks.py]
exclude_docs: hooks.py
markdown_extensions: [tables, pymdownx.superfences, { toc: { permalink: true } }]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            heading_level: 3
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_if_no_docstring: true
            separate_signature: true
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn
nav:
  - Home: index.md
  - Tutorial: tutorial.md
  - Concepts: concepts.md
  - Guides:
      - guides/models.md
      - guides/sequences.md
      - guides/tasks.md
      - guides/certify.md
      - guides/learn.md
      - guides/repair.md
      - guides/audit.md
      - guides/interventions.md
      - guides/kernel.md
      - guides/trajectories.md
      - guides/checkpoints.md
      - guides/own-study.md
      - guides/report.md
      - guides/extending.md
      - guides/development.md
  - Reference:
      - reference/commands.md
      - reference/api.md
      - reference/contracts.md
      - reference/statistics.md
      - reference/observations.md
      - reference/register.md
      - reference/ledger.md
      - reference/checker.md
      - reference/mathematics.md
      - reference/timings.md
      - changelog.md
  - The paper and our results:
      - paper/results.md
      - paper/claims.md
      - paper/differences.md
      - paper/sampled-and-proved.md
      - paper/all-depths.md
      - paper/language-model.md
      - paper/studies.md
      - paper/checkpoint-studies.md
