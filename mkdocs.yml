site_name: twinbayes
site_description: Bayesian results computed twice, with a verdict
strict: true
theme:
  name: readthedocs
  highlightjs: false
validation:
  anchors: warn
  omitted_files: warn
nav:
  - index.md
  - Checking:
      - verify.md
      - ci.md
      - figures.md
      - verdict.md
      - families.md
  - Models:
      - classifier.md
      - networks.md
      - incomplete.md
      - hmm.md
      - hypotheses.md
      - input.md
  - Reference:
      - cli.md
      - python.md
      - formats.md
      - performance.md
      - limits.md
      - architecture.md
