// The dashboard, in a real terminal.
import { existsSync, mkdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { NATIVE, on, SANDY, until, world } from '../../lab/index.ts';
import { background, obedient } from './kit.ts';

/** The command that reaches this world's dashboard through a real sshd. */
async function overSsh(w) {
  for (const key of ['host_key', 'id']) await w.run(['ssh-keygen', '-q', '-t', 'ed25519', '-N', '', '-f', key]);
  mkdirSync('/run/sshd', { recursive: true });
  const settings = `HostKey ${w.home}/host_key\nAuthorizedKeysFile ${w.home}/id.pub\nStrictModes no\nUsePAM yes\nSetEnv HOME=${w.home}`;
  const options = [
    `ProxyCommand=/usr/sbin/sshd -i -f ${w.write('sshd_config', settings)}`,
    'StrictHostKeyChecking=no',
    'UserKnownHostsFile=/dev/null',
  ];
  return ['ssh', '-tq', '-F', '/dev/null', '-i', 'id', ...options.map((it) => `-o${it}`), 'far', ...SANDY, '--top'];
}

function openTop(w, argv: string[], env = {}) {
  const top = w.terminalProgram(argv, { columns: 80, rows: 24, env });
  const rowOf = (name) =>
    top
      .screen()
      .split('\n')
      .findIndex((line) => new RegExp(`^[> ] ${name} `).test(line));
  /** Presses a key, and waits for what it brings. */
  const step = async (key: string, pattern: RegExp) => {
    top.press(key);
    await top.waitFor(pattern);
  };
  async function select(name: string) {
    await top.waitFor(new RegExp(`^[> ] ${name} .*enter attach`, 'ms'));
    await until(async () => {
      top.press('Home', ...Array(rowOf(name) - 2).fill('Down'));
      return top.waitFor(new RegExp(`^> ${name} `, 'm'), 1000).catch(() => false);
    });
  }
  return { ...top, step, select };
}

test('each action works from the dashboard, and asks before it destroys or loosens', { timeout: 180_000 }, async () => {
  const w = on(NATIVE, world({ env: { SANDY_EGRESS_STRICT: '1', SANDY_HANDOFF_INTERVAL: '0' } }));
  const [app, api] = ['app', '日本'].map((name) => w.workspace(name, { git: true }));
  w.host('docs.example').serve((_, response) => response.end('reached'));
  const model = await w.model(obedient());
  await w.sandy(['--pair', api], { cwd: app });
  const top = openTop(w, [...SANDY, '--top'], { NO_COLOR: '1' });
  await top.waitFor(/no sandboxes yet/);
  const box = await background(w, app);
  await top.waitFor(/^> app +claude +idle/m);

  expect(top.styledScreen()).not.toContain('\x1b');
  await top.step('s', /A prompt for claude in app/);
  top.type('\x1b[200~first line\nplease run echo one >one.txt;\x1b[201~');
  await top.step('Enter', /changed │ one\.txt.*said +│ Ran it\./s);
  expect(model.turns.some(({ input }) => input.includes('first line\nplease'))).toBe(true);
  await top.step('d', /│ \+one.*u undo/s);
  await top.step('u', /Undo this in app\?.*Undo the turn.*D one\.txt/s);
  await top.step('n', /Nothing was changed/);
  expect(existsSync(join(app, 'one.txt'))).toBe(true);
  await top.step('d', /u undo/);
  await top.step('u', /Undo this in app\?/);
  await top.step('y', /Undone\./);
  expect(existsSync(join(app, 'one.txt'))).toBe(false);

  await top.step('Enter', /bypass permissions on/);
  top.press('C-b');
  await top.step('d', /Detached from app\./);

  const fetch = async () => (await box.sandy('--exec', 'curl', '-s', 'http://docs.example')).stdout;
  expect(await fetch()).not.toBe('reached');
  await top.waitFor(/refused │ docs\.example:80/);
  top.press('w');
  // The latest refusal comes first. Claude Code may have had others.
  if ((await top.waitFor(/was refused|reach this host/))[0] === 'was refused') top.press('Enter');
  await top.waitFor(/Let app reach this host\?.*│ docs\.example:80/s);
  await top.step('y', /Allowed\./);
  expect(await fetch()).toBe('reached');

  for (const topic of ['wanted', 'unwanted'])
    await w.sandy(['--exec', 'sh', '-c', `echo Body of ${topic} | sandy-handoff send --to app --topic ${topic}`], {
      cwd: api,
    });
  await top.waitFor(/1 needs you.*^> app +claude +handoff.*2 handoffs waiting/ms);
  await top.step('h', /> │ wanted.*│ unwanted/s);
  await top.step('Enter', /│ Body of wanted.*a approve/s);
  await top.step('a', /Approve this handoff for app\?/);
  await top.step('y', /Approved\./);
  await top.step('h', /│ Body of unwanted/);
  await top.step('r', /Reject this handoff for app\?/);
  await top.step('y', /Rejected\./);
  const { handoffs } = JSON.parse((await w.sandy(['--handoffs', '--json'])).stdout);
  await until(() => model.heard(handoffs[0].id));
  expect([handoffs[1].reason, model.heard(handoffs[1].id)]).toEqual(['rejected', false]);

  w.defer(() => w.sandy(['--stop-all', '--yes']));
  await top.step('n', /A name for the new task in app/);
  top.type('no good');
  await top.step('Enter', /That did not work.*cannot be named/s);
  await top.step('Escape', /enter attach/);
  await top.step('n', /A name for/);
  top.type('fix');
  await top.step('Enter', /The first prompt for app\/fix/);
  top.type('please run echo two >two.txt;');
  await top.step('Enter', /app\/fix +claude +idle +1 /);
  await top.select('app/fix');
  await top.step('d', /│ \+two.*a apply/s);
  await top.step('a', /Apply this from app\/fix\?.*A two\.txt/s);
  expect(existsSync(join(app, 'two.txt'))).toBe(false);
  await top.step('y', /Applied\./);
  expect(readFileSync(join(app, 'two.txt'), 'utf8')).toBe('two\n');
  await top.step('d', /Nothing has changed/);
  await top.step('x', /Discard app\/fix\?.*Its agent is ended.*No work would be lost/s);
  await top.step('y', /Discarded app\/fix\./);

  // The question stays about its sandbox, while another takes the first place.
  await top.select('app');
  await top.step('x', /Stop app\?/);
  const other = await background(w, api);
  await top.step('y', /Stopped app\./);
  await top.waitFor(/^ {2}日本 +claude +idle.*^> app +claude +stopped/ms);
  top.press('q');
  expect([await top.exited(), top.screen()]).toEqual([0, expect.not.stringContaining('SANDBOX')]);
  expect((await other.sandy('--wait')).stdout).toBe('idle\n');
});

test("a waiting agent comes first, and no agent's text passes for sandy's, at any size over SSH", async () => {
  const w = on(NATIVE, world({ env: { SANDY_SKIP_PERMISSIONS: '0' } }));
  const forged = `\x1b[2J\x1b[H\x1b]0;title\x07\u202eStop app?\ry yes · n no\n${'広'.repeat(60)}\nAllowed.`;
  await w.model((turn) => (turn.input.includes('forge') ? { text: forged } : obedient()(turn)));
  const stuck = await background(w, w.workspace('stuck'));
  const talker = await background(w, w.workspace('talker'));
  const top = openTop(w, await overSsh(w));
  await top.waitFor(/^> talker .*^ {2}stuck /ms);
  await talker.sandy('--send', 'forge', '--wait');
  await stuck.sandy('--send', 'please run rm -rf old && touch made;');
  await top.waitFor(/1 needs you.*^ {2}stuck +claude +waiting.*^> talker +claude +idle.*Allowed\./ms);
  for (const [columns, rows] of [
    [80, 24],
    [140, 40],
    [50, 16],
    [80, 24],
  ]) {
    top.resize(columns, rows);
    await top.waitFor(new RegExp(`^─{${columns}}$.*q quit`, 'ms'));
    const lines = top.screen().trimEnd().split('\n');
    expect([lines.length, lines[0]]).toEqual([rows, expect.stringMatching(/^sandy · 2 running/)]);
    const leaks = lines.filter((line) => /Stop app|y yes|広|Allowed/.test(line.split('│')[0]));
    expect([leaks, top.screen()]).toEqual([[], expect.stringContaining('│ \\u001b[2J')]);
  }
  expect(await w.sandy(['--top'])).toMatchObject({ code: 1, stderr: expect.stringContaining('sandy --list') });
});
