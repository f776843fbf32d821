import { existsSync, mkdirSync, readdirSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { userInfo } from 'node:os';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { identifySandbox } from '../../../src/store/identity.ts';
import { DUMMY_KEYS, NATIVE, on, until, type World, world } from '../../lab/index.ts';
import { hostProgram } from '../../lab/vendors.ts';
import { AT_PROMPT, handoffs, inside, noticedId } from '../handoff/kit.ts';
import { about, PEER, peer } from './kit.ts';

/** A background sandbox with handoff on, whose agent reads and acknowledges what it is told of. */
async function receiver(w: World) {
  const cwd = on(NATIVE, w).workspace('receiver');
  const model = await w.model((turn) => {
    const id = noticedId(turn);
    return id && !turn.afterTool
      ? { shell: `sandy-handoff read ${id} && sandy-handoff ack ${id} && echo Heard | sandy-handoff reply ${id}` }
      : { text: 'Done' };
  });
  w.defer(() => w.sandy(['--stop'], { cwd }));
  expect(await w.sandy(['--start'], { cwd, env: { SANDY_HANDOFF_PEERS: w.workspace('sender') } })).toMatchObject({
    code: 0,
  });
  return {
    cwd,
    model,
    inbox: () => readdirSync(join(w.sandyHome, 'sandboxes', identifySandbox(cwd).id, 'mailbox/inbox')),
  };
}

test('a real Claude Code on the host gets a framed message, and its receipt satisfies the wait', async () => {
  const w = world({ env: { IS_SANDBOX: '1' } });
  w.env.TMPDIR = process.env.TMPDIR;
  const cwd = w.workspace('app');
  const model = await w.model(({ input, afterTool }) => {
    const [, command, receipt] = /To give it, run: (.*)\nwith this on its stdin: (\{.*\})/.exec(input) ?? [];
    return command && !afterTool ? { shell: `${command} <<'END'\n${receipt}\nEND` } : { text: 'Done' };
  });
  const approved = [DUMMY_KEYS.ANTHROPIC_API_KEY.slice(-20)];
  w.write(
    '.claude.json',
    JSON.stringify({
      hasCompletedOnboarding: true,
      hasSeenAutoDefaultNudge: true,
      customApiKeyResponses: { approved },
      projects: { [cwd]: { hasTrustDialogAccepted: true } },
    }),
  );
  w.write('.claude/settings.json', '{"skipDangerousModePermissionPrompt":true,"crossSessionInbound":"accept"}');
  const terminal = w.terminalProgram(
    [hostProgram('claude'), '--permission-mode', 'bypassPermissions', '--name', 'Worker'],
    { cwd, env: { XDG_RUNTIME_DIR: w.root } },
  );
  await terminal.waitFor(AT_PROMPT);
  await until(async () =>
    (await peer(w, ['list', '--agent', 'claude'])).sessions.some(({ name }) => name === 'Worker'),
  );

  const message = ['--to', 'worker', '--message-file', w.write('message', 'Review the parser.\n', 0o600)];
  await peer(w, ['handoff', 'init']);
  const { correlationId } = (await peer(w, ['handoff', 'prepare', ...message])).handoff;
  expect(
    await peer(w, [
      'send',
      ...message,
      '--correlation-id',
      correlationId,
      '--request-ack',
      '--wait-for',
      'acknowledged',
    ]),
  ).toMatchObject({
    code: 0,
    target: { pid: terminal.pid, name: 'Worker' },
    handoff: {
      state: 'acknowledged',
      ack: { assurance: 'token_possession', late: false },
      wait: { status: 'satisfied' },
    },
  });
  expect(model.heard('| Review the parser.\n--- end of untrusted message')).toBe(true);
});

test('a real Codex on the host gets a queued message, and has no receipt', async () => {
  const w = world();
  const cwd = w.workspace('app');
  const model = await w.model(() => ({ text: 'An answer' }));
  w.write('.codex/auth.json', JSON.stringify({ OPENAI_API_KEY: DUMMY_KEYS.OPENAI_API_KEY }));
  const settings = [
    `openai_base_url = "${model.url}/v1"`,
    'check_for_update_on_startup = false',
    'analytics.enabled = false',
    'features.daemon_auto_start = false',
    `projects."${cwd}".trust_level = "trusted"`,
  ];
  w.write('.codex/config.toml', `${settings.join('\n')}\n`);
  await w.terminalProgram([hostProgram('codex'), 'A first turn'], { cwd }).waitFor(/An answer/, 60_000);
  const [{ id }] = (await peer(w, ['list', '--agent', 'codex'])).sessions;
  await peer(w, ['handoff', 'init']);
  const send = (...more: string[]) =>
    peer(w, ['send', '--to', `codex:${id}`, '--codex-bin', hostProgram('codex'), ...more]);

  expect(await send('never sent', '--wait-for', 'acknowledged')).toMatchObject({
    code: 1,
    handoff: { state: 'refused', wait: { status: 'unsupported' } },
  });
  const sent = await send('--message=--look at this', '--request-ack');
  expect(sent).toMatchObject({
    ...{ code: 0, status: 'queued', submitted: true, consumptionConfirmed: false, queueId: expect.any(String) },
    handoff: { state: 'submitted', ack: { status: 'unsupported' }, targetGeneration: null },
  });
  const facts = { target: { agent: 'codex', id }, status: 'queued', submitted: true, queueId: sent.queueId };
  const query = ['--correlation-id', sent.handoff.correlationId];
  expect(await peer(w, ['handoff', 'status', ...query])).toMatchObject({ code: 0, ...facts });
  expect(await peer(w, ['handoff', 'wait', ...query, '--wait-for', 'acknowledged'])).toMatchObject({
    code: 1,
    ...facts,
  });
  await model.waitForTurn(/does not come from your user[\s\S]*\| --look at this/, 60_000);
  expect(model.heard('never sent')).toBe(false);
});

test("a sandbox gets the operator's message with a notice, and status and wait take its own handoffs too", async () => {
  const w = world();
  const { cwd, model, inbox } = await receiver(w);
  const message = ['--to', 'sandy:~/receiver', '-m', 'From the host.'];
  const { correlationId: id } = (await peer(w, ['handoff', 'prepare', ...message])).handoff;
  expect([await handoffs(w), inbox()]).toEqual([[], []]);
  expect(await peer(w, ['send', ...message, '--correlation-id', id, '--wait-for', 'acknowledged'])).toMatchObject({
    code: 0,
    handoff: { state: 'acknowledged', ack: { assurance: 'sandbox_receipt' } },
    sandbox: { stored: true },
  });
  await until(() => model.heard('| From the host.'));
  expect([(await peer(w, ['send', ...message, '--correlation-id', id])).reason, inbox()]).toEqual([
    'handoff_already_attempted',
    [id],
  ]);
  expect((await peer(w, ['send', '--to', `sandy:${w.workspace('plain')}`, 'hi'])).code).toBe(2);

  const sent = await inside(w, join(w.home, 'sender'), 'echo hi | sandy-handoff send --to receiver --topic t', {
    env: { SANDY_HANDOFF_PEERS: cwd },
  });
  const mail = sent.stdout.trim();
  expect(await peer(w, about('status', mail))).toMatchObject({
    handoff: { state: 'submitted', ack: { status: 'pending' } },
    sandbox: { notified: false },
  });
  const waiting = peer(w, about('wait', mail, '--wait-for', 'acknowledged'));
  await w.sandy(['--handoffs', '--approve', mail]);
  expect(await waiting).toMatchObject({ code: 0, handoff: { wait: { status: 'satisfied' } } });
});

test('through a real sshd: a message to a sandbox there, and a cut connection that is never sent again', async () => {
  const there = world();
  const { cwd, model, inbox } = await receiver(there);
  const w = world();
  for (const key of ['host_key', 'id']) await w.run(['ssh-keygen', '-q', '-t', 'ed25519', '-N', '', '-f', key]);
  const fingerprint = (await w.run(['ssh-keygen', '-lf', 'host_key'])).stdout.split(' ')[1] ?? '';
  // With the file `cut` there, the answer to a delivery is lost with its connection.
  const program = `request=$(cat); answer=$(printf '%s\\n' "$request" | ${PEER.join(' ')} --answer-request)
    case $request in *'"deliver"'*) [ ! -e ${w.root}/cut ] || { touch ${w.root}/delivered; sleep 5; };; esac; printf '%s\\n' "$answer"`;
  const server = w.host('far.example.com');
  mkdirSync('/run/sshd', { recursive: true });
  const settings = [
    ...[
      'ListenAddress=127.0.0.1:2299',
      `HostKey=${w.home}/host_key`,
      `AuthorizedKeysFile=${w.home}/id.pub`,
      'StrictModes=no',
      'PidFile=none',
      'UsePAM=yes',
    ],
    `SetEnv=HOME=${there.home} SANDY_HOME=${there.sandyHome}`,
    `ForceCommand=[ "$SSH_ORIGINAL_COMMAND" = "sandy-peer --answer-request" ] && sh ${w.write('remote.sh', program)}`,
  ];
  await w
    .spawnProgram(['/usr/sbin/sshd', '-De', '-f', '/dev/null', ...settings.map((setting) => `-o${setting}`)])
    .waitFor(/listening/);
  const cables = new Set<() => void>();
  const relay = createServer((client) => {
    const upstream = connect(2299, '127.0.0.1');
    const cut = () => [client.destroy(), upstream.destroy()];
    cables.add(cut);
    client.on('error', cut).pipe(upstream.on('error', cut)).pipe(client);
  });
  await server.listen(relay, 22);
  await peer(w, ['handoff', 'init']);
  const over = (pin: string) => [
    '--host',
    `${userInfo().username}@far.example.com`,
    '--ssh-opt=-i',
    `--ssh-opt=${w.home}/id`,
    '--require-ssh-host-key',
    pin,
  ];
  const send = (text: string, ...more: string[]) =>
    peer(w, ['send', '--to', `sandy:${cwd}`, ...over(fingerprint), '-m', text, ...more]);

  expect(await peer(w, ['list', ...over(`SHA256:${'A'.repeat(43)}`)])).toMatchObject({
    code: 1,
    reason: 'remote_unavailable',
  });
  expect(await peer(w, ['list', ...over(fingerprint)])).toMatchObject({
    sshIdentity: { fingerprint },
    sessions: [{ name: `sandy:${cwd}` }],
  });
  const sent = await send('From afar: $(touch no) "quoted"', '--wait-for', 'acknowledged');
  expect(sent).toMatchObject({ code: 0, handoff: { ack: { assurance: 'sandbox_receipt' } } });
  const waitThere = about('wait', sent.handoff.correlationId, '--wait-for', 'answered', ...over(fingerprint).slice(2));
  expect(await peer(w, waitThere)).toMatchObject({ code: 0, answer: { body: 'Heard\n' } });
  await until(() => model.heard('| From afar: $(touch no) "quoted"'));

  w.write(join(w.root, 'cut'), '');
  const sending = send('Once only', '--request-ack');
  await until(() => existsSync(join(w.root, 'delivered')));
  for (const cut of cables) cut();
  const { code, handoff } = await sending;
  expect([code, handoff]).toMatchObject([
    1,
    { state: 'unknown', retry: { allowed: false }, nextActions: ['reconcile'] },
  ]);
  expect((await send('Once only', '--correlation-id', handoff.correlationId)).reason).toBe('handoff_already_attempted');
  expect(inbox()).toHaveLength(2);
});
