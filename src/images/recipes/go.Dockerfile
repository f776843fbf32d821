ARG PARENT=sandy-base
ARG SOURCE=docker.io/library/golang
FROM ${SOURCE} AS source
FROM ${PARENT}
COPY --from=source /usr/local/go /usr/local/go
ENV PATH=/usr/local/go/bin:$PATH
