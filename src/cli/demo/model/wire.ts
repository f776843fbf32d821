import { randomUUID } from 'node:crypto';
import type { Answer } from './types.ts';

export function json(value: unknown): Answer {
  return { contentType: 'application/json', body: JSON.stringify(value) };
}

/** Server-sent events. One that has a `type` is named after it. */
export function events(items: readonly (Record<string, unknown> | string)[]): Answer {
  const frames = items.map((item) => {
    if (typeof item === 'string') return `data: ${item}\n\n`;
    return `${item.type ? `event: ${item.type}\n` : ''}data: ${JSON.stringify(item)}\n\n`;
  });
  return { contentType: 'text/event-stream', body: frames.join('') };
}

export function newId(prefix: string): string {
  return `${prefix}_${randomUUID().replaceAll('-', '')}`;
}

export function afterLast<T>(items: readonly T[], isModels: (item: T) => boolean): T[] {
  return items.slice(items.findLastIndex(isModels) + 1);
}

const TEXT_FIELDS = ['text', 'content', 'output', 'error', 'parts', 'functionResponse', 'response'];

/** The text in messages of any of the protocols, which all nest it under a few field names. */
export function textOf(value: unknown): string {
  if (typeof value === 'string') return value;
  if (typeof value !== 'object' || value === null) return '';
  const children = Array.isArray(value) ? value : TEXT_FIELDS.map((field) => Reflect.get(value, field));
  return children.map(textOf).filter(Boolean).join('\n');
}
