# `cargo image` builds an equivalent image with no daemon. Both stages must be of one Debian release.
FROM docker.io/library/rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
# For --version. Needed only where the context's .git is not a folder, as in a worktree.
ARG TOLLGATE_COMMIT
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/src/target \
    cargo build --release --locked --bin tollgate && cp target/release/tollgate /tollgate

FROM gcr.io/distroless/cc-debian12:nonroot
LABEL org.opencontainers.image.title="tollgate" \
      org.opencontainers.image.description="VM-aware quota for Kubernetes" \
      org.opencontainers.image.licenses="Apache-2.0"
COPY LICENSE /usr/share/doc/tollgate/LICENSE
COPY --from=build /tollgate /usr/bin/tollgate
USER 65532:65532
WORKDIR /
ENTRYPOINT ["/usr/bin/tollgate"]
