// A preload for package managers on Node. Their connections to a private registry go to the proxy port in plain HTTP,
// where the broker adds TLS and the token. They still see the registry's own URLs, so a lock file is as on the host.
// Every Node program in the sandbox loads this, so it uses nothing that Node 14 lacks.
const PACKAGE_MANAGER = /(^|\/)(np[mx](-cli)?|pnp[mx]|yarn(pkg|-[\d.]+)?|corepack)(\.[cm]?js)?$/;

if (process.env.SANDY_NPM_BROKER && PACKAGE_MANAGER.test(process.argv[1] ?? '')) {
  const net = require('node:net');
  const tls = require('node:tls');
  const { proxy, origins, placeholders } = JSON.parse(process.env.SANDY_NPM_BROKER);
  const broker = { host: new URL(proxy).hostname, port: Number(new URL(proxy).port) };
  const isBrokered = (scheme, options) => {
    const origin = `${scheme}://${options?.host}:${options?.port}`.replace(scheme === 'https' ? /:443$/ : /:80$/, '');
    return !options?.socket && origins.includes(origin);
  };

  const connectTls = tls.connect;
  tls.connect = (...args) => {
    if (!isBrokered('https', args[0])) return connectTls(...args);
    const socket = net.connect(broker, () => socket.emit('secureConnect'));
    if (typeof args[1] === 'function') socket.once('secureConnect', args[1]);
    return Object.assign(socket, { authorized: true, encrypted: true });
  };

  const { connect } = net.Socket.prototype;
  net.Socket.prototype.connect = function (...args) {
    // `net.connect` passes its arguments on as one array.
    const list = Array.isArray(args[0]) ? args[0] : args;
    if (!this.encrypted && isBrokered('http', list[0])) list[0] = { ...list[0], ...broker };
    return connect.apply(this, args);
  };
  require('node:module').syncBuiltinESMExports();

  // These commands stop before any request unless npm sees a token. In the lowest layer, a project's own still wins.
  if (process.argv.some((word) => ['publish', 'whoami'].includes(word)) && !process.env.npm_config_globalconfig)
    process.env.npm_config_globalconfig = placeholders;
  // pnpm 11 needs no pnpmfile.cjs, and would note it in the lock file. Of the variable's two spellings it takes the last,
  // whereas a pnpm 12 that this process starts takes the one in capitals.
  delete process.env.pnpm_config_global_pnpmfile;
  process.env.pnpm_config_global_pnpmfile = '';
}
