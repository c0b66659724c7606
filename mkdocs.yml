site_name: twinbayes
site_description: Bayesian results computed twice, with a verdict
strict: true
theme:
  name: readthedocs
  highlightjs: false
  navigation_depth: 3
extra_css: [reference.css]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            preload_modules: [analytic, validation]
            docstring_style: numpy
            docstring_section_style: list
            # Signatures give the types, so docstrings do not repeat them.
            docstring_options: {warnings: false}
            filters: ["!^_"]
            unwrap_annotated: true
            extensions: [unpack_typeddict]
            group_by_category: false
            inherited_members: true
            members_order: source
            separate_signature: true
            show_attribute_values: false
            show_labels: false
            show_bases: false
            show_if_no_docstring: true
            show_root_heading: true
            show_signature_annotations: true
            show_source: false
            merge_init_into_class: true
validation:
  anchors: warn
  omitted_files: warn
nav:
  - index.md
  - Derive a posterior:
      - derive.md
      - questions.md
      - gallery.md
      - languages.md
  - Verify a result:
      - verify.md
      - claims.md
      - formulas.md
      - same.md
  - Use a conjugate family:
      - families.md
      - published.md
  - Test MCMC:
      - problems.md
      - draws.md
      - samplers.md
  - Interpret and share a verdict:
      - verdict.md
      - accuracy.md
      - ci.md
      - figures.md
  - Fit a model to a table:
      - classifier.md
      - networks.md
      - incomplete.md
      - hmm.md
      - hypotheses.md
  - Reference:
      - cli.md
      - python.md
      - input.md
      - formats.md
      - performance.md
      - limits.md
      - glossary.md
      - architecture.md
