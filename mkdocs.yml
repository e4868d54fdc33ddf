site_name: parzen
site_description: Exact, fast Parzen-window statistics with a scikit-learn interface
exclude_docs: "*.py"
theme:
  name: material
  font: false
  features: [navigation.sections, content.code.copy]
validation:
  omitted_files: warn
  anchors: warn
markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - pymdownx.snippets: { check_paths: true }
  - toc: { permalink: true, toc_depth: 3 }
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            # Importing an engine that was built for a wider processor would crash.
            allow_inspection: false
            docstring_style: numpy
            # scikit-learn's style lists several names on a line, and leaves types to the signature.
            docstring_options: { warnings: false }
            heading_level: 3
            inherited_members: true
            filters: ["!^_"]
            merge_init_into_class: true
            show_bases: false
            show_root_heading: true
            show_source: false
nav:
  - index.md
  - Guides: [guides/diagnose.md, guides/posterior.md, guides/intervals.md, guides/serve.md]
  - Classify and predict: [classifier.md, regressor.md, tables.md, evidence.md, uncertainty.md, condensing.md, smoothing.md]
  - Densities: [kde.md, density-tables.md, outliers.md]
  - More tools: [projection.md, descriptors.md, studies.md, dask.md]
  - Reference: [migrating.md, accuracy.md, api.md, Changelog: changelog.md]
  - Background: [benchmarks.md, gorunescu.md, ben-othman.md, architecture.md]
