ARG PARENT=sandy-base
ARG SOURCE=docker.io/oven/bun
FROM ${SOURCE} AS source
FROM ${PARENT}
COPY --from=source /usr/local/bin/bun /usr/local/bin/bun
RUN ln -s bun /usr/local/bin/bunx
