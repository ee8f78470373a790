# What a tag gives, apart from the images, which .github/workflows/release.yml builds.
# docs/start/install.md lists the files, and tells how to build them without a tag.
version: 2
project_name: ctcast

before:
  hooks:
    - .ci/package-chart {{ .Version }} {{ envOrDefault "IMAGE_REPOSITORY" "" }}

builds:
  - &build
    id: ctcast
    main: ./cmd/ctcast
    targets: [linux_amd64, linux_arm64, darwin_amd64, darwin_arm64, windows_amd64, windows_arm64]
    env: [CGO_ENABLED=0]
    flags: [-trimpath]
    ldflags:
      - -s -w
      - -X {{ .ModulePath }}/internal/version.release=v{{ .Version }}
      - -X {{ .ModulePath }}/internal/version.commit={{ .FullCommit }}
    mod_timestamp: "{{ .CommitTimestamp }}"
  # Without ODBC, the binary needs no C library.
  - <<: *build
    id: static
    targets: [linux_amd64, linux_arm64]
    tags: [noodbc]

archives:
  - &archive
    id: ctcast
    ids: [ctcast]
    name_template: ctcast_v{{ .Version }}_{{ .Os }}_{{ .Arch }}
    wrap_in_directory: true
    format_overrides:
      - {goos: windows, formats: [zip]}
    files:
      - LICENSE
      - "*.md"
      - docs/*.md
      - docs/**/*.md
      - docs/**/*.png
      - deploy/ctcast.service
      - deploy/prometheus/alerts.yaml
      - deploy/grafana/ctcast.json
  - <<: *archive
    id: static
    ids: [static]
    name_template: ctcast_v{{ .Version }}_{{ .Os }}_{{ .Arch }}_static

nfpms:
  - ids: [ctcast]
    formats: [deb, rpm]
    # Not the conventional name, whose ~ for a pre-release GitHub would change.
    file_name_template: ctcast_v{{ .Version }}_{{ .Os }}_{{ .Arch }}
    description: Publishes a database's change tables to Kafka, exactly once
    homepage: https://{{ .ModulePath }}
    maintainer: The ctcast project
    license: Apache-2.0
    section: database
    recommends: [ca-certificates]
    # The binary asks glibc for no versioned symbol, so any release of it will do.
    overrides:
      deb: {dependencies: [libc6], suggests: [libodbc2]}
      rpm: {dependencies: [glibc], suggests: [unixODBC]}
    contents:
      - {src: deploy/ctcast.service, dst: /usr/lib/systemd/system/ctcast.service, file_info: {mode: 0644}}
      - {dst: /etc/ctcast, type: dir, file_info: {mode: 0755}}
      # The unit's transient user reads the settings, and systemd reads the password.
      - {src: deploy/package/ctcast.yaml, dst: /etc/ctcast/ctcast.yaml, type: config|noreplace, file_info: {mode: 0644}}
      - {src: deploy/package/source-password, dst: /etc/ctcast/source-password, type: config|noreplace, file_info: {mode: 0600}}
      - {src: deploy/prometheus/alerts.yaml, dst: /usr/share/ctcast/alerts.yaml, file_info: {mode: 0644}}
      - {src: deploy/grafana/ctcast.json, dst: /usr/share/ctcast/dashboard.json, file_info: {mode: 0644}}
      - {src: LICENSE, dst: /usr/share/doc/ctcast/copyright, file_info: {mode: 0644}}
      - {src: CHANGELOG.md, dst: /usr/share/doc/ctcast/CHANGELOG.md, file_info: {mode: 0644}}
      - {src: "docs/**.{md,png}", dst: /usr/share/doc/ctcast/docs, file_info: {mode: 0644}}
    scripts:
      postinstall: deploy/package/postinstall
      preremove: deploy/package/preremove

checksum:
  name_template: SHA256SUMS
  extra_files: &chart
    - glob: build/chart/*.tgz

changelog:
  use: github-native

release:
  draft: true
  prerelease: auto
  extra_files: *chart
