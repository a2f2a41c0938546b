---
breaking_changes:
  - >-
    pvc_data - the code page of a zip's names is no longer guessed. Names that are valid UTF-8 are read so, and any other zip is
    refused until its source has ``name_encoding``; ``cp437`` gives the names that were guessed. Data that is loaded stays loaded.
    Add the option only when a load asks for it, since adding it loads the source again.
