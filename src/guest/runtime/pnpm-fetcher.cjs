// The half of pnpmfile.cjs that downloads tarballs. It exports no hooks, so pnpm puts no checksum of it in a lock file.
const { origins = [] } = JSON.parse(process.env.SANDY_NPM_BROKER ?? '{}');

const isBrokered = (url) => URL.canParse(url) && origins.includes(new URL(url).origin);
const asPlainHttp = (url) => (isBrokered(url) ? url.replace(/^https:/, 'http:') : url);

const fetcher = {
  canFetch: (_id, { tarball }) => isBrokered(tarball),
  fetch: (store, resolution, options, builtIn) =>
    builtIn.remoteTarball(store, { ...resolution, tarball: asPlainHttp(resolution.tarball) }, options),
};

module.exports = { fetchers: [fetcher], asPlainHttp };
