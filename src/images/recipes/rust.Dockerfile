ARG PARENT=sandy-base
ARG SOURCE=docker.io/library/rust
FROM ${SOURCE} AS source
FROM ${PARENT}
COPY --from=source /usr/local/rustup /usr/local/rustup
COPY --from=source /usr/local/cargo /usr/local/cargo
ENV RUSTUP_HOME=/usr/local/rustup PATH=/usr/local/cargo/bin:$PATH

# The makers' image has rustup's minimal profile.
RUN CARGO_HOME=/usr/local/cargo /usr/local/lib/sandy/with-build-ca rustup component add clippy rustfmt \
 || echo 'sandy: clippy and rustfmt could not be installed, so this image lacks them. sandy --rebuild tries again.'
