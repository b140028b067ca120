# `pre-commit install` makes git run the project's own lint command before each commit.
repos:
  - repo: local
    hooks:
      - id: lint
        name: ruff, mypy and import-linter
        entry: scripts/lint
        language: script
        files: (\.py|^pyproject\.toml)$
        pass_filenames: false
