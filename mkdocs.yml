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
  - tutorial.md
  - Guides:
      - launching.md
      - prompts.md
      - output.md
      - teardown.md
      - restart.md
      - hooks.md
      - watching.md
      - keys.md
      - hosts.md
      - protocol.md
      - testing.md
      - migrating.md
  - Look it up:
      - api.md
      - proofs.md
      - cli.md
      - commands.md
      - interfaces.md
      - formats.md
      - glossary.md
  - Trust:
      - safety.md
      - guarantees.md
      - performance.md
      - design.md
