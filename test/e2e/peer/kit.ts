import { join } from 'node:path';
import { SANDY, type World, world } from '../../lab/index.ts';

export const PEER = [SANDY[0] ?? '', join(SANDY[1] ?? '', '../sandy-peer.cjs')];

/** Runs sandy-peer with --json, and gives its JSON with the exit status as `code`. */
export async function peer(w: World, args: string[], options = {}) {
  const { code, stdout, stderr } = await w.run([...PEER, ...args, '--json'], options);
  return { code, stderr, ...JSON.parse(stdout) };
}

export const about = (verb: string, id: string, ...more: string[]) => [
  'handoff',
  verb,
  '--correlation-id',
  id,
  ...more,
];

const INBOX = `
const { appendFileSync, mkdirSync, writeFileSync } = require('node:fs');
const [name, log] = process.argv.slice(1);
const messagingSocketPath = process.env.TMPDIR + '/' + process.pid + '.sock';
require('node:net').createServer((socket) => socket.on('data', (bytes) => appendFileSync(log, bytes))).listen(messagingSocketPath, () => {
  mkdirSync(process.env.HOME + '/.claude/sessions', { recursive: true });
  writeFileSync(process.env.HOME + '/.claude/sessions/' + process.pid + '.json', JSON.stringify({ pid: process.pid, name, messagingSocketPath }));
  console.log('listening');
});`;

/** Stands in for an agent where a test must count deliveries or hold back the receipt. */
export async function recordingInbox(w: World, name: string) {
  const log = w.write(`${name}.log`, '');
  const running = w.spawnProgram([process.execPath, '-e', INBOX, name, log]);
  await running.waitFor(/listening/);
  const messages = async (): Promise<string[]> =>
    (await w.run(['cat', log])).stdout
      .split('\n')
      .filter(Boolean)
      .map((line) => JSON.parse(line).message.content);
  return {
    running,
    messages,
    receipt: async () => /on its stdin: (.*)$/.exec((await messages()).at(-1) ?? '')?.[1] ?? '',
  };
}

export const UNKNOWN_ID = '00000000-0000-4000-8000-000000000000';
export const snapshot = async (w: World) => (await w.run(['find', w.sandyHome, '-printf', '%p %T@ %s\\n'])).stdout;

/** A new ledger, and an agent on the host to send to. */
export async function ledgerWithAgent() {
  const w = world();
  const inbox = await recordingInbox(w, 'Worker');
  const file = w.write('message', 'Do it.\n', 0o600);
  await peer(w, ['handoff', 'init']);
  const message = ['--to', 'worker', '--message-file', file];
  const prepare = async () => (await peer(w, ['handoff', 'prepare', ...message])).handoff.correlationId;
  const send = (id: string, ...more: string[]) => peer(w, ['send', ...message, '--correlation-id', id, ...more]);
  const ack = (input: string) => peer(w, ['ack', '--receipt', '-'], { input });
  return { w, inbox, file, message, prepare, send, ack };
}
