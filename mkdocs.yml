# `make docs` builds this into site/. Nothing here may make a page fetch from another host.
site_name: stumprank
strict: true
use_directory_urls: false
exclude_docs: "*.py*"
hooks: [docs/site/hooks.py]
extra_css: [site/wide.css]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false
  icon: {logo: material/table}
  features: [content.code.copy, navigation.footer, navigation.sections, navigation.tabs, search.highlight]

markdown_extensions:
  - pymdownx.superfences
  - toc: {permalink: true}

plugins:
  - search:
      # So that "points" finds `with_points` and `card.points`.
      separator: '[\s\-._(),=`"]+'
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_options: {warn_missing_types: false}
            docstring_section_style: list
            extensions: ["docs/site/hooks.py:ImportedDocstrings"]
            filters: ["!^_"]
            inherited_members: true
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_source: false

nav:
  - Start here:
      - Overview: index.md
      - From LightGBM: from-lightgbm.md
      - From EBM: from-ebm.md
      - From optbinning: from-optbinning.md
      - Upgrading: changelog.md
  - Tutorials:
      - For a lender: tutorial.md
      - For a searcher: ranking.md
  - How to:
      - Models:
          - intake.md
          - additive.md
          - regression.md
          - boosting.md
          - metrics.md
      - Lending:
          - scorecards.md
          - one-page.md
          - scorecard-evidence.md
          - workbench.md
          - lifetime.md
          - rejects.md
          - validation.md
          - monitoring.md
          - fairness.md
      - Data and deployment:
          - files.md
          - command-line.md
          - large-data.md
          - exports.md
          - serving.md
  - Reference:
      - reference.md
      - Python:
          - api-estimators.md
          - api-models.md
          - api-cards.md
          - api-evidence.md
          - api-metrics.md
          - api-data.md
          - api-theory.md
      - Commands: api-commands.md
      - model-format.md
      - compatibility.md
      - benchmarks.md
  - Background:
      - methods.md
      - theory.md
      - experiments.md
      - svm.md
      - mirror-averaging.md
      - architecture.md
