ARG PARENT=sandy-base
FROM ${PARENT}
ARG VERSION
ARG REGISTRY
COPY source.tar.gz /tmp/
WORKDIR /opt/skills/gstack
# Each Playwright release runs only its own build of the browser, so the pack's pinned one fetches it.
RUN tar -xzf /tmp/source.tar.gz --strip-components=1 --no-same-owner \
 && /usr/local/lib/sandy/with-build-ca env ${REGISTRY:+NPM_CONFIG_REGISTRY="$REGISTRY"} \
    sh -c '(bun install --frozen-lockfile || bun install) && bun run build \
    && node_modules/.bin/playwright install chromium' \
 && mkdir -p browse/dist && echo "$VERSION" >browse/dist/.version \
 && chmod +x bin/* && rm -rf /tmp/source.tar.gz /root/.bun
