// Plans as snapshots. The default plan is stored whole, and each other one as its difference from that.
// After a change that is meant, run: npx vitest run --project integration plans --update
import { expect, test } from 'vitest';
import { selectAgents } from '../../src/agents/index.ts';
import { configFrom } from '../../src/config/load.ts';
import { DEFAULT_REGISTRY } from '../../src/config/npm-settings.ts';
import type { Facts } from '../../src/facts/index.ts';
import type { ProtectionFacts } from '../../src/facts/protection.ts';
import { Log } from '../../src/host/log.ts';
import { type LaunchRequest, makePlan, type Planned } from '../../src/plan/index.ts';
import { GuardList } from '../../src/protection/guards.ts';
import type { Mount } from '../../src/shared/mounts.ts';
import { FULL_VERSION } from '../../src/shared/release.ts';
import { identifySandbox } from '../../src/store/identity.ts';

const [USER_HOME, HOME, SHOP] = ['/home/ada', '/home/ada/.sandy', '/home/ada/shop'];
const KEYS = { ANTHROPIC_API_KEY: 'dummy-anthropic-key-0123', OPENAI_API_KEY: 'dummy-openai-key-0123' };
const ADA = { name: 'Ada', email: 'ada@example.com' };

const NO_REPOSITORY: ProtectionFacts = {
  guards: new GuardList([SHOP]).guards,
  ...{ shares: [], mounted: [], repositories: [], generatedHooks: [], worktreeRecord: undefined, warnings: [] },
  git: {
    identity: ADA,
    jujutsu: ADA,
    signs: false,
    settings: [],
    files: [],
    hasExtensions: false,
    missingHooks: undefined,
    warnings: [],
  },
};

const FACTS: Facts = {
  sandbox: identifySandbox(SHOP),
  workspace: { path: SHOP, typedPath: SHOP, sandboxPath: SHOP },
  ...{ home: HOME, userHome: USER_HOME, sandboxHome: USER_HOME, homeAliases: ['/home/claude'] },
  ...{ user: { uid: 1000, gid: 1000 }, cpus: 8, memoryBytes: 16 * 1024 ** 3 },
  ...{ now: new Date('2030-01-02T03:04:05Z'), nonce: 'the-nonce', runId: 'the-run' },
  ...{ pnpmStore: undefined, timeZone: undefined, screenshots: undefined, userSettings: {}, agents: {} },
  npm: { scopes: {}, strictSsl: true, certificates: [], needLogin: [], preferences: {} },
  handoff: { peers: [], bareMarker: false, warnings: [] },
  network: { savedHosts: [] },
  image: { versions: { claude: '2.0.0', codex: '1.0.0' } },
  protection: NO_REPOSITORY,
};

const DOCS = { source: '/home/ada/docs', target: '/home/ada/docs', readOnly: true };
const REPOSITORY: ProtectionFacts = {
  ...NO_REPOSITORY,
  guards: {
    ...NO_REPOSITORY.guards,
    readOnly: [
      { path: `${SHOP}/.git/config`, role: 'config' },
      { path: `${SHOP}/.git/hooks`, role: 'runs' },
      { path: `${SHOP}/.github/workflows`, role: 'report' },
    ],
    masked: [{ path: `${SHOP}/.env`, kind: 'file' }],
    ...{ copied: [`${SHOP}/.sandy`], pinned: [`${SHOP}/.git`], gitFolders: [`${SHOP}/.git`], workTrees: [SHOP] },
  },
  repositories: [{ workTree: SHOP, gitDir: `${SHOP}/.git`, hasInfo: true, isInfoFree: false }],
  ...{ shares: [DOCS], mounted: [DOCS], venv: { path: `${SHOP}/.venv`, python: '3.12' } },
};

const ACME = 'https://npm.example.com/acme/';
const NPM_LOGINS: Partial<Facts> = {
  npm: { ...FACTS.npm, scopes: { '@acme': ACME }, needLogin: [ACME, 'https://mutual-tls.example.com/'] },
  network: {
    savedHosts: [],
    npmLogins: [ACME, DEFAULT_REGISTRY, 'http://localhost:4873/'].map((prefix) => ({
      prefix,
      scheme: 'Bearer',
      token: `token-of-${prefix}`,
    })),
  },
};

interface Launch {
  settings?: Record<string, string>;
  facts?: Partial<Facts>;
  request?: Partial<LaunchRequest>;
}

const LAUNCHES: Record<string, Launch> = {
  strict: {
    settings: {
      SANDY_EGRESS_STRICT: '1',
      SANDY_ALLOW_HOSTS: 'db.example.com:5432',
      SANDY_HOST_PORTS: '11434',
      SANDY_PORTS: '8080:3000',
    },
    facts: {
      network: { savedHosts: ['*.example.org'], github: { remoteUrls: ['git@github.com:ada/shop.git'], accounts: [] } },
    },
  },
  'no-isolation': { settings: { SANDY_EGRESS_NO_ISOLATION: '1', SANDY_BROKER: '0' } },
  repository: { facts: { protection: REPOSITORY } },
  'two-agents-with-a-peer': {
    settings: { SANDY_AGENT: 'claude,codex' },
    facts: {
      handoff: {
        ...FACTS.handoff,
        peers: [{ workspace: '/home/ada/api', sandbox: 'api-01234567', aliases: ['~/api'] }],
      },
    },
    request: { daemon: true },
  },
  'npm-logins': { facts: NPM_LOGINS },
  'mapped-paths': {
    facts: {
      workspace: { ...FACTS.workspace, sandboxPath: '/home/claude/shop' },
      sandboxHome: '/home/claude',
      homeAliases: [],
    },
  },
};

