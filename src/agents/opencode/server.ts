// Started with --port, OpenCode's terminal interface also serves an HTTP API on the sandbox's loopback.
import { once } from 'node:events';
import { request } from 'node:http';
import { text as textOf } from 'node:stream/consumers';
import type { NoticeResult, PaneState } from '../../link/protocol.ts';
import { errorMessage } from '../../shared/errors.ts';
import { poll } from '../../shared/waiting.ts';
import { DRAFT } from '../common/paste.ts';
import type { AgentPlace, Pane } from '../types.ts';

export const API_PORT = '14096';

interface Conversation {
  id: string;
  title: string;
  parentID?: string;
  time: { updated: number };
}

export async function state(pane: Pane): Promise<Exclude<PaneState, 'exited'>> {
  const screen = await pane.screen();
  // A question takes the place of the input box. While that is there, these words are the conversation's.
  const asks = !screen.includes('╹▀') && /Permission required|enter (confirm|submit)/.test(screen);
  if (asks || / {3}esc( {2}|\s*$)/m.test(screen)) return 'dialog';
  if (/esc (again to )?interrupt/.test(screen)) return 'busy';
  return /╹▀|ctrl\+p/.test(screen) ? 'ready' : 'starting';
}

export async function whyBlocked(pane: Pane): Promise<string | undefined> {
  try {
    // Opening a conversation would take a draft off the start screen.
    return (await isAtEmptyStart(pane)) || (await shownConversation(pane)) ? undefined : DRAFT;
  } catch (error) {
    return `OpenCode's API does not answer: ${errorMessage(error)}`;
  }
}

export async function send(pane: Pane, text: string): Promise<NoticeResult> {
  const reason = await whyBlocked(pane);
  return reason ? { outcome: 'blocked', reason } : notify(pane, text);
}

export async function notify(pane: Pane, text: string): Promise<NoticeResult> {
  const { place } = pane;
  const id = await chooseConversation(pane).catch(() => undefined);
  if (!id) return { outcome: 'blocked', reason: "OpenCode's API opened no conversation" };
  const needle = JSON.stringify(text).slice(1, -1);
  const since = Date.now();
  const isRecorded = async (): Promise<boolean> => {
    const messages: { info: { time: { created: number } } }[] = JSON.parse(
      await call(place, `/session/${id}/message?limit=8`),
    );
    return messages.some((message) => message.info.time.created >= since && JSON.stringify(message).includes(needle));
  };
  await call(place, `/session/${id}/prompt_async`, { parts: [{ type: 'text', text }] });
  return (await poll({ timeoutMs: 20_000, everyMs: 150 }, isRecorded))
    ? { outcome: 'taken' }
    : { outcome: 'unknown', reason: "the notice did not appear in OpenCode's conversation" };
}

async function chooseConversation(pane: Pane): Promise<string | undefined> {
  if (!(await isAtEmptyStart(pane))) return (await shownConversation(pane))?.id;
  const { id }: Conversation = JSON.parse(await call(pane.place, '/session', {}));
  await call(pane.place, '/tui/select-session', { sessionID: id });
  return id;
}

async function isAtEmptyStart(pane: Pane): Promise<boolean> {
  return /┃ +Ask anything/.test(await pane.screen()) && !(await pane.title()).startsWith('OC | ');
}

/** The API does not say which one is on the screen. The terminal's title does, once the conversation has one. */
async function shownConversation(pane: Pane): Promise<Conversation | undefined> {
  const title = /^OC \| (.+?)(\.\.\.|…)?$/.exec(await pane.title())?.[1];
  const all: Conversation[] = JSON.parse(await call(pane.place, '/session'));
  return all
    .filter((one) => !one.parentID)
    .sort((a, b) => b.time.updated - a.time.updated)
    .find((one) =>
      title ? one.title.startsWith(title) : one.title.startsWith('New session') && one.time.updated > pane.startedAt,
    );
}

export function apiUrl({ args }: AgentPlace): string {
  return `http://127.0.0.1:${/(?:^| )--port[= ](\d+)/.exec(args.join(' '))?.[1] ?? API_PORT}`;
}

async function call(place: AgentPlace, path: string, body?: object): Promise<string> {
  const sent = request(apiUrl(place) + path, {
    method: body ? 'POST' : 'GET',
    headers: { 'content-type': 'application/json' },
    signal: AbortSignal.timeout(8000),
    agent: false,
  });
  const [response] = await once(sent.end(body && JSON.stringify(body)), 'response');
  const answer = await textOf(response);
  if (response.statusCode >= 300) throw new Error(`status ${response.statusCode} for ${path}`);
  return answer;
}
