import { ENTRY_FORMS, guestPorts, parseEntry, showEntry } from '../gateway/entries.ts';
import { readReport, saveHosts } from '../gateway/stored.ts';
import type { PublishedPort } from '../gateway/types.ts';
import type { Context } from '../host/context.ts';
import { SandyError } from '../shared/errors.ts';
import { PROXY_PORT } from '../shared/web-fetch.ts';
import { placeOf, type SandboxIdentity, workspaceId } from '../store/identity.ts';
import { sandboxDir } from '../store/layout.ts';
import type { EgressReport } from '../store/schemas/unchecked.ts';
import { callSupervisor } from '../supervisor/control/client.ts';

export interface Allowed {
  /** In their canonical form. */
  entries: string[];
  /** False when no sandbox runs, so that they were only saved. */
  isLive: boolean;
}

/** Lets the live sandbox reach these hosts. With `save`, later launches may too. */
export async function allowHosts(
  { home, log }: Context,
  sandbox: SandboxIdentity,
  given: string[],
  save: boolean,
): Promise<Allowed> {
  const entries = given.map(canonical);
  if (save) saveHosts(sandboxDir(home, workspaceId(sandbox)), entries);
  const reply = await callSupervisor(home, sandbox.id, 'allow', { entries });
  if (!reply && !save) throw notRunning(sandbox, 'Add --save to allow this from its next launch on.');
  if (reply?.warning)
    log.warn(
      `The sandbox could not listen on that port, so only its proxy leads there: ${reply.warning}`.slice(0, 400),
    );
  return { entries, isLive: reply !== undefined };
}

/** Each of `ports` is `PORT` or `HOST_PORT:PORT`. `undefined` when no sandbox runs. */
export async function publishPorts(
  { home }: Context,
  { id }: SandboxIdentity,
  ports: string[],
): Promise<PublishedPort[] | undefined> {
  return (await callSupervisor(home, id, 'publish', { ports }))?.ports;
}

/** Of the live sandbox, else of its last run. `undefined` when it has never run. */
export async function egressReport(
  { home }: Context,
  { id }: SandboxIdentity,
): Promise<(EgressReport & { live: boolean }) | undefined> {
  const live = await callSupervisor(home, id, 'egress', {});
  const report = live ?? readReport(sandboxDir(home, id));
  return report && { ...report, live: live !== undefined };
}

export function notRunning(sandbox: SandboxIdentity, fix: string): SandyError {
  return new SandyError('not_running', `No sandbox is running in ${placeOf(sandbox)}.`, fix);
}

function canonical(text: string): string {
  const entry = parseEntry(text);
  if (!entry) throw new SandyError('invalid_argument', `"${text}" is not a host to allow.`, `Write ${ENTRY_FORMS}.`);
  if (!guestPorts([entry]).hostPorts.includes(PROXY_PORT)) return showEntry(entry);
  throw new SandyError(
    'invalid_argument',
    `The sandbox uses port ${PROXY_PORT} itself.`,
    'Run the server on another port of the host.',
  );
}
