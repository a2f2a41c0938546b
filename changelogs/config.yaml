---
title: kubetrain.core
changes_file: changelog.yaml
changes_format: combined
changelog_nice_yaml: true
changelog_sort: version
keep_fragments: false
mention_ancestor: true
new_plugins_after_name: removed_features
notesdir: fragments
output:
  - file: CHANGELOG.rst
    format: rst
prelude_section_name: release_summary
prelude_section_title: Release Summary
sanitize_changelog: true
trivial_section_name: trivial
use_fqcn: true
