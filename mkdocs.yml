site_name: ctcasr
site_dir: build/site
strict: true

theme:
  name: mkdocs
  nav_style: dark
  highlightjs: false  # It would be fetched from another site.

markdown_extensions:
  - toc: {permalink: true}

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - Start:
      - index.md
      - install.md
      - getting-started.md
      - recipes.md
  - Train:
      - new-language.md
      - fine-tuning.md
      - growing.md
      - noise.md
      - imperfect-transcripts.md
  - Use:
      - transcribing.md
      - aligning.md
      - phone-alignment.md
      - searching.md
      - voice-commands.md
      - streaming.md
      - serving.md
      - deploying.md
  - Data:
      - data.md
      - manifests.md
      - folders.md
      - annotations.md
      - text.md
  - Research:
      - research.md
      - training.md
      - scaling.md
      - gpu.md
      - ctc.md
      - loss.md
      - decoding.md
      - pyctcdecode.md
      - language-models.md
  - Reference:
      - commands.md
      - settings.md
      - api.md
      - figures.md
