import { totalmem } from 'node:os';
import { expect, test } from 'vitest';
import { buildApproval } from '../../../src/config/build-approval.ts';
import { readSources } from '../../../src/config/load.ts';
import { createContext } from '../../../src/host/context.ts';
import { defaultMemory } from '../../../src/plan/limits.ts';
import { GIB, MIB, planner, sparse, times } from '../limits/kit.ts';

test('four agents are planned, and a fifth is refused', async () => {
  const { plan } = planner();
  expect((await plan({ SANDY_AGENT: 'claude,gemini,codex,grok' })).plan.guest.agents).toHaveLength(4);
  await expect(plan({ SANDY_AGENT: 'claude,gemini,codex,grok,opencode' })).rejects.toMatchObject({
    fix: expect.stringContaining('one to 4 agents'),
  });
});

test.each([
  ['SANDY_MEM', '64m', '63m', 'at least 64m'],
  ['SANDY_TMP_SIZE', '64m', '63m', 'at least 64m'],
  ['SANDY_HOME_SIZE', '64m', '63m', 'at least 64m'],
  ['SANDY_SHM_SIZE', '64m', '63m', 'at least 64m'],
  ['SANDY_HANDOFF_MAX_HOPS', '20', '21', 'from 1 to 20'],
  ['SANDY_HIDE', 'a{1..100}', 'a{1..101}', '100 alternatives'],
])('%s may be %s, and is refused at %s', async (name, most, beyond, words) => {
  const { plan } = planner();
  expect((await plan({ [name]: most })).config[name]).toBeTruthy();
  const { message, fix } = await plan({ [name]: beyond }).catch((error) => error);
  expect(`${message} ${fix}`).toMatch(new RegExp(`^${name} .* ${words}`, 's'));
});

test('with no setting, a plan has the limits that the manual gives', async () => {
  const { plan, config } = await planner().plan({ SANDY_ENGINE: 'kubernetes' });
  const scratch = Object.fromEntries(plan.mounts.map(({ target, sizeBytes }) => [target, sizeBytes]));
  expect([scratch['/tmp'], scratch[plan.guest.home], scratch['/dev/shm']]).toEqual([4 * GIB, 2 * GIB, 2 * GIB]);
  expect(plan.limits).toMatchObject({ processes: 4096, memoryBytes: defaultMemory(totalmem()) });
  expect([1, 3, 16].map((machine) => defaultMemory(machine * GIB) / GIB)).toEqual([2, 2, 15]);
  expect(plan.cluster).toMatchObject({
    ...{ cpus: 2, memoryBytes: 4 * GIB, storageBytes: 10 * GIB },
    ...{ startTimeoutMs: 300_000, orphanMs: 3_600_000 },
  });
  expect(plan.tokenBudget).toBeUndefined();
  expect(plan.guest.agents[0].env.CLAUDE_CODE_MAX_OUTPUT_TOKENS).toBe('128000');
  expect(config).toMatchObject({
    SANDY_CHECKPOINTS_SIZE: 10 * GIB,
    ...{ SANDY_HANDOFF_MAX_HOPS: 2, SANDY_HANDOFF_QUOTA: 10, SANDY_HANDOFF_INTERVAL: 30 },
  });
});

test('a launch shows 20 warnings about config files, and says where the rest are', async () => {
  const { w, cwd, plan } = planner();
  const withLines = (count: number) => w.write('app/.sandy/config', times(count, (n) => `prose ${n}\n`).join(''));
  withLines(20);
  expect((await plan()).said).not.toContain('--validate-config');
  withLines(23);
  const { said } = await plan();
  expect(said.match(/is ignored/g)).toHaveLength(20);
  expect(said).toContain('sandy --validate-config shows 3 more');
  const { stdout, stderr } = await w.sandy(['--validate-config', '.sandy/config'], { cwd });
  expect(stdout + stderr).toContain('config:23');
});

test.for([',', 'a=1'])('of 10,001 lines such as %s, 10,000 are listed, and later settings still count', (line) => {
  const { w, cwd } = planner();
  w.write('app/.sandy/config', `${`${line}\n`.repeat(10_001)}SANDY_MODEL=opus`);
  const { problems, workspace } = readSources(createContext(w.env), cwd);
  expect([problems.length, problems.at(-1).message, workspace.at(-1)]).toEqual([
    10_000,
    expect.stringMatching(/config:10000\b.*Further lines like it are not listed/),
    expect.objectContaining({ name: 'SANDY_MODEL', text: 'opus' }),
  ]);
});

test('files for an image that are over 256 MiB together are refused before they are read', () => {
  const { w, cwd } = planner();
  w.write('app/.sandy/Dockerfile', 'FROM base');
  sparse(w, 'app/.sandy/a', MIB);
  expect([...buildApproval(cwd).files.keys()]).toEqual(['Dockerfile', 'a']);
  sparse(w, 'app/.sandy/b', 255 * MIB);
  expect(() => buildApproval(cwd)).toThrow(`${cwd}/.sandy holds more than 256 MiB.`);
});

test('a glob of over 4,096 characters is refused', async () => {
  const { plan } = planner();
  expect((await plan({ SANDY_HIDE: 'x'.repeat(4096) })).config.SANDY_HIDE).toHaveLength(1);
  await expect(plan({ SANDY_HIDE: 'x'.repeat(4097) })).rejects.toMatchObject({
    fix: expect.stringContaining('4096 characters'),
  });
});

test('the 10,001st glob is refused', async () => {
  const { plan } = planner();
  const SANDY_HIDE = Array.from({ length: 100 }, (_, n) => `a${n}-{1..100}`).join();
  expect((await plan({ SANDY_HIDE })).config.SANDY_HIDE).toHaveLength(10_000);
  await expect(plan({ SANDY_HIDE, SANDY_WRITABLE: '.nvmrc' })).rejects.toThrow('more than 10000 globs');
});
