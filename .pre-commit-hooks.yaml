# A header's hint depends on every file that includes it, so the files go to one process.
- id: neurovec
  name: neurovec
  description: Add and refresh clang loop hints
  entry: neurovec annotate --any-cpu
  language: python
  files: &sources \.(c|cc|cp|cpp|cxx|c\+\+|C|CPP|h|hh|hpp|hxx|h\+\+|H|inl|ipp|tpp|tcc|inc)$
  require_serial: true
- id: neurovec-check
  name: neurovec --check
  description: Fail if a clang loop hint is missing or stale
  entry: neurovec annotate --any-cpu --check
  language: python
  files: *sources
  require_serial: true
