site_name: paneproof
site_dir: build/site
strict: true
# With this, links also work in pages that are opened from the disk.
use_directory_urls: false
exclude_docs: |
  tools/
  __pycache__/
validation:
  omitted_files: warn
  anchors: warn
  unrecognized_links: warn

theme:
  name: material
  font: false  # The site loads nothing from the network.
  icon:
    logo: material/view-dashboard-outline
  features:
    - content.code.copy
    - navigation.footer
    - navigation.indexes
    - navigation.sections
    - navigation.tabs
    - toc.follow
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
    - media: "(prefers-color-scheme: dark)"
      scheme: slate
extra_css: [site.css]

markdown_extensions:
  - attr_list
  - mkdocs-click
  - pymdownx.highlight
  - pymdownx.snippets:
      check_paths: true
  - pymdownx.superfences
  - toc:
      permalink: true
      toc_depth: 3

hooks: [docs/tools/completeness.py]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [python]
          options:
            extensions: [docs/tools/public_view.py]
            allow_inspection: false
            preload_modules: [_paneproof_entry]
            docstring_section_style: list
            filters: ["!^_"]
            group_by_category: false
            line_length: 80
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_if_no_docstring: true
            show_root_full_path: false
            show_root_heading: true
            show_signature_annotations: true
            show_source: false
            show_symbol_type_heading: true
            signature_crossrefs: true

nav:
  - Get started:
      - README.md
      - start/install.md
      - start/sync-loop.md
      - start/first-agent.md
      - start/concepts.md
      - start/why.md
  - Panes:
      - panes/start.md
      - panes/names.md
      - panes/kill.md
      - panes/shutdown.md
      - panes/watch.md
      - panes/follow.md
      - panes/run.md
      - panes/remote.md
      - panes/scripts.md
  - Agents:
      - agents/approve.md
      - agents/steer.md
      - agents/team.md
      - agents/restart.md
      - agents/hooks.md
      - agents/testing.md
  - Coming from:
      - migrating/libtmux.md
      - migrating/subprocess.md
  - Reference:
      - reference/README.md
      - The Python API:
          - reference/api/tmux.md
          - reference/api/pins.md
          - reference/api/results.md
          - reference/api/agent.md
          - reference/api/watcher.md
          - reference/api/stores.md
          - reference/api/aio.md
          - reference/api/types.md
          - reference/api/exceptions.md
          - reference/api/modules.md
      - Other interfaces:
          - reference/command-line.md
          - reference/commands.md
          - reference/json-rpc.md
      - Exact behaviour:
          - reference/errors.md
          - reference/starting.md
          - reference/killing.md
          - reference/input-output.md
          - reference/watchers.md
          - reference/followers.md
          - reference/agents.md
          - reference/links.md
          - reference/dropin.md
          - reference/tmux-commands.md
          - reference/limits.md
      - Changes: changes.md
  - Internals:
      - guarantees.md
      - safety.md
      - performance.md
      - formats.md
      - design.md
