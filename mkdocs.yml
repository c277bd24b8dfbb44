site_name: paneproof
site_dir: build/site
strict: true
theme:
  name: readthedocs
  highlightjs: false
exclude_docs: |
  reference.py
  __pycache__/
validation:
  omitted_files: warn
  anchors: warn
  unrecognized_links: warn
nav:
  - README.md
  - migrating.md
  - agents.md
  - panes.md
  - output.md
  - cleanup.md
  - watching.md
  - interfaces.md
  - cli.md
  - guarantees.md
  - safety.md
  - performance.md
  - api.md
  - formats.md
  - design.md
