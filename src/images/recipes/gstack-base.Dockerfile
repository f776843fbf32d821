# The browser's libraries are large and seldom change, so they have a layer apart from the pack's code.
ARG PARENT=sandy-base
FROM ${PARENT}
ARG REGISTRY
ENV PLAYWRIGHT_BROWSERS_PATH=/opt/skills/gstack/.browsers
RUN /usr/local/lib/sandy/with-build-ca npx --yes --cache /tmp/npm ${REGISTRY:+--registry "$REGISTRY"} \
    playwright install-deps chromium \
 && rm -rf /tmp/npm /var/lib/apt/lists/*
