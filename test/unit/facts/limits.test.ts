import { mkdirSync, symlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { agentNamed } from '../../../src/agents/index.ts';
import { readOwnLogin } from '../../../src/facts/agents.ts';
import { identifySandbox } from '../../../src/store/identity.ts';
import { sandboxDir } from '../../../src/store/layout.ts';
import { fill, KIB, MIB, planner, sparse, times } from '../limits/kit.ts';

const SKILLS = '.claude/skills';
const runsHook = (command: string) => JSON.stringify({ hooks: { Stop: [{ hooks: [{ type: 'command', command }] }] } });

test('a login of over 256 KiB that was made inside does not count, and the launch says so', async () => {
  const { w, cwd, plan } = planner();
  const [folder, claude] = [sandboxDir(w.sandyHome, identifySandbox(cwd).id), agentNamed('claude')];
  const store = (bytes: number) => w.write(join(folder, claude.login.stored), '{}'.padEnd(bytes));
  store(256 * KIB);
  expect([readOwnLogin(folder, claude), (await plan()).said]).toEqual(['{}', expect.not.stringContaining('KiB')]);
  store(256 * KIB + 1);
  expect(readOwnLogin(folder, claude)).toBeUndefined();
  expect((await plan()).said).toMatch(/credentials.json is larger .*256 KiB.* does not count as a login/);
});

test('a settings file of the home that is over 256 MiB stops the launch, which names it', async () => {
  const { w, plan } = planner();
  const file = sparse(w, '.claude/settings.json', 256 * MIB + 1);
  await expect(plan()).rejects.toThrow(`${file} is larger than sandy will read (256 MiB)`);
  w.write(file, '{}');
  expect((await plan()).copied).toEqual([]);
});

test('past 4 MiB of copies, the next skill is mounted', async () => {
  const { w, plan } = planner();
  for (let n = 0; n < 8; n++) w.write(`${SKILLS}/a/${n}.md`, ' '.repeat(512 * KIB));
  w.write(`${SKILLS}/b/SKILL.md`, 'x');
  const { copied, mounted } = await plan();
  expect([copied.length, mounted]).toEqual([8, [`${SKILLS}/b`]]);
});

test('past 4,000 copied files, the next skill is mounted', async () => {
  const { w, plan } = planner();
  for (let n = 0; n < 16; n++) fill(join(w.home, SKILLS, `a${n}`), 250);
  w.write(`${SKILLS}/b/SKILL.md`, 'x');
  const { copied, mounted } = await plan();
  expect([copied.length, mounted]).toEqual([4000, [`${SKILLS}/b`]]);
});

test('a tree of over 400 entries, and a file of over 512 KiB, are mounted and not copied', async () => {
  const { w, plan } = planner();
  // The directory itself is an entry.
  fill(join(w.home, SKILLS, 'fits'), 399);
  fill(join(w.home, SKILLS, 'many'), 400);
  for (const [name, more] of Object.entries({ fits: 0, large: 1 })) sparse(w, `${SKILLS}/z/${name}`, 512 * KIB + more);
  const { copied, mounted } = await plan();
  expect([copied.length, copied.at(-1)]).toEqual([400, `${SKILLS}/z/fits`]);
  expect(mounted.sort()).toEqual([`${SKILLS}/many`, `${SKILLS}/z/large`]);
});

test('past 200 mounts the rest is left out, and a launch names 20 of them', async () => {
  const { w, plan } = planner();
  for (let n = 100; n < 323; n++) sparse(w, `${SKILLS}/all/${n}.png`, MIB);
  const { mounted, said } = await plan();
  expect(mounted).toHaveLength(200);
  expect(said).toContain('all/300.png is left out: it is too large to copy, and the set-up has used all its mounts.');
  expect(said.match(/is left out/g)).toHaveLength(20);
  expect(said).toContain('sandy --doctor has 3 more notes');
});

test.each([
  ['64 MiB', (w) => sparse(w, `${SKILLS}/big/data`, 64 * MIB + 1)],
  ['20,000 files', (w) => fill(join(w.home, SKILLS, 'big'), 20_000, '.md')],
])('a mount of over %s is not searched to its end, and is named', async (_, make) => {
  const { w, plan } = planner();
  fill(join(w.home, SKILLS, 'a'), 401);
  make(w);
  const { mounted, said } = await plan();
  expect(mounted).toHaveLength(2);
  expect(said.match(/\S+(?= goes in, and is too large to search all of it for keys)/g)).toEqual([
    expect.stringContaining('skills/big'),
  ]);
});

test('what the 201st script loads is left out, and the launch says so', async () => {
  const { w, plan } = planner();
  w.write('.claude/settings.json', runsHook('sh ~/bin/1.sh'));
  for (let n = 1; n <= 200; n++) w.write(`bin/${n}.sh`, `. ~/bin/${n + 1}.sh\n`);
  expect((await plan()).said).not.toContain('scripts');
  for (const n of [201, 202]) w.write(`bin/${n}.sh`, `. ~/bin/${n + 1}.sh\n`);
  const { copied, said } = await plan();
  expect(['bin/201.sh', 'bin/202.sh'].map((path) => copied.includes(path))).toEqual([true, false]);
  expect(said).toContain('over 200 scripts');
});

test('the 301st path that a script names is left out, and the launch says so', async () => {
  const { w, plan } = planner();
  w.write('.claude/settings.json', runsHook('sh ~/bin/main.sh'));
  w.write('bin/main.sh', times(301, (n) => `. ~/lib/${n + 1}.sh\n`).join(''));
  for (const n of [300, 301]) w.write(`lib/${n}.sh`, 'true');
  const { copied, said } = await plan();
  expect(copied.filter((path) => path.startsWith('lib/'))).toEqual(['lib/300.sh']);
  expect(said).toContain('~/bin/main.sh names over 300 paths');
});

test('400 git repositories are guarded, and one more is refused', async () => {
  const { w, plan } = planner();
  const add = (n: number) => w.write(`app/${n}/.git/config`, '');
  const last = times(400, add).at(-1);
  expect((await plan()).plan.mounts).toContainEqual(expect.objectContaining({ target: last, readOnly: true }));
  add(400);
  await expect(plan()).rejects.toMatchObject({ code: 'limit_exceeded', message: expect.stringContaining('over 400') });
});

test.each([
  ['32 MiB', (w, path, more) => sparse(w, `${path}/data`, 32 * MIB + more)],
  ['5,000 entries', (_, path, more) => fill(path, 5000 + more)],
])('a directory of over %s gets no overlay, and is read-only', async (_, make) => {
  const { w, cwd, plan } = planner();
  const [fits, large] = ['commands', 'agents'].map((name) => join(cwd, '.claude', name));
  make(w, fits, 0);
  make(w, large, 1);
  const planned = await plan();
  const isReadOnly = (path: string) => planned.plan.mounts.find(({ target }) => target === path).readOnly === true;
  expect([fits, large].map(isReadOnly)).toEqual([false, true]);
  expect(planned.said.match(/\S+(?= is too large to copy, so it is read-only)/g)).toEqual([large]);
});

test('a symlink out of the workspace that lies over 8 levels deep is named, until its target is mounted', async () => {
  const { w, cwd, plan } = planner();
  const outside = w.workspace('outside');
  const link = (path: string) => {
    mkdirSync(dirname(join(cwd, path)), { recursive: true });
    symlinkSync(outside, join(cwd, path));
  };
  link('1/2/3/4/5/6/7/8/deep');
  const { plan: without, said } = await plan();
  expect(without.mounts.filter(({ source }) => source === outside)).toEqual([]);
  expect(said).toContain('1/2/3/4/5/6/7/8/deep lies over 8 levels deep, so it leads nowhere inside. --mount');
  expect((await plan({ SANDY_MOUNTS: outside })).said).not.toContain('levels deep');
  link('1/2/3/4/5/6/7/near');
  const asked = await plan().then(
    ({ said }) => said,
    ({ message }) => message,
  );
  expect(asked).toContain(`7/near -> ${outside}`);
});
