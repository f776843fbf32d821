// Patches, attachments and tasks as peers, through the real commands.
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { picture, REPOSITORY, shellIn } from '../../integration/checkpoints/kit.ts';
import { DUMMY_KEYS, NATIVE, on, world } from '../../lab/index.ts';
import { handoffs, inside } from './kit.ts';

const GIT = 'git -c user.name=agent -c user.email=agent@example.com';

async function twoClones(w = on(NATIVE, world())) {
  w.env.SANDY_HANDOFF_INTERVAL = '0';
  const [a, b] = [w.workspace('a'), w.workspace('b')];
  const [inA, inB] = [a, b].map((cwd) => shellIn(w, cwd, 'user'));
  inA(`${REPOSITORY} printf 'one\\r\\ntwo\\r\\n' >dos.txt; git add -A; git commit -qm Dos; git clone -q . ${b}`);
  await w.sandy(['--pair', b], { cwd: a });
  await inside(w, b, 'true');
  const send = (script: string, options: string) =>
    inside(w, a, `${script}; echo Please | sandy-handoff send --to b --topic fix ${options}`);
  const inTask = (task: string, script: string) =>
    w.sandy(['--task', task, '--exec', 'bash', '-c', script], { cwd: b });
  return { w, a, b, inA, inB, send, inTask };
}

test('uncommitted work goes into a new task, whose answer comes back with only its own patch', async () => {
  const { w, a, b, inA, send, inTask } = await twoClones(world());
  inA('git config diff.noprefix true; git config format.coverLetter true; git config color.ui always');
  const work = `echo staged >a.txt; git add a.txt; printf 'one\\r\\n2\\r\\n' >dos.txt; git mv list.txt 'ré named.txt'
    printf '\\0\\1\\377' >new.bin; chmod +x src/main.c; ln -s a.txt link; echo ignored >.env; printf 'l\\351g\\33[2J' >/tmp/run.log; cd src`;
  const state = 'git -c color.ui=never status -s; git count-objects';
  const sent = await send(
    `${work}; (${state}) >/tmp/before`,
    `--attach /tmp/run.log --patch; (${state}) | cmp - /tmp/before`,
  );
  expect(sent).toMatchObject({
    code: 0,
    stderr: expect.stringMatching(/changes\.patch, which changes a\.txt, dos\.txt, link.*attached run\.log/s),
  });
  const id = sent.stdout.trim();

  const read = await inside(
    w,
    b,
    `sandy-handoff read ${id} --raw; sandy-handoff read --raw ${id} run.log | od -An -tx1; ! touch ~/handoff/inbox/${id}/attachments/{x,run.log} 2>/dev/null`,
  );
  expect(read).toMatchObject({ code: 0, stdout: 'Please\n 6c e9 67 1b 5b 32 4a\n' });
  expect((await w.sandy(['--handoffs', '--show', id])).stdout).toMatch(
    /\| Please.*\| \+staged.*\| Binary files differ.*\| new mode 100755/s,
  );

  const before = picture(b, { withGit: true });
  expect(await w.sandy(['--handoffs', '--apply', id.slice(0, 8), '--task', 'try'])).toMatchObject({
    code: 0,
    stdout: 'try\n',
  });
  expect(picture(b, { withGit: true })).toEqual(before);
  const copy = join(
    w.sandyHome,
    'sandboxes',
    readdirSync(join(w.sandyHome, 'sandboxes')).find((name) => name.startsWith('b-try-')),
    'copy',
  );
  const { '.env': _ignored, ...wanted } = picture(a);
  expect(picture(copy)).toEqual(wanted);
  expect((await w.sandy(['--handoffs', '--apply', id, '--task', 'try'])).stderr).toContain('goes only into a new one');

  const reply = await inTask(
    'try',
    `echo tested >>a.txt; echo Done | sandy-handoff reply --patch ${id.slice(0, 8)} && ! echo x | sandy-handoff send --to a --topic own`,
  );
  expect(reply).toMatchObject({ code: 0, stderr: expect.stringContaining('not_in_sender_peers') });
  const [question, answer] = await handoffs(w, '--thread', reply.stdout.trim());
  expect(question).toMatchObject({ id, applied_to: ['try'], answered_by: answer.id });
  expect(answer).toMatchObject({ from: `try@${b}`, to: a, hop: 2, body: 'Done\n' });
  expect(answer.patch.match(/^diff --git.*|^\+[^+].*/gm)).toEqual(['diff --git a/a.txt b/a.txt', '+tested']);
  // The asker's own work is still uncommitted, so git can make no commit on top of it.
  const back = await w.sandy(['--handoffs', '--apply', answer.id]);
  expect(back).toMatchObject({ code: 0, stderr: expect.stringContaining('as uncommitted changes') });
  expect((await w.sandy(['--task', back.stdout.trim(), '--diff'], { cwd: a })).stdout).toMatch(/ staged\n\+tested\n$/);
});

