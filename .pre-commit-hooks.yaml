# Hooks for pre-commit. docs/guides/estate.md shows how to use them.
- id: modfetch-lock
  name: modfetch lock
  description: Bring each modfetch.lock.hcl in line with the sources and versions beside it.
  language: golang
  entry: modfetch lock --recursive
  # A change to a shared module or an included file concerns directories that did not change.
  pass_filenames: false
  files: \.(tf|tofu|hcl|tfvars)(\.json)?$

- id: modfetch-audit
  name: modfetch audit
  description: Check each lock entry against its origin, and apply the policy.
  language: golang
  entry: modfetch audit --recursive
  pass_filenames: false
  files: (^|/)modfetch\.(lock|policy)\.hcl$
