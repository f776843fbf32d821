import { isId, KINDS, type Kind } from './names.ts';
import { Refusal } from './refusal.ts';

export const ACTIONS = ['answer', 'review', 'implement', 'fyi'] as const;
export type Action = (typeof ACTIONS)[number];

/** What a sender may say about its mail. `null` is "not given". */
export interface Letter {
  kind: Kind;
  topic: string;
  to: string | null;
  inReplyTo: string | null;
  action: Action | null;
  /** ISO 8601, with a zone. */
  expiresAt: string | null;
  body: string;
}

export const MAX_FRONT_MATTER_BYTES = 16 * 1024;

// `from` and `hop` are allowed and ignored: only the host knows them.
const KEYS = ['sandy_handoff', 'topic', 'kind', 'to', 'from', 'hop', 'in_reply_to', 'requested_action', 'expires_at'];
const FRONT_MATTER = /^\ufeff?---[ \t]*\r?\n((?:[^\n]*\n)*?)---[ \t]*(?:\r?\n|$)/;
const TIME = /^(\d{4}-\d\d-\d\d)T\d\d:\d\d(?::\d\d(?:\.\d{1,9})?)?(?:Z|[+-]\d\d:\d\d)$/;

/** Reads a file with front matter, a flat subset of YAML. Its kind and topic come from its name. */
export function parseLetter(text: string, name: { kind: Kind; topic: string }): Letter {
  const parts = splitFrontMatter(text);
  if (parts === undefined) throw bad('the file must open with a block of at most 16 KiB between two "---" lines');
  const fields = parseFields(parts.header);
  const field = (key: string): string | null => fields.get(key) ?? null;

  if (field('sandy_handoff') !== '1') throw bad('it needs the line "sandy_handoff: 1"');
  if ((field('kind') ?? name.kind) !== name.kind) throw bad(`"kind" is ${KINDS.join(' or ')}, as in the file's name`);
  if ((field('topic') ?? name.topic) !== name.topic) throw bad(`"topic" differs from the one in the file's name`);
  const [to, inReplyTo, expiresAt] = [field('to'), field('in_reply_to'), field('expires_at')];
  if (name.kind === 'handoff' && to === null) throw bad('"to" must name a peer');
  if (name.kind === 'handback' && inReplyTo === null) throw bad('a handback needs "in_reply_to"');
  if (inReplyTo !== null && !isId(inReplyTo)) throw bad('"in_reply_to" must be the whole id of a handoff, or null');
  if (expiresAt !== null && !isTime(expiresAt)) throw bad('"expires_at" must be a time such as 2031-05-01T12:00:00Z');
  const action = ACTIONS.find((known) => known === field('requested_action')) ?? null;
  if (action !== field('requested_action')) throw bad(`"requested_action" is one of ${ACTIONS.join(', ')}`);
  return { ...name, to, inReplyTo, action, expiresAt, body: parts.body };
}

/** `origin` is for the host, which rewrites the front matter of all that it stores. */
export function formatLetter(letter: Letter, origin?: { from: string; hop: number }): string {
  const fields = {
    sandy_handoff: 1,
    topic: letter.topic,
    kind: letter.kind,
    to: letter.to,
    ...origin,
    in_reply_to: letter.inReplyTo,
    requested_action: letter.action,
    expires_at: letter.expiresAt,
  };
  const lines = Object.entries(fields).map(([key, value]) => `${key}: ${formatValue(value)}\n`);
  return `---\n${lines.join('')}---\n${letter.body}`;
}

export function splitFrontMatter(text: string): { header: string; body: string } | undefined {
  const match = FRONT_MATTER.exec(text.slice(0, MAX_FRONT_MATTER_BYTES));
  return match ? { header: match[1] ?? '', body: text.slice(match[0].length) } : undefined;
}

export function isTime(text: string): boolean {
  const day = TIME.exec(text)?.[1];
  // Date.parse takes 31 February for a day in March.
  return day !== undefined && !Number.isNaN(Date.parse(text)) && new Date(day).toISOString().startsWith(day);
}

function parseFields(header: string): Map<string, string | null> {
  const fields = new Map<string, string | null>();
  for (const [index, raw] of header.split('\n').entries()) {
    const line = raw.trim();
    if (line === '' || line.startsWith('#')) continue;
    const where = `line ${index + 2}`;
    const [, key, value] = /^(\w+):(?:[ \t](.*))?$/s.exec(line) ?? [];
    if (key === undefined) throw bad(`${where} is not "key: value"`);
    if (!KEYS.includes(key)) throw bad(`${where} has an unknown key; the keys are ${KEYS.join(', ')}`);
    if (fields.has(key)) throw bad(`${where} repeats "${key}"`);
    fields.set(key, parseValue((value ?? '').trim(), where));
  }
  return fields;
}

function parseValue(text: string, where: string): string | null {
  if (!/^["']/.test(text)) {
    const plain = (text.split(/(?:^|[ \t])#/)[0] ?? '').trim();
    return ['', '~', 'null'].includes(plain) ? null : plain;
  }
  const quoted = /^("(?:[^"\\]|\\.)*"|'(?:[^']|'')*')(?:[ \t]+#.*)?$/s.exec(text)?.[1];
  if (quoted === undefined) throw bad(`${where} has unbalanced quotes`);
  if (quoted.startsWith("'")) return quoted.slice(1, -1).replaceAll("''", "'");
  try {
    return JSON.parse(quoted) as string;
  } catch {
    throw bad(`${where} has a bad escape inside its quotes`);
  }
}

function formatValue(value: string | number | null): string {
  const plain = typeof value === 'string' && /^[\w/](?:[\w./:+-]*\w)?$/.test(value) && value !== 'null';
  return plain ? value : JSON.stringify(value);
}

function bad(detail: string): Refusal {
  return new Refusal('bad_front_matter', `Bad front matter: ${detail}. sandy-handoff send writes it for you.`);
}