test('commits stay commits, and a patch that does not fit leaves no task', async () => {
  const { w, inB, send, inTask } = await twoClones();
  const { stdout } = await send(
    `for n in 2 20; do sed -i $n's/.*/agent/' list.txt; ${GIT} commit -qam "Line $n"; done`,
    '--patch HEAD~2',
  );
  inB('sed -i 5s/.*/user/ list.txt; git commit -qam Near');
  const applied = await w.sandy(['--handoffs', '--apply', stdout.trim()]);
  expect(applied).toMatchObject({ code: 0, stdout: `fix-${stdout.slice(0, 8)}\n` });
  expect((await inTask(applied.stdout.trim(), "git log -3 --format='%an %s'; git status -s")).stdout).toBe(
    'agent Line 20\nagent Line 2\nuser Near\n',
  );

  inB('sed -i 20s/.*/user/ list.txt; git commit -qam Clash');
  const sandboxes = readdirSync(join(w.sandyHome, 'sandboxes'));
  expect(await w.sandy(['--handoffs', '--apply', stdout.trim(), '--task', 'again'])).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/no task was made.*list\.txt/s),
  });
  expect(readdirSync(join(w.sandyHome, 'sandboxes'))).toEqual(sandboxes);
});

test("a task's patch that repeats the workspace's uncommitted work points to the task's own apply", async () => {
  const { w, b, inB, inTask } = await twoClones();
  inB('echo mine >mine.txt');
  await w.sandy(['--pair', 'fix@'], { cwd: b });
  await inside(w, b, 'true');
  const sent = await inTask('fix', 'echo agent >a.txt; echo Please | sandy-handoff send --to b --topic fix --patch');
  expect(await w.sandy(['--handoffs', '--apply', sent.stdout.trim()])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('sandy --task fix --apply'),
  });
  await w.sandy(['--task', 'fix', '--apply', '--yes'], { cwd: b });
  expect(inB('cat a.txt mine.txt')).toBe('agent\nmine');
});

test('what cannot be sent is refused with its cause', async () => {
  const { w, a } = await twoClones();
  w.write(join(a, 'key.bin'), `\0${DUMMY_KEYS.ANTHROPIC_API_KEY}`);
  const script = `try() { echo x | sandy-handoff send --to b --topic t "$@" 2>&1 | head -1; }
    try --patch; try --patch --except key.bin; rm key.bin; try --patch HEAD; try --patch nowhere..HEAD; try --attach missing; try --attach src
    head -c 9000000 /dev/zero >/tmp/big; try --attach /tmp/big; git archive --format=zip HEAD >/tmp/all.zip; try --attach /tmp/all.zip
    git switch -qc side HEAD~; ${GIT} commit -qm Side --allow-empty; ${GIT} merge -q -m Merge main; try --patch main`;
  const causes = [
    /Compressed content of key\.bin in the patch holds a secret/,
    /no uncommitted work/,
    /no commit that changes/,
    /git could not/,
    /cannot be read/,
    /is a folder/,
    /over 8 MiB/,
    /cannot read all\.zip/,
    /merge commit/,
  ];
  expect((await inside(w, a, script)).stdout.trim().split('\n')).toEqual(
    causes.map((cause) => expect.stringMatching(cause)),
  );
  expect(await handoffs(w)).toEqual([]);
});

