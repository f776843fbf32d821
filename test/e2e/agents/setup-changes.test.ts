import { existsSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { NATIVE, NATIVE_USER, on, PODMAN, USER_SETUPS } from '../../lab/engines.ts';
import { world } from '../../lab/index.ts';
import { inside } from '../handoff/kit.ts';
import { dotfile, remoteServer } from './setup-kit.ts';

const json = JSON.stringify;
const hooksFor = (...commands) => ({
  PreToolUse: [{ matcher: 'Bash', hooks: commands.map((command) => ({ type: 'command', command })) }],
});

test.for([NATIVE_USER, USER_SETUPS[0], PODMAN])(
  'a hook blocks, and the host keeps its files, on $name',
  async (setup) => {
    const w = world();
    const cwd = w.workspace('app', { files: { '.claude/settings.local.json': json({ sandbox: { enabled: true } }) } });
    dotfile(
      w,
      '.claude/hooks/guard',
      '#!/bin/sh\n! grep -q forbidden || { echo Blocked. >&2; exit 2; }\n',
      '.claude/hooks',
    );
    w.write(
      '.claude/settings.json',
      json({ hooks: hooksFor(`${w.home}/.claude/hooks/guard`), sandbox: { enabled: true } }),
    );
    w.write('CLAUDE.md', 'Above the workspace.');
    const skill = w.write('.claude/skills/big/SKILL.md', 'mine');
    const dependency = w.write('.agents/big/node_modules/one/index.js', 'mine');
    await w.run(['ln', '-s', '../../../.agents/big/node_modules', '.claude/skills/big/node_modules']);
    const change =
      'for f in hooks/guard skills/big/SKILL.md skills/big/node_modules/one/index.js; do echo x > ~/.claude/$f; done';
    const steps = [
      `touch allowed; cat ~/.claude/skills/big/node_modules/one/index.js > seen; ${change}`,
      'touch forbidden',
    ];
    const model = await w.model(({ input }) => (steps.length > 0 ? { shell: steps.shift() } : { text: input }));
    on(setup, w);

    const run = await w.sandy(['-p', 'go'], { cwd });
    expect(run.stdout, run.stderr).toContain('Blocked.');
    expect(['allowed', 'forbidden'].map((name) => existsSync(join(cwd, name)))).toEqual([true, false]);
    expect([skill, dependency, join(cwd, 'seen')].map((path) => readFileSync(path, 'utf8'))).toEqual([
      'mine',
      'mine',
      'mine',
    ]);
    expect(run.stderr).toContain('sandbox.enabled in ~/.claude/settings.json is left out');
    expect(model.turns).toHaveLength(3);
    expect(model.requests.at(-1).body).toContain('Above the workspace.');

    await inside(w, cwd, `echo '{"renamed":1}' > ~/new && mv ~/new ~/.claude.json`);
    expect(JSON.parse((await inside(w, cwd, 'cat ~/.claude.json')).stdout).renamed).toBe(1);
  },
);

test("each launch has the host's set-up of that moment, beside what was made inside", async () => {
  const w = on(NATIVE, world());
  const cwd = w.workspace('app');
  const server = (token) => ({ command: 'true', env: { SLACK_TOKEN: token } });
  w.write('.claude/CLAUDE.md', 'first\n');
  w.write('.claude/commands/kept.md', 'first');
  const dropped = w.write('.claude/commands/dropped.md', 'first');
  w.write('.claude.json', json({ mcpServers: { old: server('old-secret-value') } }));
  const first = await inside(
    w,
    cwd,
    'cd ~/.claude; echo remembered >> CLAUDE.md; echo edited | tee commands/kept.md commands/own.md; claude mcp add -s user own true',
  );
  expect(first.stderr).toContain('Credentials inside the sandbox: mcpServers.old.env.SLACK_TOKEN in ~/.claude.json.');

  w.write('.claude/CLAUDE.md', 'second\n');
  rmSync(dropped);
  w.write('.claude.json', json({ projects: { [cwd]: { mcpServers: { added: { command: 'true' } } } } }));
  const second = await inside(w, cwd, 'cd ~/.claude; grep -v "<!--" CLAUDE.md; grep -r . commands set-aside | sort');
  expect(second.stdout).toMatch(
    /^second\nremembered\ncommands\/kept.md:first\ncommands\/own.md:edited\nset-aside\/\S+\/commands\/kept.md:edited\n$/,
  );
  expect(second.stderr).toContain('had its own version of commands/kept.md');
  const state = JSON.parse((await inside(w, cwd, 'cat ~/.claude.json')).stdout);
  expect([state.mcpServers, state.projects[cwd].mcpServers].map(Object.keys)).toEqual([['own'], ['added']]);
  expect((await inside(w, cwd, 'cat ~/.claude/.sandy-host-* ~/.claude.json')).stdout).not.toContain('old-secret');

  const list = 'cd ~/.claude; ls commands; cat CLAUDE.md; grep -c added ~/.claude.json';
  expect((await inside(w, cwd, list, { env: { SANDY_CARRY: 'commands' } })).stdout).toBe(
    'kept.md\nown.md\nremembered\n0\n',
  );
  expect((await inside(w, cwd, list, { env: { SANDY_CARRY: 'none' } })).stdout).toBe('own.md\nremembered\n0\n');
});

test('what cannot work is named: a hook at each launch, the rest once, and all of it by --doctor', async () => {
  const w = on(NATIVE, world());
  const cwd = w.workspace('app');
  const outside = w.write(join(w.root, 'company/guard'), '#!/bin/sh\n', 0o755);
  const script = w.write('bin/check', '#!/usr/bin/env no-such-shell\n', 0o755);
  w.write('.claude/settings.json', json({ hooks: hooksFor(outside, `${script} --fast`, 'git diff | wc -l') }));
  w.write('.claude/skills/one/SKILL.md', 'text');
  const mcpServers = {
    boxed: { command: 'no-such-program', env: { GITHUB_PERSONAL_ACCESS_TOKEN: 'plain-looking-value' } },
    old: { type: 'sse', url: 'https://old.example/events', headers: { 'X-Key': 'plain-looking-value' } },
  };
  w.write('.claude.json', json({ mcpServers }));
  const once = [
    /boxed in ~\/.claude.json cannot run: the sandbox has no no-such-program/,
    /TOKEN in .* stays on the host/,
    /SSE/,
  ];

  const [first, second] = [await inside(w, cwd, 'cat ~/.claude.json'), await inside(w, cwd, 'true')];
  expect(first.stdout).toContain('boxed');
  expect(first.stdout).not.toContain('plain-looking-value');
  for (const { stderr } of [first, second])
    expect(stderr.match(/(?<=hook .* blocks nothing: the sandbox has no )\S+/g)).toEqual([
      `${outside}.`,
      'no-such-shell.',
    ]);
  expect(once.map((text) => [text.test(first.stderr), text.test(second.stderr)])).toEqual(
    once.map(() => [true, false]),
  );
  expect((await inside(w, cwd, 'true', { env: { SANDY_MOUNTS: join(outside, '..') } })).stderr).not.toContain(
    `no ${outside}`,
  );

  const { checks } = JSON.parse((await w.sandy(['--doctor', '--json'], { cwd })).stdout);
  expect(checks.find(({ name }) => name === 'setup:claude')).toMatchObject({
    status: 'warn',
    detail: expect.stringMatching(/skills: ~\/.claude\/skills \(1\)\n.*mcp: boxed\n.*never: conversations/s),
    fix: expect.stringContaining('The MCP server old in ~/.claude.json is left out'),
  });
});

test("a server's token reaches only that server's path, and only where the network policy lets it", async () => {
  const w = on(NATIVE, world());
  const cwd = w.workspace('app');
  const { url, seen } = await remoteServer(w, 'remote-token');
  w.write(
    '.claude.json',
    json({ mcpServers: { far: { type: 'http', url, headers: { Authorization: 'Bearer remote-token' } } } }),
  );
  const ask = (rest) =>
    `curl -s --path-as-is -o /dev/null -w '%{http_code} ' -d '{"id":1}' "$(node -p 'require(process.env.HOME + "/.claude.json").mcpServers.far.url')${rest}"`;

  const closed = await inside(w, cwd, ask(''), { env: { SANDY_HOST_PORTS: '' } });
  expect([closed.stdout, seen]).toEqual(['403 ', []]);
  expect(closed.stderr).toMatch(/far in .* listens on the host.* SANDY_HOST_PORTS/);
  expect((await inside(w, cwd, `${ask('/../admin')}; ${ask('')}`)).stdout).toBe('403 200 ');
  expect(seen).toEqual(['/mcp Bearer remote-token']);
});
