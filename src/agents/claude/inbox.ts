// A live Claude Code says what it is doing, and where its inbox socket is, in ~/.claude/sessions/PID.json.
import { existsSync, statSync } from 'node:fs';
import { open } from 'node:fs/promises';
import { connect } from 'node:net';
import type { NoticeResult, PaneState } from '../../link/protocol.ts';
import { errorMessage, ifExists } from '../../shared/errors.ts';
import { namesIn, readText } from '../../shared/files.ts';
import { type JsonObject, parseObject } from '../../shared/json.ts';
import { poll } from '../../shared/waiting.ts';
import type { AgentPlace, Pane } from '../types.ts';

const STATES: Record<string, Exclude<PaneState, 'exited'>> = { idle: 'ready', busy: 'busy', waiting: 'dialog' };
const MAX_SLUG_LENGTH = 200;

export async function state(pane: Pane): Promise<Exclude<PaneState, 'exited'>> {
  // Remote control is a server with no prompt, and shows its address once it is up.
  if (pane.place.options.remote) return /claude\.(ai|com)\/code/.test(await pane.screen()) ? 'ready' : 'starting';
  const known = STATES[String(sessionRecord(pane)?.status)];
  // A dialog at start-up comes before there is any record.
  return known ?? (/Enter to confirm|Esc to (cancel|exit)/i.test(await pane.screen()) ? 'dialog' : 'starting');
}

export async function notify(pane: Pane, text: string): Promise<NoticeResult> {
  const record = sessionRecord(pane);
  if (typeof record?.messagingSocketPath !== 'string') {
    return { outcome: 'blocked', reason: 'this version of Claude Code shows no inbox socket' };
  }
  const transcript = `${transcriptsDir(pane.place)}/${record.sessionId}.jsonl`;
  const offset = ifExists(() => statSync(transcript).size) ?? 0;
  const failure = await post(record.messagingSocketPath, text);
  if (failure) return failure;
  // The socket never replies. The transcript is the only evidence.
  const needle = JSON.stringify(text).slice(1, -1);
  const seen = await poll({ timeoutMs: 10_000, everyMs: 50 }, async () =>
    (await tail(transcript, offset)).includes(needle),
  );
  return seen
    ? { outcome: 'taken' }
    : { outcome: 'unknown', reason: "the notice did not appear in Claude's transcript" };
}

export function transcriptsDir({ home, workspace }: Pick<AgentPlace, 'home' | 'workspace'>): string {
  return `${home}/.claude/projects/${projectName(workspace)}`;
}

/** Claude Code's own rule for naming a project's folder. */
export function projectName(workspace: string): string {
  const slug = workspace.replace(/[^A-Za-z0-9]/g, '-');
  const hash = workspace.split('').reduce((sum, unit) => (Math.imul(sum, 31) + unit.charCodeAt(0)) | 0, 0);
  return slug.length > MAX_SLUG_LENGTH ? `${slug.slice(0, MAX_SLUG_LENGTH)}-${Math.abs(hash).toString(36)}` : slug;
}

/** The oldest live session in the pane: a later one is a `claude` that the agent itself ran. */
function sessionRecord({ place, id }: Pane): JsonObject | undefined {
  const folder = `${place.home}/.claude/sessions`;
  return namesIn(folder)
    .filter((name) => /^\d+\.json$/.test(name))
    .map((name) => parseObject(readText(`${folder}/${name}`)) ?? {})
    .filter((record) => String(record.tmux).endsWith(`.${id}`) && existsSync(`/proc/${record.pid}`))
    .sort((a, b) => Number(a.startedAt) - Number(b.startedAt))[0];
}

function post(socketPath: string, text: string): Promise<NoticeResult | undefined> {
  return new Promise((resolve) => {
    let connected = false;
    const socket = connect(socketPath, () => {
      connected = true;
      socket.end(`${JSON.stringify({ type: 'user', message: { role: 'user', content: text } })}\n`, () =>
        resolve(undefined),
      );
    });
    socket.resume().setTimeout(5000, () => socket.destroy(new Error('timed out')));
    socket.on('error', (error) => {
      resolve({ outcome: connected ? 'unknown' : 'blocked', reason: `Claude's inbox: ${errorMessage(error)}` });
    });
  });
}

async function tail(path: string, offset: number): Promise<string> {
  if (!existsSync(path)) return '';
  const file = await open(path);
  return Buffer.concat(await file.createReadStream({ start: offset }).toArray()).toString();
}