test('a task is a peer of its own workspace, until it is discarded', async () => {
  const w = on(NATIVE, world({ env: { SANDY_HANDOFF_INTERVAL: '0', SANDY_HANDOFF_MAX_HOPS: '4' } }));
  const cwd = w.workspace('app', { git: true });
  const inTask = (task: string, script: string, env = {}) =>
    w.sandy(['--task', task, '--exec', 'bash', '-c', script], { cwd, env });
  expect((await w.sandy(['--pair', 'review@'], { cwd })).stderr).toContain(`Paired ${cwd} with review@${cwd}`);
  expect(await w.sandy(['--unpair', 'reveiw@'], { cwd })).toMatchObject({
    code: 1,
    stderr: expect.stringContaining(`paired with: review@${cwd}`),
  });
  await inTask('review', 'true', { SANDY_HANDOFF_HOLD: '1' });
  const id = (await inside(w, cwd, 'echo Look | sandy-handoff send --to review --topic look')).stdout.trim();
  expect((await inTask('review', 'ls ~/handoff/inbox')).stdout).toBe('');
  await w.sandy(['--handoffs', '--approve', id]);
  const question = (await inTask('review', `echo 'Which file?' | sandy-handoff reply ${id}`)).stdout.trim();
  expect(
    (await inside(w, cwd, `sandy-handoff read ${question}; echo a.txt | sandy-handoff reply ${question}`)).stdout,
  ).toMatch(/from review@.*Answer or decline/s);
  expect((await w.sandy(['--handoffs', '--thread', id])).stdout).toMatch(
    /\| Look.*\| Which file\?.*3 of 3.*\(hop 3\).*operator's approval.*\| a\.txt/s,
  );

  expect((await inTask('other', 'sandy-handoff targets')).stderr).toContain('Handoff is off');
  await w.sandy(['--task', 'review', '--discard', '--yes'], { cwd });
  expect((await inTask('review', 'sandy-handoff targets')).stderr).toContain('Handoff is off');
});

test("a task made from a patch holds the conversation, and sends none of the receiver's own work", async () => {
  const { w, a, inA, inB, send, inTask } = await twoClones(on(NATIVE, world({ env: { SANDY_HANDOFF_MAX_HOPS: '6' } })));
  inA('head -c 5000 /dev/urandom >photo.jpg; git add -A; git commit -qm Photo; git -C ../b pull -q');
  inA(
    `git rm -q photo.jpg; echo two >a.txt; git commit -qam "[JIRA-1] Mend" -m "$(echo BAD >src/main.c; echo ---; git diff src; git checkout -q src)"`,
  );
  inB('echo mine >notes.txt; echo mine >>list.txt');
  const id = (await send('true', '--patch HEAD~')).stdout.trim();
  await w.sandy(['--handoffs', '--apply', id, '--task', 't']);
  expect((await inTask('t', "git show --format='%s' --name-status; git log -1 --format=%b | grep -c BAD")).stdout).toBe(
    '[JIRA-1] Mend\n\nM\ta.txt\nD\tphoto.jpg\n1\n',
  );

  const question = await inTask('t', `echo three >a.txt; echo Like so? | sandy-handoff reply ${id} --patch`);
  expect(question.stderr).toContain('which changes a.txt.');
  const answer = (await inside(w, a, `echo Yes. | sandy-handoff reply ${question.stdout.trim()}`)).stdout.trim();
  expect(
    await inTask('t', `sandy-handoff read ${answer} --raw && echo Done. | sandy-handoff reply ${answer} >&2`),
  ).toMatchObject({ code: 0, stdout: 'Yes.\n' });
  expect((await handoffs(w)).map(({ to, reason }) => [to.replaceAll(w.home, ''), reason])).toEqual([
    ['/b', null],
    ['/a', null],
    ['t@/b', null],
    ['/a', 'awaiting_approval'],
  ]);
  await w.sandy(['--handoffs', '--reject', id]);
  expect((await inTask('t', `sandy-handoff read ${id}`)).code).toBe(1);

  w.write(join(a, 'local.key'), 'hidden');
  w.env.SANDY_HIDE = '*.key';
  const same = await send('echo mine >notes.txt', '--patch');
  expect(same.stderr).toContain('which changes notes.txt.');
  expect((await w.sandy(['--handoffs', '--apply', same.stdout.trim()])).stderr).toMatch(
    /has all of the patch's changes already.*\n +To read the patch: sandy --handoffs --show /,
  );
});
