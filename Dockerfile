FROM golang:1.26 AS build
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/go/pkg/mod \
    --mount=type=cache,target=/root/.cache/go-build \
    CGO_ENABLED=0 go build -trimpath -o /ctcast ./cmd/ctcast

# Root certificates and a user without privileges; no shell.
FROM gcr.io/distroless/static-debian13:nonroot
COPY --from=build /ctcast /usr/local/bin/ctcast
ENTRYPOINT ["/usr/local/bin/ctcast"]
CMD ["run"]
