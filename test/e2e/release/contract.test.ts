// Each release's flags, config keys, JSON fields and exit codes are frozen in a fixture. This build may only add to them.
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { prettyJson } from '../../../src/shared/json.ts';
import { DOCKER, on, until, type World, world } from '../../lab/index.ts';
import { about, recordingInbox, UNKNOWN_ID } from '../peer/kit.ts';
import { type Build, buildRelease, CURRENT, FIXTURES, RELEASE } from './kit.ts';

const CONTRACTS = join(FIXTURES, 'releases');

/** Objects whose keys are data, such as the names of variables and the paths of files. */
const MAPS = /\.(env|files|secrets)$/;

/** By the title of a case, its facts, such as `exit 0` and `.handoffs[].id: string`. */
type Contract = Record<string, string[]>;

/** Every field, with its type. A null says nothing about the type. */
function fieldsOf(value: unknown, path = ''): string[] {
  if (value === null) return [path];
  if (Array.isArray(value)) return [path, `${path}: array`, ...value.flatMap((item) => fieldsOf(item, `${path}[]`))];
  if (typeof value !== 'object') return [path, `${path}: ${typeof value}`];
  const isMap = MAPS.test(path);
  return [path, ...Object.entries(value).flatMap(([key, item]) => fieldsOf(item, `${path}.${isMap ? '*' : key}`))];
}

/** For the fixture: without the bare name of a field that is also there with a type, or with fields of its own. */
function withoutImplied(facts: string[]): string[] {
  return facts.filter(
    (fact) => fact && !facts.some((other) => [`${fact}: `, `${fact}.`].some((it) => other.startsWith(it))),
  );
}

