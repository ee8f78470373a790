FROM --platform=$BUILDPLATFORM golang:1.26 AS source
WORKDIR /src
COPY . .
# The build has no .git, so it is told its version.
ARG VERSION COMMIT TARGETOS TARGETARCH
ENV CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH \
    STAMP="-X github.com/ctcast/ctcast/internal/version.release=$VERSION -X github.com/ctcast/ctcast/internal/version.commit=$COMMIT"

FROM source AS build-odbc
RUN --mount=type=cache,target=/go/pkg/mod \
    --mount=type=cache,target=/root/.cache/go-build \
    go build -trimpath -ldflags "$STAMP" -o /ctcast ./cmd/ctcast

# The ODBC binding needs the C library, which the default image lacks.
FROM source AS build-static
RUN --mount=type=cache,target=/go/pkg/mod \
    --mount=type=cache,target=/root/.cache/go-build \
    go build -trimpath -tags noodbc -ldflags "$STAMP" -o /ctcast ./cmd/ctcast

# With --target odbc: a base to which you add your database's ODBC driver.
FROM debian:13-slim AS odbc
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates libodbc2 && rm -rf /var/lib/apt/lists/*
COPY --from=build-odbc /ctcast /usr/local/bin/ctcast
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/ctcast"]
CMD ["run"]

# Root certificates and a user without privileges; no shell.
FROM gcr.io/distroless/static-debian13:nonroot
COPY --from=build-static /ctcast /usr/local/bin/ctcast
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/ctcast"]
CMD ["run"]
