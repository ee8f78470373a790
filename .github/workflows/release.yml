name: Release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+", "v[0-9]+.[0-9]+.[0-9]+-*"]

permissions: {}

jobs:
  vulnerabilities:
    uses: ./.github/workflows/vulnerabilities.yml
    permissions:
      contents: read

  files:
    name: Draft a release with the archives, the packages and the chart
    needs: vulnerabilities
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
          fetch-depth: 0 # the notes begin at the previous tag
      - uses: actions/setup-go@v5
        with:
          go-version: "1.26"
          check-latest: true
          cache: false # a release uses nothing that another run has left
      - name: Install GoReleaser and Helm
        run: |
          tools=$(.ci/install-release-tools)
          eval "$tools"
          echo "$CTCAST_TEST_RELEASE_TOOLS" >>"$GITHUB_PATH"
      - run: IMAGE_REPOSITORY="ghcr.io/${GITHUB_REPOSITORY,,}" goreleaser release --timeout 80m
        env:
          GITHUB_TOKEN: ${{ github.token }}
          GORELEASER_CURRENT_TAG: ${{ github.ref_name }}
      - uses: actions/upload-artifact@v4
        with:
          name: chart
          path: build/chart/*.tgz
          if-no-files-found: error

  images:
    name: Push the images and the chart
    needs: files
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    permissions:
      contents: read
      packages: write
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      # Go cross-compiles. Only the ODBC image's apt-get runs under emulation.
      - uses: docker/setup-qemu-action@v3
      - uses: docker/setup-buildx-action@v3
      - uses: docker/login-action@v3
        with:
          registry: ghcr.io
          username: ${{ github.actor }}
          password: ${{ github.token }}
      - name: Build and push the images
        run: |
          image=ghcr.io/${GITHUB_REPOSITORY,,}:$GITHUB_REF_NAME
          flags=(--pull --push --platform "linux/amd64,linux/arm64"
            --build-arg "VERSION=$GITHUB_REF_NAME" --build-arg "COMMIT=$(git rev-parse HEAD)"
            --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY")
          docker buildx build "${flags[@]}" --tag "$image" .
          docker buildx build "${flags[@]}" --tag "$image-odbc" --target odbc .
      - uses: actions/download-artifact@v4
        with:
          name: chart
          path: build/chart
      # Helm uses Docker's login.
      - run: helm push build/chart/*.tgz "oci://ghcr.io/${GITHUB_REPOSITORY_OWNER,,}/charts"
