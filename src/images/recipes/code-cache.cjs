// Makes V8's code cache for a bundle. sandy's build imports it. An image's Node runs it with `--eval`, on the guest.
const { createHash } = require('node:crypto');
const { readFileSync, statSync } = require('node:fs');
const { setFlagsFromString } = require('node:v8');
const { Script } = require('node:vm');

/** V8 checks a cache against the source's length and its own version only, so the name says more of both. */
function cacheName(source) {
  const hash = createHash('sha256').update(source).digest('hex').slice(0, 16);
  return { hash, node: `${process.version}-${statSync(process.execPath).size}` };
}

function codeCache(source, filename, laziness) {
  // Otherwise V8 would hand back the script that it compiled before.
  setFlagsFromString(`${laziness} --no-compilation-cache`);
  const script = new Script(source, { filename });
  // A cache is accepted only under the flags that were set when it was written.
  setFlagsFromString('--lazy --compilation-cache');
  return script.createCachedData();
}

module.exports = { cacheName, codeCache };

if (module.id === '[eval]') {
  const source = readFileSync(0, 'latin1');
  const { hash, node } = cacheName(source);
  process.stdout.write(`${hash}.${node} ${codeCache(source, 'guest.bundle.js', '--no-lazy').toString('base64')}`);
}
