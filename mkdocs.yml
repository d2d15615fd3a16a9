site_name: ctcasr
site_dir: build/site
strict: true

theme:
  name: mkdocs
  highlightjs: false  # It would be fetched from another site.

markdown_extensions:
  - toc: {permalink: true}

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - Start here:
      - index.md
      - install.md
      - getting-started.md
      - recipes.md
  - Train a model:
      - new-language.md
      - fine-tuning.md
      - growing.md
      - noise.md
      - imperfect-transcripts.md
  - Use a model:
      - transcribing.md
      - aligning.md
      - voice-commands.md
      - streaming.md
      - serving.md
      - deploying.md
  - Prepare your data:
      - data.md
      - manifests.md
      - folders.md
      - annotations.md
      - text.md
  - Do research:
      - research.md
      - training.md
      - scaling.md
      - gpu.md
      - ctc.md
      - loss.md
      - decoding.md
      - language-models.md
  - Reference:
      - commands.md
      - settings.md
      - api.md
      - figures.md
