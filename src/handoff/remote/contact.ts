// How the latest exchange with another machine went. It explains why mail waits, and decides nothing.
import { prettyJson } from '../../shared/json.ts';
import { utcSeconds } from '../../shared/text.ts';
import { replaceUnsynced } from '../../store/durable.ts';
import { contactFile } from '../../store/handoff-layout.ts';
import { ContactSchema } from '../../store/schemas/handoff.ts';
import type { Party } from '../../store/schemas/ledger.ts';
import { readIfIntact } from '../../store/stored-json.ts';

export function recordContact(sandyHome: string, { sandbox }: Party, problem: string | undefined): void {
  const contact = { version: 1, at: utcSeconds(new Date()), problem: problem ?? null };
  replaceUnsynced(contactFile(sandyHome, sandbox), prettyJson(contact));
}

export function lastProblem(sandyHome: string, { sandbox }: Party): string | undefined {
  const contact = readIfIntact(contactFile(sandyHome, sandbox), ContactSchema);
  if (!contact) return 'They have not met yet.';
  return contact.problem === null ? undefined : `At ${contact.at}: ${contact.problem}`;
}
