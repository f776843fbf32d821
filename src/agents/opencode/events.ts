// OpenCode keeps its conversations in a database. The server behind its terminal interface streams their events.
import { get } from 'node:http';
import { createInterface } from 'node:readline';
import type { TranscriptEntry } from '../../shared/activity.ts';
import { asObject, type JsonObject, parseObject } from '../../shared/json.ts';
import { jsonEvents, textOf } from '../answer.ts';
import { entryOf, interruption, toolCall } from '../common/entries.ts';
import type { AgentEvent, AgentPlace, Follower } from '../types.ts';
import { apiUrl } from './server.ts';

const RETRY_MS = 100;
/** A request that comes while the server starts is never answered. */
const ANSWER_MS = 1500;
const MAX_TRIES = 600;

export function follow(place: AgentPlace, tell: (event: AgentEvent) => void): Follower {
  const read = reader();
  let triesLeft = MAX_TRIES;
  const connect = (): void => {
    const request = get(`${apiUrl(place)}/event`, { agent: false, timeout: ANSWER_MS }, (response) => {
      request.setTimeout(0);
      createInterface({ input: response.on('error', () => request.destroy()) }).on('line', (line) => {
        for (const event of read(parseObject(line.replace(/^data:/, '')) ?? {})) tell(event);
      });
    });
    for (const event of ['timeout', 'error']) request.on(event, () => request.destroy());
    request.once('close', () => --triesLeft > 0 && setTimeout(connect, RETRY_MS).unref());
  };
  connect();
  return {
    catchUp() {
      if (triesLeft > 0) return;
      triesLeft = 1;
      connect();
    },
  };
}

export function reader(): (event: JsonObject) => AgentEvent[] {
  const prompts = new Set<unknown>();
  const seen = new Set<unknown>();
  const subagents = new Set<unknown>();
  return ({ type, properties }) => {
    const { sessionID, info, part, status, error, id, requestID } = asObject(properties);
    const conversation = textOf(sessionID);
    const inState = (state: 'ready' | 'busy' | 'dialog', of: unknown): AgentEvent[] => [
      { kind: 'state', state, conversation: textOf(of) },
    ];
    if (type === 'session.created' && asObject(info).parentID) subagents.add(asObject(info).id);
    if (type === 'message.updated' && asObject(info).role === 'user') prompts.add(asObject(info).id);
    if (/^(permission|question)\.asked$/.test(textOf(type))) return inState('dialog', id);
    if (/^(permission|question)\.(replied|rejected)$/.test(textOf(type))) return inState('ready', requestID);
    if (type === 'session.status') return inState(asObject(status).type === 'idle' ? 'ready' : 'busy', sessionID);
    if (subagents.has(sessionID)) return [];
    if (type === 'session.error') return readError(asObject(error), conversation);
    const piece = asObject(part);
    if (type !== 'message.part.updated' || seen.has(piece.id)) return [];
    const entries = readPart(piece, prompts.has(piece.messageID));
    if (entries.length > 0) seen.add(piece.id);
    return entries;
  };
}

/** `opencode run` starts no server. It prints the answer, or with `--format=json` each finished part. */
export function readOutput(stdout: string): TranscriptEntry[] {
  const events = jsonEvents(stdout).filter(({ sessionID }) => sessionID);
  if (events.length === 0) return entryOf('message', stdout.trim(), 'headless');
  return events.flatMap(({ part, error, sessionID }) =>
    error ? readError(asObject(error), textOf(sessionID)) : readPart(asObject(part), false),
  );
}

/** A part is announced again and again as it grows. This gives nothing until it is whole. */
function readPart(part: JsonObject, isPrompt: boolean): TranscriptEntry[] {
  const conversation = textOf(part.sessionID);
  const { status, input } = asObject(part.state);
  if (part.type === 'tool') return status === 'pending' ? [] : toolCall(part.tool, input, conversation);
  const isWhole = part.type === 'text' && !part.synthetic && (isPrompt || asObject(part.time).end);
  return isWhole ? entryOf(isPrompt ? 'prompt' : 'message', textOf(part.text), conversation) : [];
}

function readError({ name, data }: JsonObject, conversation: string): TranscriptEntry[] {
  return name === 'MessageAbortedError'
    ? interruption(conversation)
    : entryOf('error', textOf(asObject(data).message ?? name), conversation);
}
