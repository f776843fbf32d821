// Two machines, with a real sshd on another host of the lab.
import { mkdirSync, readFileSync } from 'node:fs';
import { userInfo } from 'node:os';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { picture, REPOSITORY, shellIn } from '../../integration/checkpoints/kit.ts';
import { NATIVE, on, until, world } from '../../lab/index.ts';
import { background } from '../activity/kit.ts';
import { about, PEER, peer } from '../peer/kit.ts';
import { handoffOnce, handoffs, inside, noticedId } from './kit.ts';

/** `near` can dial `far`, once `listen` has run. ssh takes its home from the password file, so a wrapper names its config. */
async function twoHosts(keyOptions: string) {
  const [near, far] = [on(NATIVE, world()), on(NATIVE, world())];
  const host = near.host('far.example.com');
  for (const key of ['host_key', 'id']) await near.run(['ssh-keygen', '-q', '-t', 'ed25519', '-N', '', '-f', key]);
  const publicKey = (name: string) => readFileSync(join(near.home, `${name}.pub`), 'utf8');
  const known = near.write('known_hosts', `far.example.com ${publicKey('host_key')}`);
  const config = near.write(
    'ssh_config',
    `Host desk\nRemoteCommand tmux attach\nHostName far.example.com\nUser ${userInfo().username}\nIdentityFile ${near.home}/id\nUserKnownHostsFile ${known}\n`,
  );
  near.env.PATH = `${dirname(near.write('bin/ssh', `#!/bin/sh\nexec /usr/bin/ssh -F ${config} "$@"\n`, 0o755))}:${near.env.PATH}`;
  const bin = dirname(far.write('bin/sandy-peer', `#!/bin/sh\nexec ${PEER.join(' ')} "$@"\n`, 0o755));
  const settings = [
    ...[
      `ListenAddress=${host.address}`,
      `HostKey=${near.home}/host_key`,
      'StrictModes=no',
      'PidFile=none',
      'UsePAM=yes',
    ],
    `AuthorizedKeysFile=${far.write('authorized_keys', `${keyOptions} ${publicKey('id')}`)}`,
    `SetEnv=HOME=${far.home} SANDY_HOME=${far.sandyHome} PATH=${bin}:/usr/bin:/bin`,
  ];
  mkdirSync('/run/sshd', { recursive: true });
  const sshd = host.command(['/usr/sbin/sshd', '-De', '-f', '/dev/null', ...settings.map((setting) => `-o${setting}`)]);
  return { near, far, listen: () => near.spawnProgram(sshd).waitFor(/listening/) };
}

