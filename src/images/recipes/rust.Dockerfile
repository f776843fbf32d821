ARG PARENT=sandy-base
ARG SOURCE=rust
FROM ${SOURCE} AS source
FROM ${PARENT}
COPY --from=source /usr/local/rustup /usr/local/rustup
COPY --from=source /usr/local/cargo /usr/local/cargo
ENV RUSTUP_HOME=/usr/local/rustup PATH=/usr/local/cargo/bin:$PATH
