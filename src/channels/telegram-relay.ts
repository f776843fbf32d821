import { setTimeout as pause } from 'node:timers/promises';
import type { NoticeResult } from '../link/protocol.ts';
import { readText, replaceFile } from '../shared/files.ts';
import { asObject, type JsonObject, parseObject, prettyJson } from '../shared/json.ts';
import { printableLines } from '../shared/text.ts';
import type { TelegramOffsetRecord } from '../store/schemas/unchecked.ts';
import type { BotApi, BotReply } from './bot-api.ts';

export interface TelegramSettings {
  /** User ids. Nobody else is heard. */
  senders: string[];
  offsetFile: string;
}

export interface Recipient {
  canNotify(): Promise<{ blocked?: string }>;
  notify(text: string): Promise<NoticeResult>;
  warn(text: string): void;
}

const OTHER_POLLER = "Another program is taking this bot's messages. Stop it, or give this sandbox a bot of its own.";
const LONG_POLL_SECONDS = 50;
const SLOWEST_RETRY_MS = 60_000;
/** After a week of silence Telegram numbers its updates afresh, and it keeps none for more than a day. */
const OFFSET_LIFE_MS = 2 * 24 * 60 * 60 * 1000;

/** Gives each allowed text message to the agent, in order and at most once. Rejects when the token is refused. */
export async function relayTelegram(
  api: BotApi,
  { senders, offsetFile }: TelegramSettings,
  recipient: Recipient,
  signal: AbortSignal,
): Promise<void> {
  const offsets = offsetStore(offsetFile, api.botId);
  let warnedOfOtherPoller = false;
  for (let failures = 0; !signal.aborted; ) {
    const reply = await api.call('getUpdates', {
      offset: offsets.read(),
      timeout: LONG_POLL_SECONDS,
      allowed_updates: ['message'],
    });
    signal.throwIfAborted();
    if (!reply.ok) {
      if (reply.status === 409 && !warnedOfOtherPoller) {
        recipient.warn(`${OTHER_POLLER} (${reply.description})`);
        warnedOfOtherPoller = true;
      }
      await pause(backOff(reply, failures++, recipient), undefined, { signal });
      continue;
    }
    failures = 0;
    const updates = (Array.isArray(reply.result) ? reply.result : [])
      .map(asObject)
      .filter(({ update_id }) => Number.isSafeInteger(update_id));
    // A server that does not hold the poll must not make this spin.
    if (updates.length === 0) await pause(500, undefined, { signal });
    for (const update of updates) {
      const text = messageOf(update, senders);
      const advance = (by: 0 | 1): void => offsets.write(Number(update.update_id) + by);
      if (text) await deliver(text, recipient, advance, signal);
      else advance(1);
    }
  }
}

/**
 * The text to give the agent, if the sender is allowed. The fixed prefix keeps a leading `!` or `/` from being taken
 * for a command.
 */
export function messageOf(update: JsonObject, senders: string[]): string | undefined {
  const { from, text } = asObject(update.message);
  const sender = String(asObject(from).id);
  if (typeof text !== 'string' || !senders.includes(sender)) return undefined;
  return `[sandy] Telegram message ${update.update_id} from ${sender}: ${printableLines(text)}`;
}

/** While the agent is blocked, the message stays unconfirmed with Telegram, so a stop does not lose it. */
async function deliver(
  text: string,
  recipient: Recipient,
  advance: (by: 0 | 1) => void,
  signal: AbortSignal,
): Promise<void> {
  for (; ; await pause(1000, undefined, { signal })) {
    if ((await recipient.canNotify()).blocked) continue;
    advance(1);
    const { outcome, reason } = await recipient.notify(text);
    if (outcome === 'unknown')
      recipient.warn(`A Telegram message may not have reached the agent, and is not sent again: ${reason}`);
    if (outcome !== 'blocked') return;
    advance(0);
  }
}

function backOff(
  { status, description, retryAfterSeconds }: BotReply & { ok: false },
  failures: number,
  recipient: Recipient,
): number {
  if (status === 401 || status === 404) throw new Error('Telegram does not know the token. Check TELEGRAM_BOT_TOKEN.');
  if (status !== 409 && failures === 3) {
    recipient.warn(`Telegram cannot be reached, and the relay keeps trying: ${description}`);
  }
  return retryAfterSeconds
    ? Math.min(retryAfterSeconds, 86_400) * 1000
    : Math.min(1000 * 2 ** failures, SLOWEST_RETRY_MS);
}

function offsetStore(path: string, bot: string): { read(): number | undefined; write(offset: number): void } {
  return {
    read() {
      const stored = parseObject(readText(path));
      return stored?.format === 1 && stored.bot === bot && Date.now() - Number(stored.at) < OFFSET_LIFE_MS
        ? Number(stored.offset)
        : undefined;
    },
    write: (offset) =>
      replaceFile(path, prettyJson({ format: 1, bot, offset, at: Date.now() } satisfies TelegramOffsetRecord)),
  };
}
