# See docs/releasing.md. CI builds with the same flags, tags and CGO setting, so
# that its steps share the compiled cloud SDKs: change .ci/run when they change here.
version: 2
project_name: modfetch

builds:
  - main: ./cmd/modfetch
    env: [CGO_ENABLED=0]
    flags: [-trimpath]
    tags: [disable_grpc_modules]
    ldflags: ["-s -w -X main.version={{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"
    # On one line, which .ci/run reads and rewrites.
    targets: [linux_amd64, linux_arm64, darwin_amd64, darwin_arm64, windows_amd64, windows_arm64]
    hooks:
      post:
        # Each platform links different modules, so each gets its own notices.
        - go -C tools run ./notices .. "{{ .Path }}" "{{ dir .Path }}/THIRD_PARTY_NOTICES.txt"

archives:
  - name_template: "{{ .ProjectName }}_{{ .Version }}_{{ .Os }}_{{ .Arch }}"
    formats: [tar.gz]
    format_overrides:
      - goos: windows
        formats: [zip]
    files:
      - README.md
      - CONTRIBUTING.md
      - docs/*
      - src: "{{ dir .ArtifactPath }}/THIRD_PARTY_NOTICES.txt"
        strip_parent: true
      - src: cmd/modfetch/internal/cli/completions/*
        dst: completions
        strip_parent: true

checksum:
  name_template: checksums.txt

# The packages are left in dist/. Nothing is uploaded.
release:
  disable: true
changelog:
  disable: true