test("Claude's patch is applied and tested by Codex on another machine, and a patch comes back", {
  timeout: 240_000,
}, async () => {
  const { near, far, listen } = await twoHosts('restrict,command="sandy-peer --exchange laptop"');
  const [app, api] = [near.workspace('app'), far.workspace('dev/api')];
  shellIn(
    near,
    app,
    'user',
  )(`${REPOSITORY} echo 'grep -q mended a.txt' >test.sh; git add -A; git commit -qm Test; git clone -q . ${api}`);
  const claude = await near.model((turn) => {
    if (turn.afterTool) return { text: 'Done.' };
    if (noticedId(turn)) return { shell: `sandy-handoff read ${noticedId(turn)} changes.patch` };
    return { shell: 'echo mended >a.txt; echo Test this. | sandy-handoff send --to api --topic mend --patch' };
  });
  far.env.SANDY_AGENT = 'codex';
  const codex = await far.model((turn) => {
    const [id, asked] = [noticedId(turn), /test and answer (\S+)/.exec(turn.input)?.[1]];
    if (turn.afterTool || !(id || asked)) return { text: 'Done.' };
    if (id) return { shell: `sandy-handoff read ${id} && sandy-handoff ack ${id}` };
    return { shell: `sh test.sh && echo passed >result.txt && echo It passes. | sandy-handoff reply ${asked} --patch` };
  });

  expect(await near.sandy(['--pair', 'desk:dev/api'], { cwd: app })).toMatchObject({
    code: 0,
    stderr: expect.stringMatching(/No exchange with desk: .*refused/),
  });
  const asker = await background(near, app);
  await asker.sandy('--send', 'Mend it, and have it tested.', '--wait');
  const [{ id, ...away }] = JSON.parse((await near.sandy(['--handoffs', '--json'])).stdout).handoffs;
  expect(away).toMatchObject({ to: 'desk:~/dev/api', stored_at: null, detail: expect.stringContaining('refused') });

  await listen();
  const consent = /consents with: sandy (.*)/.exec((await near.sandy(['--handoffs'])).stderr)?.[1];
  expect([consent, await handoffs(far)]).toEqual([`--pair laptop:${app} --incoming --workspace '~/dev/api'`, []]);
  await far.sandy(consent.replaceAll("'", '').split(' '));
  await background(far, api);
  await near.sandy(['--handoffs']);
  expect(await handoffOnce(far, id, (it) => it.stored_at)).toMatchObject({
    from: `laptop:${app}`,
    reason: 'awaiting_approval',
  });
  expect([(await near.sandy(['--handoffs', '--approve', id])).code, codex.heard(id)]).toEqual([1, false]);
  await far.sandy(['--handoffs', '--approve', id]);
  await handoffOnce(far, id, (it) => it.acknowledged_at);

  const before = picture(api, { withGit: true });
  const task = (await far.sandy(['--handoffs', '--apply', id])).stdout.trim();
  expect(await far.sandy(['--task', task, '-p', `test and answer ${id}`], { cwd: api })).toMatchObject({ code: 0 });
  expect(picture(api, { withGit: true })).toEqual(before);

  // From here on only the supervisor dials: a look at one handoff exchanges nothing.
  const shown = async () => (await handoffs(near, '--show', id))[0];
  const answer = await until(async () => (await shown()).answered_by, { timeoutMs: 90_000 });
  expect(await shown()).toMatchObject({
    stored_at: expect.any(String),
    notified_at: expect.any(String),
    acknowledged_at: expect.any(String),
  });
  await near.sandy(['--handoffs', '--approve', answer]);
  await until(() => claude.heard('| +passed'));

  const shell = await near.run(['ssh', '-oRemoteCommand=none', 'desk', 'touch', join(far.home, 'broke-out')], {
    input: '',
  });
  expect([shell.code, picture(far.home)['broke-out']]).toEqual([1, undefined]);
});

test('with an ordinary key, the mail of a short run goes before it ends, and --unpair stops all', async () => {
  const { near, far, listen } = await twoHosts('');
  await listen();
  const [app, api] = [near.workspace('app'), far.workspace('api')];
  const consent = /consents with: sandy --pair (\S+):/.exec(
    (await near.sandy(['--pair', `desk:${api}/`], { cwd: app })).stderr,
  );
  await far.sandy(['--pair', `${consent[1]}:~/app`, '--incoming'], { cwd: api });
  await inside(far, api, 'echo First | sandy-handoff send --to app --topic up');
  expect(await inside(near, app, 'echo Second | sandy-handoff send --to desk:api --topic down')).toMatchObject({
    code: 0,
  });
  expect(await handoffs(far)).toMatchObject(['up', 'down'].map((topic) => ({ topic, reason: 'awaiting_approval' })));

  const [{ id }] = (await handoffs(far)).filter(({ topic }) => topic === 'down');
  far.env.SANDY_HANDOFF_INTERVAL = '0';
  await inside(far, api, `echo Answer | sandy-handoff reply ${id}`);
  expect(await handoffs(near, '--offline')).toHaveLength(2);
  expect(await peer(near, about('wait', id, '--wait-for', 'answered'))).toMatchObject({ answer: { body: 'Answer\n' } });

  expect((await near.sandy(['--pair', 'desk:api'], { cwd: app })).stderr).toContain('may be the same folder');
  expect((await near.sandy(['--unpair', 'desk:apo'], { cwd: app })).stderr).toContain(`is paired with: desk:${api}`);
  expect((await near.sandy(['--unpair', 'desk:api'], { cwd: app })).code).toBe(0);
  await inside(far, api, 'echo Third | sandy-handoff send --to app --topic late');
  expect((await handoffs(near)).map(({ topic }) => topic).sort()).toEqual(['down', 'down', 'up']);
});
