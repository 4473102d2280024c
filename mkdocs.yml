# The manual as a site, which `make docs` builds with Zensical.
site_name: prepwise
site_description: Tells you how to preprocess a table for your model, and why.

theme:
  font: false  # so the site loads nothing from the network
  features: [content.code.copy, navigation.sections, search.highlight]

markdown_extensions:
  - toc: {permalink: true, toc_depth: 3}
  - pymdownx.superfences

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            extensions: [tools/docstrings_to_markdown.py]
            docstring_style: null
            heading_level: 3
            members: false
            inherited_members: true
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_source: false

nav:
  - index.md
  - First steps: [start.md, concepts.md]
  - Your data: [files.md, tables.md, features.md, rows.md, related.md]
  - Understand and check: [explaining.md, evaluating.md, drivers.md, selection.md, credit.md, pricing.md]
  - Tune and deploy: [embedding.md, model-settings.md, tuning.md, shipping.md, exporting.md, portable.md, drift.md]
  - Your own rules: [rules.md, auditing.md, extending.md, formats.md, durable.md]
  - Measurements: [accuracy.md, speed.md, paper.md]
  - Reference: [reference/api.md, reference/interface.md, reference/steps.md, reference/rules.md, reference/facts.md]
  - contributing.md
