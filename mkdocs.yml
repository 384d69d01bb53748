site_name: delegate
site_description: Leave coding agents working overnight, and trust what you read in the morning.
hooks: [scripts/site_files.py]
watch: [README.md, CHANGELOG.md]
not_in_nav: "*"
validation:
  links: {not_found: warn, anchors: warn, absolute_links: warn, unrecognized_links: warn}
theme:
  name: material
  font: false  # Readers' browsers call no other host.
  features: [content.code.copy, navigation.footer, navigation.sections]
  palette:
    - {media: "(prefers-color-scheme: light)", scheme: default, primary: black}
    - {media: "(prefers-color-scheme: dark)", scheme: slate, primary: black}
extra_css: [docs/site.css]
markdown_extensions: [pymdownx.superfences, {toc: {permalink: true}}]
nav:
  - Home: README.md
  - Contents: docs/README.md
  - Tutorials:
      - docs/tutorials/task.md
      - docs/tutorials/theory.md
      - docs/tutorials/campaign.md
      - docs/tutorials/chess.md
  - Agents and research:
      - docs/delegating.md
      - docs/agents.md
      - docs/pull-requests.md
      - docs/fleet.md
      - docs/campaigns.md
      - docs/dashboard.md
      - docs/sandbox.md
      - docs/research.md
  - Chess:
      - docs/data.md
      - docs/training.md
      - docs/selfplay.md
      - docs/engine.md
      - docs/arena.md
      - docs/scaling.md
      - docs/cloud.md
  - What to believe:
      - docs/trust.md
      - docs/statistics.md
      - docs/benchmarks.md
  - Reference:
      - docs/troubleshooting.md
      - docs/glossary.md
      - Commands: docs/reference/commands.md
      - Chess commands: docs/reference/chess-commands.md
      - Settings: docs/reference/settings.md
      - study.toml: docs/reference/studies.md
      - UCI options: docs/reference/uci.md
      - JSON results: docs/reference/results.md
      - docs/formats.md
      - docs/architecture.md
      - CHANGELOG.md
