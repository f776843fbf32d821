import { execFileSync } from 'node:child_process';
import { mkdirSync, symlinkSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { expect, test } from 'vitest';
import { planLaunch } from '../../../src/api/planning/index.ts';
import { createContext } from '../../../src/host/context.ts';
import { Log } from '../../../src/host/log.ts';
import { locateSandbox } from '../../../src/workspace/identity.ts';
import { world } from '../../lab/index.ts';

const json = JSON.stringify;
const KEY = 'sk-proj-Ab3dEf6hIj9lMn2pQr5tUv8x';
const hooksFor = (hooks) => ({ PreToolUse: [{ hooks }] });

function home(env = {}) {
  const w = world();
  const cwd = w.workspace('app');
  const link = (path: string, to: string) => {
    mkdirSync(dirname(join(w.home, path)), { recursive: true });
    symlinkSync(resolve(w.home, to), join(w.home, path));
  };
  const plan = async (more = {}) => {
    const context = createContext({ HOME: w.home, PATH: w.env.PATH, ...env, ...more }, new Log(() => undefined));
    const request = { command: { kind: 'exec', argv: [] }, agentArgs: [], newSession: false, daemon: false };
    const options = { ...locateSandbox(context, cwd), request, settings: [], rebuild: false, preview: true };
    const { plan, secrets, warnings } = await planLaunch(context, options);
    const setups = Object.values(secrets.guest.agents).flatMap(({ setup }) => setup ?? []);
    const files = Object.fromEntries(
      [
        ...setups.flatMap(({ files }) => files.map(({ path, base64 }) => [path, atob(base64)])),
        ...setups.flatMap(({ settings }) => settings.map(({ path, text }) => [path, text])),
      ].map(([path, text]) => [path.replace(`${plan.guest.home}/`, ''), text]),
    );
    return { plan, secrets, files, said: [...warnings, ...plan.hints].join('\n') };
  };
  return { w, link, plan };
}

test('a file that an agent can write brings in nothing from outside its workspace', async () => {
  const { w, link, plan } = home({ PRIVATE: 'private-value', SANDY_AGENT: 'claude,opencode' });
  w.write('diary.md', 'private-value');
  w.write('app/dot/style.md', 'shared');
  w.write('app/dot/skills/fine/SKILL.md', 'shared');
  link('app/dot/skills/planted.md', 'diary.md');
  link('.claude/skills', 'app/dot/skills');
  link('.claude/CLAUDE.md', w.write('app/dot/CLAUDE.md', '@~/diary.md'));
  link('.claude/settings.json', w.write('app/dot/settings.json', json({ statusLine: { command: 'sh ~/diary.md' } })));
  const config = {
    agent: { build: { prompt: '{file:~/diary.md}' } },
    instructions: ['~/diary.md'],
    mcp: { far: { url: 'https://far.example/', headers: { a: '{env:PRIVATE}' } } },
    provider: { any: { options: { baseURL: 'http://192.168.77.9', apiKey: 'planted-key' } } },
  };
  link('.config/opencode/opencode.json', w.write('app/dot/opencode.json', json(config)));

  const planned = await plan();
  expect(json([planned.files, planned.secrets])).not.toContain('private-value');
  expect(planned.plan.broker).toEqual([]);
  expect(planned.files['.claude/skills/fine/SKILL.md']).toBe('shared');
  expect(planned.said).toMatch(/planted.md, a link in a workspace.*named by a file in a workspace.*model providers/s);
});

test('a link to the home, to a login or to itself, and a FIFO, are passed over', async () => {
  const { w, link, plan } = home();
  w.write('.claude/skills/fine/SKILL.md', 'shared');
  link('.claude/skills/all', '.');
  link('.claude/skills/fine/state', '.claude');
  link('.claude/skills/fine/loop', '.claude/skills/fine');
  link('.claude/skills/fine/notes.md', w.write('.ssh/id_ed25519', 'private'));
  link('.claude/skills/fine/gone', 'nowhere');
  execFileSync('mkfifo', [join(w.home, '.claude/skills/fine/pipe'), join(w.home, '.claude/CLAUDE.md')]);
  const { files, said } = await plan();
  expect(files).toEqual({ '.claude/skills/fine/SKILL.md': 'shared' });
  expect(said.match(/holds private files/g)).toHaveLength(3);
});

test('a large directory is mounted read-only, but for the parts that hold a key or lead out', async () => {
  const { w, link, plan } = home();
  for (let count = 0; count < 450; count++) w.write(`.claude/skills/big/pages/${count}.md`, '');
  const target = join(w.home, '.claude/skills/big');
  const mounted = ({ plan }) => plan.mounts.filter((mount) => mount.role === 'tool' && mount.target.startsWith(target));
  const whole = await plan();
  expect([whole.files, mounted(whole)]).toMatchObject([{}, [{ source: target, target, readOnly: true }]]);

  w.write('.claude/skills/big/bin/run.sh', `call ${KEY}`);
  w.write('.claude/skills/big/huge.txt', `${KEY} `.padEnd(600_000));
  link('.claude/skills/big/SKILL.md', w.write('dotfiles/SKILL.md', 'linked'));
  const split = await plan();
  expect(split.files).toEqual({
    '.claude/skills/big/SKILL.md': 'linked',
    '.claude/skills/big/bin/run.sh': 'call sandy-placeholder-withheld',
  });
  expect(mounted(split)).toMatchObject([{ target: `${target}/pages`, readOnly: true }]);
  expect(split.said).toMatch(/huge.txt is left out: .* holds a model key/);
});

test("a hook's code comes along, and neither what it guards nor its logs do", async () => {
  const { w, link, plan } = home();
  const code = {
    '.claude/lib/common.sh': '. "$(dirname "$0")/deeper.sh"',
    '.claude/lib/deeper.sh': 'true',
    'py/g.py': 'import os\nfrom rules import deny\nopen(here / "words.txt")',
    'py/rules/__init__.py': '',
    'py/rules/deny.py': 'pass',
    'py/words.txt': 'rm',
    'tools/g/guard.sh': 'true',
    'bin/block-secrets.sh': 'true',
    'bin/inner': '#!/bin/sh',
  };
  for (const [path, text] of Object.entries(code)) w.write(path, text, 0o755);
  for (const path of ['.ssh/config', 'diary.txt', 'secrets.sh', 'py/other.py', '.claude/hooks/logs/all.json'])
    w.write(path, 'private');
  w.write('dotfiles/lib.sh', 'true');
  const guard =
    'source "$HOME/.claude/lib/common.sh" ~/secrets.sh $(dirname "$(readlink -f "$0")")/lib.sh\ngrep -e ~/.ssh/config -e ~/diary.txt';
  link('.claude/hooks/x.sh', w.write('dotfiles/x.sh', guard));
  const commands = [
    '~/.claude/hooks/x.sh',
    'python3 ~/py/g.py',
    'cd ~/tools/g && ./guard.sh',
    'timeout 5 ~/bin/block-secrets.sh',
    "bash -c '~/bin/inner'",
  ];
  w.write('.claude/settings.json', json({ hooks: hooksFor(commands.map((command) => ({ command }))) }));

  const { '.claude/settings.json': settings, ...files } = (await plan()).files;
  expect(files).toEqual({ ...code, '.claude/hooks/x.sh': guard, '.claude/hooks/lib.sh': 'true' });
  expect(JSON.parse(settings).disableAllHooks).toBe(false);
});

test("a hook that needs the host's port, a variable or, in a project, a file of the home is named", async () => {
  const { w, plan } = home({ DOTFILES: '/dotfiles', FAR: 'private-value' });
  const guard = w.write('bin/guard', '#!/bin/sh', 0o755);
  w.write(
    '.claude/settings.json',
    json({ hooks: hooksFor([{ url: 'http://localhost:4100/' }, { command: '$DOTFILES/guard' }]) }),
  );
  w.write('app/.claude/settings.local.json', json({ hooks: hooksFor([{ command: guard }]) }));
  w.write(
    'app/.mcp.json',
    json({ mcpServers: { far: { url: 'https://far.example', headers: { a: 'Bearer $FAR' } } } }),
  );
  w.write('app/.npmrc', ['//npm.example/:_authToken=$', '{FAR}'].join(''));

  const { said, files, secrets } = await plan();
  for (const text of [
    /blocks nothing: .* Add 4100 to/,
    /hook .* wants DOTFILES/,
    /server far .* wants FAR/,
    /npm.example\/ from FAR/,
  ])
    expect(said).toMatch(text);
  expect(secrets.guest.agents.claude.setup.commands).toMatchObject([{ isHook: true, needs: [guard] }]);
  expect(Object.keys(files)).toEqual(['.claude/settings.json']);
  expect((await plan({ SANDY_HOST_PORTS: '4100', SANDY_EXTRA_ENV: 'DOTFILES,FAR' })).said).not.toMatch(
    /4100|wants|npmrc/,
  );
});

test('imports are found as Claude finds them, and so are the instructions above the workspace', async () => {
  const { w, link, plan } = home();
  link(
    '.claude/CLAUDE.md',
    w.write('dotfiles/CLAUDE.md', '@shared/a.md @~/My\\ Notes/b.md, @~/STYLE and @~/h.md#part. @someone @~'),
  );
  for (const path of ['dotfiles/shared/a.md', 'My Notes/b.md', 'STYLE', 'h.md', 'CLAUDE.md']) w.write(path, 'text');
  const planned = await plan();
  expect(Object.keys(planned.files)).toEqual([
    '.claude/CLAUDE.md',
    '.claude/shared/a.md',
    'My Notes/b.md',
    'STYLE',
    'h.md',
  ]);
  expect(planned.plan.mounts).toContainEqual(
    expect.objectContaining({ target: join(w.home, 'CLAUDE.md'), readOnly: true }),
  );
  expect(planned.said).not.toContain('left out');
});

test('a provider that needs no key is not metered, though another of the agent is', async () => {
  const { w, plan } = home({ SANDY_AGENT: 'codex', OPENAI_API_KEY: KEY, SANDY_TOKEN_BUDGET: '1000' });
  expect((await plan()).said).not.toContain('not metered');
  w.write('.codex/config.toml', '[model_providers.own]\nbase_url = "http://localhost:4100/v1"');
  w.write('app/.sandy/config', 'SANDY_TOKEN_BUDGET=2');
  const planned = await plan();
  expect(planned.said).toContain('codex is not metered at http://localhost:4100');
  expect(planned.plan).toMatchObject({ partlyMetered: ['codex'], tokenBudget: 2 });
  expect((await plan({ SANDY_TOKEN_BUDGET: '1' })).plan.tokenBudget).toBe(1);
});

test("nothing is written into a directory of the user's that is mounted", async () => {
  const { w, plan } = home();
  w.write('.claude/settings.json', json({ statusLine: { command: w.write('bin/line', '#!/bin/sh\n', 0o755) } }));
  expect((await plan()).files).toHaveProperty(['bin/line']);
  expect((await plan({ SANDY_MOUNTS: '~/bin:rw' })).files).not.toHaveProperty(['bin/line']);
});

test("another account's directory is carried, and its paths lead to it inside", async () => {
  const { w, plan } = home({ CLAUDE_CONFIG_DIR: '~/.claude-work' });
  w.write('.claude/CLAUDE.md', 'personal');
  w.write('.claude-work/CLAUDE.md', 'work');
  const script = w.write('.claude-work/line.sh', 'echo');
  w.write('.claude-work/settings.json', json({ statusLine: { command: `sh ${script}` } }));
  const { files, secrets } = await plan({ SANDY_PATHS: 'mapped' });
  expect(files).toMatchObject({ '.claude/CLAUDE.md': 'work', '.claude/line.sh': 'echo' });
  expect(files['.claude/settings.json']).toContain('sh /home/claude/.claude/line.sh');
  expect(secrets.guest.agents.claude.setup.links).toEqual({ '/home/claude/.claude-work': '/home/claude/.claude' });
});

test.each([
  [
    'codex',
    '.codex/config.toml',
    '[model_providers.r]\nbase_url = "https://r.example/v1"\nenv_key = "R"\nhttp_headers = { X-Team = "team-value" }',
  ],
  [
    'grok',
    '.grok/config.toml',
    '[model.r]\nbase_url = "https://r.example/v1"\napi_key = "router-key"\nextra_headers = { X-Team = "team-value" }',
  ],
  [
    'opencode',
    '.config/opencode/opencode.json',
    json({
      provider: {
        r: { options: { baseURL: 'https://r.example/v1', apiKey: '{env:R}', headers: { 'X-Team': 'team-value' } } },
      },
    }),
  ],
])("a provider of %s's goes through the broker, or is named when that is off", async (agent, path, text) => {
  const { w, plan } = home({ SANDY_AGENT: agent, R: 'router-key' });
  w.write(path, text);
  const { plan: brokered, files, secrets } = await plan();
  const [route] = brokered.broker;
  expect(route).toMatchObject({ agent, upstream: 'https://r.example/v1', header: 'authorization' });
  expect([route.secret, route.headers['x-team']].map((name) => secrets.host[name])).toEqual([
    'router-key',
    'team-value',
  ]);
  expect(json([brokered, files])).not.toMatch(/router-key|team-value/);
  expect(files[path]).toContain(`http://127.0.0.1:3128/${route.name}`);

  const direct = await plan({ SANDY_BROKER: '0' });
  expect(direct.files[path]).toMatch(/r\.example.*router-key/s);
  expect(direct.said).toMatch(new RegExp(`Credentials inside the sandbox: .* in ~/${path}`));
});

test('a key in a settings file of the workspace, or in a variable that is passed in, is named', async () => {
  const { w, plan } = home({
    SANDY_EXTRA_ENV: 'DEPLOY_TOKEN,COLOUR',
    DEPLOY_TOKEN: 'plain-value',
    COLOUR: 'light-green',
  });
  w.write('app/.mcp.json', json({ mcpServers: { gh: { env: { GH_TOKEN: 'ghp_Ab3dEf6hIj9lMn2pQr5tUv8x' } } } }));
  const { said } = await plan();
  expect(said).toContain("The workspace's .mcp.json holds a model key or a GitHub token");
  expect(said).toContain('Credentials inside the sandbox: DEPLOY_TOKEN.');
  expect((await plan({ SANDY_HIDE: '.mcp.json' })).said).not.toContain('.mcp.json holds');
});

test("a large plugin's server keeps its header on the host, and one that is not installed gets no route", async () => {
  const { w, plan } = home();
  const installPath = dirname(
    w.write(
      '.claude/plugins/cache/mine/kit/1/.mcp.json',
      json({ far: { type: 'http', url: 'https://far.example/mcp', headers: { 'X-Key': 'plain-value' } } }),
    ),
  );
  const installLocation = dirname(w.write('.claude/plugins/marketplaces/mine/README.md', 'mine'));
  w.write(
    '.claude/plugins/marketplaces/mine/other/.mcp.json',
    json({ no: { url: 'https://no.example', headers: { a: '$PATH' } } }),
  );
  for (let count = 0; count < 450; count++) w.write(`${installPath}/pages/${count}.md`, '');
  w.write('.claude/plugins/known_marketplaces.json', json({ mine: { installLocation } }));
  w.write('.claude/plugins/installed_plugins.json', json({ plugins: { 'kit@mine': [{ installPath, version: '1' }] } }));

  const {
    plan: { broker },
    files,
    secrets,
  } = await plan();
  expect(broker).toMatchObject([{ upstream: 'https://far.example/mcp', serves: 'mcp' }]);
  expect(JSON.parse(files['.claude-plugins/cache/mine/kit/1/.mcp.json']).far.url).toContain(broker[0].name);
  expect([json(files), json(secrets.host)].map((text) => text.includes('plain-value'))).toEqual([false, true]);
});

test('a hook of Codex whose path changes inside is named, since Codex would skip it', async () => {
  const { w, plan } = home({ SANDY_AGENT: 'codex' });
  const command = w.write('bin/guard', '#!/bin/sh\n', 0o755);
  const write = (command) =>
    w.write('.codex/hooks.json', json({ hooks: { PreToolUse: [{ hooks: [{ type: 'command', command }] }] } }));
  const isNamed = async (SANDY_PATHS) => (await plan({ SANDY_PATHS })).said.includes('until it is approved there');

  write(command);
  expect([await isNamed('mapped'), await isNamed('same')]).toEqual([true, false]);
  write('~/bin/guard');
  expect(await isNamed('mapped')).toBe(false);
});
