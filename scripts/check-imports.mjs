// Fails when an import, of code or of a type, runs against the order of the layers.
import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';

/** From the bottom up. A folder may import only those before it. */
const LAYERS = [
  'shared',
  'handoff/format',
  'link',
  'host',
  'untrusted',
  'sync',
  'store',
  'config',
  'workspace',
  'protection',
  'checkpoints',
  'tasks',
  'agents',
  'guest',
  'gateway',
  'channels',
  'images',
  'handoff',
  'facts',
  'plan',
  'engines',
  'compat',
  'supervisor',
  'api',
  'cli',
];
/** The guest's bundle runs inside the sandbox, so it holds no code of the host's. */
const IN_GUEST = ['shared', 'handoff/format', 'link', 'untrusted', 'sync', 'agents', 'guest'];
/** The files under `agents/` that only the host loads. */
const DELIVERY = /^agents\/(delivery\/|\w+\/(route|delivery)\.ts$)/;

function layerOf(file) {
  return LAYERS.find((layer) => file.startsWith(`${layer}/`));
}

function isAllowed(file, target, typeOnly) {
  const [from, to] = [layerOf(file), layerOf(target)];
  if (from === to) return true;
  if (!to || to === 'guest' || LAYERS.indexOf(to) > LAYERS.indexOf(from)) return false;
  return typeOnly || !IN_GUEST.includes(from) || DELIVERY.test(file) || IN_GUEST.includes(to);
}

const source = process.argv[2] ?? join(import.meta.dirname, '../src');
const faults = readdirSync(source, { recursive: true })
  .filter((file) => file.endsWith('.ts'))
  .flatMap((file) => {
    const text = readFileSync(join(source, file), 'utf8');
    const imports = text.matchAll(/^(?:import|export)( type)?\s[^;]*?'(\.[^']*)';|import\('(\.[^']*)'\)/gm);
    return [...imports]
      .map(([, typeOnly, fixed, lazy]) => [join(dirname(file), fixed ?? lazy), typeOnly])
      .filter(([target, typeOnly]) => !isAllowed(file, target, typeOnly))
      .map(([target]) => `src/${file} may not import src/${target}`);
  });

for (const fault of faults) console.error(fault);
process.exitCode = faults.length > 0 ? 1 : 0;
