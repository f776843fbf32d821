import { existsSync, readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { excludeRemoved } from '../../../src/protection/git/holds.ts';
import { GuardList } from '../../../src/protection/guards.ts';
import { overlayChanges } from '../../../src/protection/overlays.ts';
import { countAside } from '../../../src/protection/set-aside.ts';
import { ToolFileFinder } from '../../../src/protection/tool-files.ts';
import { Quarantine } from '../../../src/protection/watch/quarantine.ts';
import { toolReport } from '../../../src/protection/watch/tool-changes.ts';
import { surveyTools } from '../../../src/protection/watch/tool-survey.ts';
import { HOLDS_FILE } from '../../../src/shared/git/holds.ts';
import { guardSpellings } from '../../../src/supervisor/services/spellings.ts';
import { world } from '../../lab/index.ts';
import { fill, listening, MIB, sparse, times } from '../limits/kit.ts';

// As on a disk that ignores case.
vi.mock('../../../src/workspace/spellings.ts', () => ({ aliasesOf: (_root, path) => [`${path}-otherwise`] }));

test.each([
  ['256 MiB', (w, path) => sparse(w, `${path}/data`, 256 * MIB + 1)],
  ['40,000 entries', (_, path) => fill(path, 40_000)],
])('an overlay that has grown past %s is refused, and works again once it has shrunk', (_, grow) => {
  const w = world();
  const overlay = { path: w.workspace('app'), store: w.workspace('store', { files: { new: 'x' } }), hidden: [] };
  grow(w, join(overlay.store, 'grown'));
  expect(() => overlayChanges(overlay)).toThrow('holds too much to compare: over 256 MiB or 40,000 entries');
  rmSync(join(overlay.store, 'grown'), { recursive: true });
  expect(overlayChanges(overlay)).toMatchObject([{ path: join(overlay.path, 'new') }]);
});

test("20,000 files of the host's tools are watched, and the report says that there are more", () => {
  const cwd = world().workspace('app');
  const husky = join(cwd, 'deep/.husky');
  const survey = () => surveyTools(new GuardList([cwd]).guards, ToolFileFinder.forDisk(false), [husky], []).size;
  fill(join(husky, 'few'), 1);
  expect([survey(), toolReport([], 1, cwd)]).toEqual([1, []]);
  fill(join(husky, 'many'), 20_000);
  const watched = survey();
  expect([watched, toolReport([], watched, cwd)]).toEqual([20_000, [expect.stringContaining('some went unchecked')]]);
});

test.each([
  ['32 MiB', (w, path) => sparse(w, `${path}/data`, 32 * MIB + 1)],
  ['5,000 entries', (_, path) => fill(path, 5001)],
])('a path of over %s is not guarded by its content, and is named', async (_, make) => {
  const w = world();
  const path = w.workspace('app', { files: { 'small/file': 'x' } });
  const paths = ['small', 'large'].map((name) => join(path, name));
  make(w, paths[1]);
  const { context, said } = listening(w);
  const plan = {
    home: w.sandyHome,
    workspace: { path, sandboxPath: path },
    mounts: [{ kind: 'bind', source: path, target: path }],
  };
  const folders = { runDir: w.workspace('run'), sandboxDir: w.workspace('sandbox') };
  const guards = { ...new GuardList([path]).guards, readOnly: paths.map((it) => ({ path: it })) };
  const baseline = {};
  const link = { order: async () => ({ same: [false, false] }) };
  await guardSpellings({ context, plan: { ...plan, ...folders }, link }, { guards, baseline });
  expect(baseline.exposed).toEqual([paths[0]]);
  expect(said[0]).toContain('too large to guard by content: large.');
});

function quarantine() {
  const w = world();
  const [workspace, sandboxDir] = [w.workspace('app'), w.workspace('sandbox')];
  const said: string[] = [];
  const tell = (text: string) => said.push(text);
  const options = { fixedFolders: [workspace], sandboxDir, workspace, accepted: {}, announce: tell, complain: tell };
  const setAside = (path: string) => {
    new Quarantine(options).setAside(path, 'is new');
    expect(existsSync(path)).toBe(false);
    return said.at(-1);
  };
  return { w, workspace, setAside, left: () => readdirSync(workspace), stored: () => countAside(sandboxDir) };
}

test.each([
  ['4 MiB', (w, path, more) => sparse(w, path, 4 * MIB + more)],
  ['1,000 files', (_, path, more) => fill(path, 1000 + more)],
])('an item of over %s is renamed in place, with the command that restores it', (_, make) => {
  const { w, workspace, setAside, left, stored } = quarantine();
  expect(setAside(make(w, join(workspace, 'fits'), 0))).toContain('sandy --accept');
  expect(setAside(make(w, join(workspace, 'large'), 1))).toMatch(/mv \S+large\.set-aside-\w+ \S+large$/);
  expect([stored(), left()]).toEqual([1, [expect.stringMatching(/^large\.set-aside-/)]]);
});

test('the 201st item that is set aside is renamed in place', () => {
  const { w, setAside, left, stored } = quarantine();
  const said = times(201, (n) => setAside(w.write(`app/${n + 1}`, 'x')));
  expect(said.slice(-2)).toEqual([expect.stringContaining('sandy --accept'), expect.stringContaining(': mv ')]);
  expect([stored(), left()]).toEqual([200, [expect.stringMatching(/^201\.set-aside-/)]]);
});

test('of 1,001 removed files, the last shows as untracked', () => {
  const w = world();
  const cwd = w.workspace('app', { git: true });
  fill(cwd, 1001);
  const removed = times(1001, (n) => `f${n}`);
  const held = Object.fromEntries(removed.map((path) => [path, '']));
  w.write(join(cwd, '.git', HOLDS_FILE), JSON.stringify({ format: 1, held, removed }));
  excludeRemoved(join(cwd, '.git'), 'stopped');
  expect(w.git(cwd, 'status', '--porcelain')).toBe('?? f1000');
});
