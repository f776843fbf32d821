// Does for pnpm 12, a native program, what npm-preload.cjs does on Node: requests for a private registry go to the proxy
// port in plain HTTP. pnpm ignores the scheme when it decides whether a lock file needs a tarball's URL.
const FETCHER_FILE = require.resolve('./pnpm-fetcher.cjs');
const { fetchers, asPlainHttp } = require(FETCHER_FILE);
const { proxy, origins = [] } = JSON.parse(process.env.SANDY_NPM_BROKER ?? '{}');

function updateConfig(config) {
  const byScope = Object.entries(config.registriesByScope ?? {}).map(([scope, url]) => [scope, asPlainHttp(url)]);
  const hasOwnPnpmfile = [config.pnpmfile ?? []].flat().some((file) => file !== config.globalPnpmfile);
  return {
    ...config,
    httpProxy: proxy,
    // A registry that runs inside the sandbox is out of the proxy's reach.
    noProxy: ['localhost', '127.0.0.1'].filter((host) => !origins.some((url) => new URL(url).hostname === host)).join(),
    registry: asPlainHttp(config.registry),
    registriesByScope: Object.fromEntries(byScope),
    // Any loaded hook puts a checksum in the lock file. A project with a pnpmfile has one anyway, of its own files alone.
    ...(!hasOwnPnpmfile && { globalPnpmfile: null, pnpmfile: [FETCHER_FILE] }),
  };
}

/** Takes out the line by which pnpm records that a global pnpmfile was loaded. */
function afterAllResolved({ untrackedPnpmfileReadPackageHook: _, ...lockfile }) {
  return lockfile;
}

// pnpm 11 gets here only if a command has replaced NODE_OPTIONS. Hooks would then make it reject a frozen lock file.
const isPnpmOnNode = /(^|\/)pnp[mx](\.[cm]?js)?$/.test(process.argv[1] ?? '');
if (!isPnpmOnNode) module.exports = { hooks: { updateConfig, afterAllResolved }, fetchers };
