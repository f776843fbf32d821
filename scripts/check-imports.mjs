// Fails when an import runs against the direction of the layers.
import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';

const BASE = ['shared'];
const HOST = [...BASE, 'host', 'untrusted'];
const SESSION = [
  ...HOST,
  'link',
  'config',
  'workspace',
  'agents',
  'facts',
  'plan',
  'images',
  'engines',
  'gateway',
  'handoff',
  'channels',
];

/** For each folder, the others whose code it may run. */
const MAY_IMPORT = {
  shared: [],
  link: BASE,
  agents: BASE,
  guest: [...BASE, 'link', 'agents'],
  host: BASE,
  untrusted: [...BASE, 'host'],
  config: HOST,
  workspace: HOST,
  images: [...HOST, 'gateway', 'config'],
  channels: [...HOST, 'gateway'],
  gateway: [...HOST, 'link'],
  handoff: [...HOST, 'workspace'],
  engines: [...HOST, 'images', 'workspace'],
  facts: [...HOST, 'config', 'workspace', 'agents', 'gateway', 'handoff', 'images'],
  plan: [...HOST, 'link', 'config', 'workspace', 'agents', 'gateway', 'handoff', 'images'],
  session: SESSION,
  routes: [...BASE, 'host'],
  peer: [...HOST, 'handoff', 'workspace', 'agents', 'routes'],
  demo: [...SESSION, 'session'],
  'self-test': [...SESSION, 'session'],
  cli: [...SESSION, 'session', 'demo', 'self-test'],
};
/** The one file of an agent's that only `sandy-peer` loads, and so the one that may use the host's parts. */
const AGENT_ROUTE = /^agents\/\w+\/route\.ts$/;
/** Types leave no code behind, so the parts may share them. They still never come from a layer above. */
const UPPER_LAYERS = ['cli', 'peer', 'demo', 'self-test', 'session', 'guest'];

const source = process.argv[2] ?? join(import.meta.dirname, '../src');
const faults = readdirSync(source, { recursive: true })
  .filter((file) => file.endsWith('.ts'))
  .flatMap((file) => {
    const from = file.split('/')[0];
    const mayImport = AGENT_ROUTE.test(file) ? ['routes', ...MAY_IMPORT.routes] : MAY_IMPORT[from];
    const text = readFileSync(join(source, file), 'utf8');
    const imports = text.matchAll(/^(?:import|export)( type)?\s[^;]*?'(\.[^']*)';|import\('(\.[^']*)'\)/gm);
    return [...imports].flatMap(([, typeOnly, fixed, lazy]) => {
      const to = join(dirname(file), fixed ?? lazy).split('/')[0];
      const allowed = to === from || mayImport?.includes(to) || (typeOnly && !UPPER_LAYERS.includes(to));
      return allowed ? [] : [`src/${file}: ${from} may not import ${to}`];
    });
  });

for (const fault of faults) console.error(fault);
process.exitCode = faults.length > 0 ? 1 : 0;
