ARG PARENT=sandy-base
ARG SOURCE=ghcr.io/astral-sh/uv
FROM ${SOURCE} AS source
FROM ${PARENT}
COPY --from=source /uv /uvx /usr/local/bin/

# The libraries are synthkit's.
RUN /usr/local/lib/sandy/install-debian python3-pip python3-venv python-is-python3 \
    libcairo2 libgdk-pixbuf-2.0-0 libpango-1.0-0 libpangoft2-1.0-0

RUN UV_TOOL_DIR=/opt/uv-tools UV_TOOL_BIN_DIR=/usr/local/bin \
    /usr/local/lib/sandy/with-build-ca uv tool install --no-cache --python /usr/bin/python3 synthkit \
 || echo 'sandy: synthkit could not be installed, so this image has no md2pdf. sandy --rebuild tries again.'