test('the default plan', async () => {
  await expect(linesOf(planOf({})).join('')).toMatchFileSnapshot('plans/default.txt');
});

test.each(Object.keys(LAUNCHES))('the plan for %s', async (name) => {
  const [usual, lines] = [linesOf(planOf({})), linesOf(planOf(LAUNCHES[name]))];
  const removed = usual.filter((line) => !lines.includes(line)).map((line) => `- ${line}`);
  const added = lines.filter((line) => !usual.includes(line)).map((line) => `+ ${line}`);
  await expect([...removed, ...added].join('')).toMatchFileSnapshot(`plans/${name}.txt`);
});

test.each(Object.keys(LAUNCHES))('the plan for %s holds no key, which travels beside it', (name) => {
  const { plan, secrets } = planOf(LAUNCHES[name]);
  expect(JSON.stringify(secrets)).toContain(KEYS.ANTHROPIC_API_KEY);
  for (const key of Object.values(KEYS)) expect(JSON.stringify(plan)).not.toContain(key);
});

test.for([
  ['codex', 'panes', '--continue', ['Codex']],
  ['gemini', 'headless', '-p go -c', ['Gemini CLI']],
  ['claude,codex', 'panes', '-c', ['Codex']],
  ['claude,codex', 'headless', '-p go --continue', []],
  ['codex', 'panes', '-c model=x', []],
  ['opencode', 'panes', '--continue', []],
])('%s, as %s with %s, warns that --continue is dropped for %j', ([SANDY_AGENT, kind, args, titles]) => {
  const request = { command: { kind }, agentArgs: args.split(' ') };
  const { warnings } = planOf({ settings: { SANDY_AGENT }, request });
  expect(warnings.flatMap((text) => /^(.*) has no --continue.*--resume/.exec(text)?.[1] ?? [])).toEqual(titles);
});

test("the public registry's token is lent to publish or for a scope, and a local one once its port is open", () => {
  const lent = (settings = {}, scopes = {}) =>
    planOf({ settings, facts: { ...NPM_LOGINS, npm: { ...FACTS.npm, scopes } } }).plan.network.npm?.logins.map(
      ({ prefix }) => prefix,
    );
  expect(lent()).toEqual([ACME]);
  expect(lent({ SANDY_NPM_TOKENS: 'publish' })).toEqual([ACME, DEFAULT_REGISTRY]);
  expect(lent({}, { '@acme': DEFAULT_REGISTRY })).toEqual([ACME, DEFAULT_REGISTRY]);
  expect(lent({ SANDY_HOST_PORTS: '4873' })).toEqual([ACME, 'http://localhost:4873/']);
});

test("an npm token is among the host's secrets alone, and the user's NODE_OPTIONS keeps npm on the broker", () => {
  const { plan, secrets } = planOf({ facts: { ...NPM_LOGINS, extraEnv: { NODE_OPTIONS: '--no-warnings' } } });
  expect(Object.values(secrets.host)).toContain(`token-of-${ACME}`);
  expect(JSON.stringify([plan, secrets.guest])).not.toContain('token-of-');
  expect(secrets.guest.env.NODE_OPTIONS).toBe(`${plan.guest.env.NODE_OPTIONS} --no-warnings`);
});

function planOf({ settings, facts, request }: Launch): Planned {
  const env = Object.entries({ ...KEYS, ...settings }).map(([name, text]) => ({ name, text, origin: 'the test' }));
  const sources = { host: [], workspace: [], env, gated: [], pending: [], approvals: [], problems: [] };
  const config = configFrom({ env: {}, home: HOME, userHome: USER_HOME, log: new Log() }, sources, { approved: false });
  return makePlan({
    config,
    facts: { ...FACTS, ...facts },
    request: { command: { kind: 'panes' }, agentArgs: [], newSession: false, daemon: false, ...request },
    agents: selectAgents(config.SANDY_AGENT),
  });
}

/** One line for each mount, and for each line of each other value. */
function linesOf({ plan: { mounts, ...rest }, warnings }: Planned): string[] {
  const lines = [...mounts.flatMap(mountLines), ...valueLines('', { ...rest, warnings })];
  return lines.map((line) => `${line.replaceAll(FULL_VERSION, 'VERSION')}\n`);
}

function mountLines(mount: Mount): string[] {
  const head = `mount ${mount.role} ${mount.target}`;
  if (mount.kind === 'tmpfs') return [`${head} tmpfs ${mount.sizeBytes}`];
  if (mount.kind === 'file') return valueLines(`${head} file`, mount.content);
  const { kind: _kind, role: _role, target: _target, source, readOnly, ...more } = mount;
  return [
    `${head} ${readOnly ? 'ro' : 'rw'} ${source}`.concat(
      Object.keys(more).length > 0 ? ` ${JSON.stringify(more)}` : '',
    ),
  ];
}

function valueLines(path: string, value: unknown): string[] {
  if (value === undefined) return [];
  if (typeof value !== 'object' || value === null)
    return String(value)
      .trimEnd()
      .split('\n')
      .map((line) => `${path}: ${line}`.trimEnd());
  if (Array.isArray(value) && value.every((item) => typeof item !== 'object'))
    return [`${path}: ${JSON.stringify(value)}`];
  if (path === 'guest.gitConfig') return Object.values(value).map((setting) => `${path}: ${setting.join('=')}`);
  return Object.entries(value).flatMap(([key, inner]) => valueLines(path ? `${path}.${key}` : key, inner));
}
