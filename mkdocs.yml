site_name: softlabel
theme: readthedocs
nav:
  - index.md
  - Using it:
      - tutorial.md
      - data-files.md
      - inputs.md
      - text-and-images.md
      - pairs.md
      - deciding.md
      - compare.md
      - annotators.md
      - opinions.md
      - judges.md
      - review.md
      - methods.md
      - auto.md
      - deploying.md
      - ecosystem.md
      - enhancement.md
      - from-pyldl.md
      - extending.md
  - The papers:
      - datasets.md
      - theory.md
      - reproduction.md
      - field.md
  - Reference:
      - commands.md
      - api.md
      - model-files.md
      - performance.md
not_in_nav: /results/
markdown_extensions:
  - tables
  - fenced_code
validation:
  anchors: warn
  omitted_files: warn
plugins:
  - search
  - cyclopts
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: google
            filters: ["!^_"]
            heading_level: 3
            merge_init_into_class: true
            show_root_heading: true
            show_root_full_path: false
            show_source: false
