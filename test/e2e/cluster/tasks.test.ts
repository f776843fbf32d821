// The day's commands, on a task in a pod.
import { existsSync, readdirSync, readFileSync, readlinkSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { DUMMY_KEYS, runThenReport, shareInstalls, until } from '../../lab/index.ts';
import { background, obedient } from '../activity/kit.ts';
import { library } from '../api/kit.ts';
import { handoffOnce, noticedId } from '../handoff/kit.ts';
import { killSupervisor } from '../workspace/kit.ts';
import { clusterTask, expireToken } from './kit.ts';

test('a real agent does a task in a pod, and its work is applied on the host with no cluster', async () => {
  const { w, cwd, sandy, output, read, copy, pods, list } = await clusterTask();
  const work = `echo two >>a.txt && git commit -qam 'Add two' && install -m 755 /dev/null run.sh && ln -s a.txt link
    mkdir -p node_modules/left dist && touch node_modules/left/index.js dist/out.js ~/.npm-global/kept && uname -n`;
  const model = await w.model(runThenReport(work));

  expect(await sandy('-p', 'remember-me')).toMatchObject({ code: 0, stdout: expect.stringContaining('sandy') });
  expect(model.requests.at(-1).headers['x-api-key']).toBe(DUMMY_KEYS.ANTHROPIC_API_KEY);
  expect(read('a.txt')).toBe('one\n');
  expect(await pods()).toEqual([]);
  expect(['node_modules', 'dist'].map((name) => readdirSync(join(copy, name)))).toEqual([[], []]);

  const signIn = expireToken(w);
  expect((await sandy('--diff')).stdout).toContain('+two');
  expect(await sandy('--apply', '--yes')).toMatchObject({ code: 0 });
  expect(w.git(cwd, 'log', '-1', '--format=%an: %s')).toBe('Ada: Add two');
  expect(w.git(cwd, 'status', '--short')).toBe('?? link\n?? run.sh');
  expect([statSync(join(cwd, 'run.sh')).mode & 0o777, readlinkSync(join(cwd, 'link'))]).toEqual([0o755, 'a.txt']);
  signIn();

  // The task keeps its engine. Its conversation and its packages are on the claim, and no key is anywhere.
  w.env.SANDY_ENGINE = undefined;
  const kept =
    'ls node_modules/left dist ~/.npm-global/kept >/dev/null && grep -rl remember-me ~/.claude/projects | wc -l';
  expect(await output(kept)).toBe('1\n');
  const search = `grep -rls 'dummy-hos[t]-key' ~ /tmp /run /etc /opt/sandy* /proc/[0-9]*/environ /proc/[0-9]*/cmdline
    ls /var/run/secrets 2>/dev/null; env | grep ^KUBERNETES; echo searched`;
  expect(await output(search)).toBe('searched\n');
  expect(JSON.stringify([await list('pods'), await list('pvc'), await list('secrets,configmaps')])).not.toContain(
    'dummy',
  );

  expect(await sandy('--discard')).toMatchObject({ code: 0 });
  await until(async () => (await list('pvc,pods')).length === 0);
});

test('a background task is driven, watched, undone and refreshed, also by a new supervisor', async () => {
  const { w, cwd, read, pods } = await clusterTask({ SANDY_EGRESS_STRICT: '1' });
  await w.host('docs.example').serve((_, response) => response.end('reached'));
  await w.model(obedient());
  const box = await background(w, cwd, '--task', 'fix');
  const inside = async (script: string) => (await box.sandy('--exec', 'sh', '-c', script)).stdout;
  const [pod] = await pods();

  expect(await box.sandy('--send', 'please run echo turn >turn.txt;', '--wait')).toMatchObject({ stdout: 'Ran it.\n' });
  const top = w.terminal(['--top'], { columns: 100, rows: 30 });
  await top.waitFor(/fix.* idle.*changed │ turn\.txt/s);
  await top.close();
  expect(await box.sandy('--undo', '--turn', '--yes')).toMatchObject({ code: 0 });
  expect(await inside('ls')).toBe('a.txt\n');

  w.write(join(cwd, 'newer.txt'), 'from the host\n');
  w.git(cwd, 'add', '-A');
  w.git(cwd, 'commit', '-qm', 'Newer');
  expect(await box.sandy('--refresh', '--yes')).toMatchObject({ code: 0 });
  expect(await inside('git log -1 --format=%s; git status --short; cat newer.txt')).toBe('Newer\nfrom the host\n');

  expect(await inside('curl -s http://docs.example')).not.toBe('reached');
  await box.sandy('--allow', 'docs.example');
  expect(await inside('curl -s http://docs.example')).toBe('reached');
  await box.tmux('new-window', '-d', 'python3 -m http.server 3000');
  await box.sandy('--publish', '6100:3000');
  await until(async () => (await w.run(['curl', '-s', '127.0.0.1:6100/a.txt'])).stdout === 'one\n');

  await inside('echo unsupervised >late.txt');
  await killSupervisor(w, cwd, 'fix');
  expect((await box.sandy('--diff')).stdout).toContain('+unsupervised');
  const attached = w.terminal(['--task', 'fix', '--attach'], { cwd });
  await attached.waitFor(/Ran it\./, 60_000);
  attached.press('C-b', 'd');
  await attached.exited();
  expect(await box.sandy('--send', 'please run echo again >>late.txt;', '--wait')).toMatchObject({ code: 0 });
  expect((await pods()).map(({ metadata }) => metadata.uid)).toEqual([pod.metadata.uid]);
  expect(await box.sandy('--apply', '--yes')).toMatchObject({ code: 0 });
  expect(read('late.txt')).toBe('unsupervised\nagain\n');
  expect(await box.sandy('--stop')).toMatchObject({ code: 0 });
  expect(await pods()).toEqual([]);
});

test('a handoff crosses from a pod to a native sandbox and back', async () => {
  const { w, cwd } = await clusterTask({ SANDY_HANDOFF_INTERVAL: '0', SANDY_HANDOFF_AUTO_TURN: '1' });
  const helper = w.workspace('helper');
  shareInstalls(w.sandyHome);
  const model = await w.model((turn) => {
    const id = noticedId(turn);
    if (turn.afterTool) return { text: 'Done.' };
    if (!id) return { shell: 'echo question-7f3a | sandy-handoff send --to helper --topic port --attach a.txt' };
    const answer = `sandy-handoff read ${id} a.txt --raw | sed s/^/answer-/ | sandy-handoff reply ${id}`;
    return {
      shell: `if [ "$SANDY_TASK" ]; then sandy-handoff read ${id} && sandy-handoff ack ${id}; else ${answer}; fi`,
    };
  });
  expect(await w.sandy(['--task', 'fix', '--pair', helper], { cwd })).toMatchObject({ code: 0 });
  w.defer(() => w.sandy(['--stop'], { cwd: helper }));
  expect(await w.sandy(['--start'], { cwd: helper, env: { SANDY_ENGINE: 'native' } })).toMatchObject({ code: 0 });
  const box = await background(w, cwd, '--task', 'fix');

  await box.sandy('--send', 'Ask the helper.');
  await until(() => model.heard('| answer-one'), { timeoutMs: 60_000 });
  const [{ id }, handback] = JSON.parse((await w.sandy(['--handoffs', '--json'])).stdout).handoffs;
  expect(handback).toMatchObject({ in_reply_to: id, from: helper, to: `fix@${cwd}` });
  await handoffOnce(w, handback.id, (one) => one.acknowledged_at);
  const look = await box.sandy('--exec', 'sh', '-c', 'cd ~/handoff; touch inbox/x status/x; ls -A inbox outbox');
  expect(look).toMatchObject({
    stdout: `inbox:\n${handback.id}\n\noutbox:\n`,
    stderr: expect.stringContaining('Read-only'),
  });
});

test("the library opens a pod, and the user's folders and set-up come as read-only copies", async () => {
  const { w, cwd, sandy, copy } = await clusterTask();
  const notes = w.workspace('notes', { files: { 'plan.md': 'the plan\n', '.env': 'hidden\n' } });
  const hook = w.write('bin/hook.sh', '#!/bin/sh\necho hooked\n', 0o755);
  w.write('.claude/skills/tidy/SKILL.md', '---\nname: tidy\ndescription: Tidy\n---\nTidy up.\n');
  w.write('.claude/settings.json', JSON.stringify({ statusLine: { type: 'command', command: hook } }));
  const warnings: string[] = [];
  const { sandy: api, open } = library(w, { onLog: ({ text }) => warnings.push(text) });
  const box = await open({
    workspace: cwd,
    task: 'fix',
    settings: { SANDY_MOUNTS: [`${notes}:rw`], SANDY_HIDE: ['.env'] },
  });

  const script = `cat ~/notes/plan.md ~/notes/.env; ~/bin/hook.sh; tail -1 ~/.claude/skills/tidy/SKILL.md; touch ~/notes/x
    mkdir -p dist/kept 'odd name'; echo tracked >dist/kept/file; git add -f dist; printf x >"$(printf 'odd name/\\377')"`;
  expect(await box.exec(['bash', '-c', script])).toMatchObject({
    stdout: 'the plan\nhooked\nTidy up.\n',
    stderr: expect.stringMatching(/\.env: No such file.*Read-only/s),
  });
  expect(warnings).toContain(`The pod has a read-only copy of ${notes}, as it was at the launch.`);
  expect(box.engine).toBe('kubernetes');
  expect((await api.checkpoints.diff({ workspace: cwd, task: 'fix' })).files).toHaveLength(2);
  expect(readFileSync(join(copy, 'dist/kept/file'), 'utf8')).toBe('tracked\n');
  await box.exec(['sh', '-c', 'echo last >last.txt; chmod 0 a.txt']);
  await box.close();
  expect(warnings.join('\n')).toMatch(/These paths differ between the pod and this machine.*: a\.txt\./);
  expect((await sandy('--discard', '--dry-run')).stdout).toContain('Only in the cluster: a.txt');

  const moved = await w.sandy(['--task', 'fix', '--exec', 'cat', 'last.txt'], { cwd, env: { SANDY_ENGINE: 'docker' } });
  expect(moved).toMatchObject({ stdout: 'last\n', stderr: expect.stringContaining('conversations and packages stay') });
  expect(existsSync(join(notes, 'x'))).toBe(false);
});

test('a linked worktree commits to its copy of the git directory', async () => {
  const { w, cwd } = await clusterTask();
  const linked = join(w.home, 'linked');
  w.git(cwd, 'worktree', 'add', '-q', linked);
  const sandy = (...args: string[]) => w.sandy(['--task', 'fix', ...args], { cwd: linked });
  expect(await sandy('--exec', 'sh', '-c', 'echo two >>a.txt; git commit -qam Two')).toMatchObject({ code: 0 });
  expect(await sandy('--apply', '--yes')).toMatchObject({ code: 0 });
  expect([linked, cwd].map((it) => w.git(it, 'log', '-1', '--format=%s'))).toEqual(['Two', 'First']);
});