async function observe(w: World, build: Build): Promise<Contract> {
  const contract: Contract = {};
  const shop = w.workspace('shop', { git: true });
  const billing = w.workspace('billing');
  const record = async (title: string, argv: string[], options = {}) => {
    const { code, stdout } = await w.run(argv, { cwd: shop, ...options });
    // `handoff watch` prints one object a line.
    const texts = !stdout.startsWith('{') ? [] : stdout.startsWith('{\n') ? [stdout] : stdout.trim().split('\n');
    const values = texts.map((text) => JSON.parse(text));
    const reasons = values.flatMap(({ reason }) => (reason ? [`reason ${reason}`] : []));
    contract[title] = [`exit ${code}`, ...reasons, ...new Set(values.flatMap((value) => fieldsOf(value)).sort())];
    return values[0] ?? stdout;
  };
  const titleOf = (args: string[], note?: string) =>
    `${args.join(' ')}${note ? ` (${note})` : ''}`.replaceAll(w.home, '~').replace(/[0-9a-f-]{36}/g, 'ID');
  const sandy = (args: string[], note?: string, options = {}) =>
    record(titleOf(['sandy', ...args], note), [...build.sandy, ...args], options);
  const peer = (args: string[], note?: string, options = {}) =>
    record(titleOf(['sandy-peer', ...args], note), [...build.peer, ...args, '--json'], options);

  const schema = await sandy(['--print-schema']);
  contract.flags = schema.cli_flags.map(({ name, type }) => `${name}: ${type}`);
  contract.agents = schema.agents.map(({ name }) => name);
  contract['config keys'] = Object.values(schema.config)
    .flat()
    .flatMap(({ name, type, choices = [] }) => [`${name}: ${type}`, ...choices.map((choice) => `${name}=${choice}`)]);
  contract['sandy-peer flags'] = [...new Set<string>((await peer(['--help'])).match(/--[a-z][a-z-]+/g))];

  for (const flag of ['--print-version', '--version', '--help', '--print-protected-paths', '--list'])
    await sandy([flag]);
  // The plan has a registry only on a machine that names one.
  await sandy(['--print-plan'], undefined, { env: { npm_config_registry: 'https://registry.example.com/' } });
  for (const flag of ['--attach', '--stop']) await sandy([flag], 'not running');
  await sandy(['--allow', 'site.example.com'], 'not running');
  await sandy(['--agent', 'nobody', '-p', 'hi']);
  await sandy(['--handoffs', '--show', 'nothing']);
  await sandy([], 'no terminal');
  const configs = { valid: 'SANDY_CPUS=1\nSANDY_UNHEARD_OF=1\nSANDY_SSH=agent\n', invalid: 'SANDY_CPUS=many\n' };
  for (const [name, text] of Object.entries(configs))
    await sandy(['--validate-config', w.write(`${name}/.sandy/config`, text)]);
  await sandy(['--validate-config', join(w.home, 'missing')]);
  await sandy(['--doctor', '--json']);

  await peer(['handoff', 'list'], 'no ledger');
  await peer(['handoff', 'init']);
  await peer(['handoff', 'init'], 'again');
  const inbox = await recordingInbox(w, 'worker');
  const message = ['--to', 'worker', '--message', 'hello'];
  const id = (await peer(['handoff', 'prepare', ...message])).handoff.correlationId;
  await peer(['send', ...message, '--correlation-id', id, '--request-ack']);
  await peer(['send', ...message, '--correlation-id', id], 'spent');
  await peer(['ack', '--receipt', '-'], undefined, { input: await until(inbox.receipt) });
  await peer(about('wait', id, '--wait-for', 'acknowledged'));
  await peer(about('watch', id, '--watch-timeout', '1'));
  await peer(about('status', id));
  await peer(about('status', UNKNOWN_ID), 'unknown');
  await peer(['send', ...message, '--dry-run']);
  await peer(['send', '--to', 'nobody', '--message', 'hello']);
  await peer(['send', '--no-such-flag']);

  await w.model(() => ({ text: 'Hello' }));
  await w.host('site.example.com').serve((_, response) => response.end());
  await sandy(['--pair', billing]);
  await sandy(['--exec', 'sh', '-c', 'exit 7'], undefined, { cwd: billing });
  await sandy(['--start'], undefined, { env: { SANDY_EGRESS_STRICT: '1' } });
  await sandy(['--allow', 'site.example.com']);
  const traffic = 'curl -s site.example.com other.example.com >/dev/null';
  await sandy(['--exec', 'sh', '-c', `${traffic}; echo hi | sandy-handoff send --to billing --topic hi --json`]);
  await sandy(['--exec', 'sandy-handoff', 'targets', '--json']);
  await sandy(['--exec', 'cat', '/etc/sandy-session.json']);
  await sandy(['--exec', 'sh', '-c', 'kill -TERM $$']);
  await sandy(['-p', 'hi'], 'busy');
  await sandy(['--print-state']);
  await sandy(['--print-state', 'light']);
  await sandy(['--handoffs', '--json']);
  await peer(['list', '--with-target-generation']);
  await peer(['send', '--to', `sandy:${billing}`, '--message', 'hello']);
  await peer(['handoff', 'list']);
  await sandy(['--stop-all'], 'no terminal');
  await sandy(['--stop']);
  await sandy(['--egress', '--json']);
  for (const verb of ['compact', 'quarantine', 'archive']) await peer(['handoff', verb]);
  return contract;
}

function dockerWorld() {
  const w = on(DOCKER, world());
  w.defer(() => w.sandy(['--stop-all', '--yes']));
  return w;
}

test('this build has all that each release had', { timeout: 300_000 }, async () => {
  const latest = join(CONTRACTS, `${RELEASE}.json`);
  if (!existsSync(latest)) {
    const w = dockerWorld();
    const cases = Object.entries(await observe(w, await buildRelease(w)));
    mkdirSync(CONTRACTS, { recursive: true });
    writeFileSync(
      latest,
      prettyJson(Object.fromEntries(cases.map(([title, facts]) => [title, withoutImplied(facts)]))),
    );
    expect.soft(latest, 'The release had no contract. It is written now: commit it').toBeUndefined();
  }

  const current = await observe(dockerWorld(), CURRENT);
  const lost = readdirSync(CONTRACTS).flatMap((file) =>
    Object.entries<string[]>(JSON.parse(readFileSync(join(CONTRACTS, file), 'utf8'))).flatMap(([title, facts]) =>
      facts.filter((fact) => !current[title]?.includes(fact)).map((fact) => `${file}: ${title}: ${fact}`),
    ),
  );
  expect(lost).toEqual([]);
});
