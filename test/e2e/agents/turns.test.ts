import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { DOCKER, NATIVE, on } from '../../lab/engines.ts';
import { until, world } from '../../lab/index.ts';
import { AGENTS, CODEX, GROK, MODELS, OPENCODE, openAgent, pressEnterUntil, submit } from './kit.ts';

const CASES = [NATIVE, DOCKER]
  .flatMap((setup) => AGENTS.map((agent) => ({ setup, agent, title: `${agent.name} on ${setup.name}` })))
  .filter(({ setup, agent }) => agent !== GROK || setup === NATIVE);

const dump = (file: string) =>
  `{ env; cat /proc/[0-9]*/environ; grep -rIh -e dummy -e placeholder ~/.claude ~/.codex/auth.json ~/.gemini ~/.grok/*.* ~/.config/opencode/*.* /tmp/.sandy; } > ${file}.part 2>/dev/null; mv ${file}.part ${file}`;

test.for(CASES)(
  '$title takes a headless turn and an interactive one',
  { timeout: 300_000 },
  async ({ setup, agent }) => {
    const w = on(setup, world({ env: { ...MODELS, SANDY_AGENT: agent.name } }));
    const cwd = w.workspace('my.app v2', { git: true });
    w.env.SANDY_SCREENSHOT_DIR = w.workspace('shots');
    const model = await w.model(({ input, afterTool }) =>
      afterTool
        ? { text: 'All-written.' }
        : { shell: dump(input.includes('second-turn') ? 'interactive' : 'headless') },
    );

    const result = await w.sandy(['-p', '--first turn'], { cwd, input: 'piped-words\n' });
    expect(result, result.stderr).toMatchObject({ code: 0, stdout: expect.stringContaining('All-written.') });
    expect(model.turns[0].input).toContain('--first turn');
    expect(model.turns[0].input).toContain('piped-words');
    expect(model.heard('newest screenshots') || model.heard('ss/SKILL.md')).toBe(true);
    expect(model.heard('You run inside sandy')).toBe(true);

    const terminal = await openAgent(w, cwd, agent);
    await submit(terminal, 'second-turn', () => model.heard('second-turn'));
    await until(() => existsSync(join(cwd, 'interactive')), { timeoutMs: 60_000, describe: terminal.screen });
    await terminal.waitFor(/All-written/);

    const headers = JSON.stringify(model.requests.map((request) => request.headers));
    expect(headers).toContain(w.env[agent.key]);
    expect(headers).not.toContain('placeholder');
    for (const file of ['headless', 'interactive']) {
      const seen = readFileSync(join(cwd, file), 'utf8');
      expect(seen).toContain('sandy-placeholder');
      expect(seen).not.toContain('host-key');
    }
  },
);

test.for(AGENTS)('$name asks first with SANDY_SKIP_PERMISSIONS=false', { timeout: 120_000 }, async (agent) => {
  const w = on(NATIVE, world({ env: { ...MODELS, SANDY_SKIP_PERMISSIONS: 'false' } }));
  const cwd = w.workspace('app', { git: true });
  const model = await w.model(({ afterTool }) =>
    afterTool ? { text: 'Done.' } : { shell: 'node -p 1 > made', escalates: true },
  );
  expect(await w.sandy(['--start', '--agent', agent.name], { cwd })).toMatchObject({ code: 0 });
  w.defer(() => w.sandy(['--stop'], { cwd }));
  const terminal = w.terminal(['--attach'], { cwd });
  await terminal.waitFor(/daemon/);
  await submit(terminal, 'make-it', () => model.heard('make-it'));
  await terminal.waitFor(agent.asks);
  expect(existsSync(join(cwd, 'made'))).toBe(false);
  await pressEnterUntil(terminal, () => existsSync(join(cwd, 'made')));
});

test.for([
  { ...CODEX, list: ['--logs', '--json'], id: /(?<="conversation":")[^"]+/ },
  { ...OPENCODE, list: ['session', 'list'], id: /ses_\w+/ },
])('--resume reaches a conversation of $name, which has no such flag', { timeout: 300_000 }, async (agent) => {
  const w = on(NATIVE, world({ env: { ...MODELS, SANDY_AGENT: agent.name } }));
  const cwd = w.workspace('app', { git: true });
  const model = await w.model(() => ({ text: 'Noted.' }));
  const remembers = async (...args: string[]) => {
    model.requests.length = 0;
    const { code, stderr } = await w.sandy(args, { cwd });
    expect(code, stderr).toBe(0);
    return ['first-words', 'second-words'].filter(model.heard);
  };
  await remembers('-p', 'first-words');
  const [id] = (await w.sandy(agent.list, { cwd })).stdout.match(agent.id);
  await remembers('-p', 'second-words');

  expect(await remembers('-p', 'go on', '--resume')).toEqual(['second-words']);
  expect(await remembers('-p', 'go on', '--resume', id)).toEqual(['first-words']);
  await w.terminal(['--resume', id], { cwd }).waitFor(/first-words/, 90_000);
});
