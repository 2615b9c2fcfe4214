site_name: wamitrack
site_description: Finds, tracks and counts tiny vehicles in aerial and satellite video
# So that site/index.html opens from disk.
use_directory_urls: false
exclude_docs: "*.py*"
hooks: [docs/hooks.py]

theme:
  name: material
  font: false # they would come from Google
  features: [content.code.copy, navigation.footer, navigation.sections]
  palette:
    - {media: "(prefers-color-scheme: light)", scheme: default, primary: blue grey}
    - {media: "(prefers-color-scheme: dark)", scheme: slate, primary: blue grey}

# `--strict` fails on these warnings.
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true, toc_depth: 3}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          # The training folders are read from the root, where they lie.
          paths: [src, .]
          options:
            group_by_category: false
            heading_level: 3
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_if_no_docstring: true
            show_labels: false
            show_root_full_path: false
            show_root_heading: true
            show_signature_annotations: true
            show_source: false
            docstring_section_style: list
            docstring_options: {warn_missing_types: false}

nav:
  - Home: README.md
  - Tutorials: [tutorials/analyst.md, tutorials/engineer.md, tutorials/researcher.md]
  - Using it: [footage.md, detect.md, tracking.md, ground.md, traffic.md, report.md, follow.md, adapt.md, api.md, files.md]
  - Training it: [data.md, training.md, configs.md, fine-tuning.md, python-training.md, distributed.md, sweeps.md, scoring.md, wpafb.md]
  - Reference: [reference/commands.md, reference/python.md, reference/training.md, reference/configs.md, reference/internals.md]
  - About: [figures.md, model-card.md, methods.md, architecture.md, CONTRIBUTING.md, CHANGELOG.md]
