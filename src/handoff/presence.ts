// What a running receiver says of itself. It is shown to senders and bound into intents, and grants nothing.
import { rmSync } from 'node:fs';
import { identify, seemsAlive } from '../host/process-identity.ts';
import { prettyJson } from '../shared/json.ts';
import { replaceUnsynced } from '../store/durable.ts';
import { presenceFile } from '../store/handoff-layout.ts';
import { type Presence, PresenceSchema } from '../store/schemas/handoff.ts';
import { readIfIntact } from '../store/stored-json.ts';

/** `undefined` when the sandbox is not running. A supervisor that crashed has left its file behind. */
export function readPresence(sandyHome: string, sandbox: string): Presence | undefined {
  const presence = readIfIntact(presenceFile(sandyHome, sandbox), PresenceSchema);
  return presence && seemsAlive(presence.pid, presence.process) ? presence : undefined;
}

export function recordPresence(
  sandyHome: string,
  sandbox: string,
  state: Pick<Presence, 'generation' | 'autoTurn' | 'blocked'>,
): void {
  const presence: Presence = { version: 1, pid: process.pid, process: identify(process.pid), ...state };
  replaceUnsynced(presenceFile(sandyHome, sandbox), prettyJson(presence));
}

export function clearPresence(sandyHome: string, sandbox: string): void {
  rmSync(presenceFile(sandyHome, sandbox), { force: true });
}
