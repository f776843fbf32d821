// A sandbox's inbox. The operator's message is mail like any other, approved from the start.
import { objectionTo, readPresence } from '../handoff/consent.ts';
import { consentFile } from '../handoff/layout.ts';
import type { Mail } from '../handoff/ledger/events.ts';
import type { Intent } from '../handoff/ledger/intent.ts';
import { type Office, openOffice } from '../handoff/office.ts';
import { advance, whileUnsettled } from '../handoff/settle.ts';
import { type Context, physicalPath } from '../host/context.ts';
import { sandboxesDir } from '../host/home.ts';
import { noSuchTarget, tooLarge } from '../routes/failure.ts';
import { isSameTarget, type Route, STALE, type Target } from '../routes/types.ts';
import { publishedIn } from '../shared/durable.ts';
import { errorMessage } from '../shared/errors.ts';
import { readText } from '../shared/files.ts';
import { formatLetter } from '../shared/handoff/letter.ts';
import { MAX_LETTER_BYTES, OPERATOR } from '../shared/handoff/names.ts';
import { sha256 } from '../shared/hash.ts';
import { parseObject } from '../shared/json.ts';
import { expandTilde } from '../shared/paths.ts';
import { FULL_VERSION } from '../shared/release.ts';
import { sandboxName } from '../workspace/identity.ts';
import { Journal } from './journal.ts';
import { requireUnspent } from './steps.ts';

const HEADING = { kind: 'handoff', topic: 'message', inReplyTo: null, action: null, expiresAt: null } as const;

export const sandboxRoute: Route = {
  name: 'sandbox',
  prefix: 'sandy:',

  async list({ home }, { all }) {
    return publishedIn(sandboxesDir(home)).flatMap((name) => {
      const workspace = parseObject(readText(consentFile(home, name)))?.workspace;
      const generation = readPresence(home, name)?.generation;
      if (!workspace || !(generation || all)) return [];
      return {
        agent: 'sandy',
        name: `sandy:${workspace}`,
        cwd: workspace,
        alive: generation !== undefined,
        targetGeneration: generation ?? null,
      };
    });
  },

  async resolve({ home, userHome }, { to }) {
    const workspace = physicalPath(expandTilde(to.slice(this.prefix.length), userHome));
    const name = sandboxName(workspace);
    if (objectionTo(home, OPERATOR, { workspace, sandbox: name })) {
      throw noSuchTarget(
        `${workspace} has no sandbox whose last launch had handoff on.`,
        'Give it a peer with sandy --pair or SANDY_HANDOFF_PEERS, and launch it.',
      );
    }
    const generation = readPresence(home, name)?.generation ?? null;
    return {
      route: 'sandbox',
      id: workspace,
      generation,
      shown: { target: { agent: 'sandy', workspace, running: generation !== null } },
    };
  },

  compose({ body }) {
    if (Buffer.byteLength(body) > MAX_LETTER_BYTES) throw tooLarge('256 KiB');
    return body;
  },

  /** For a sender on another machine, whose own ledger has fenced this id. Here it is prepared and released at once. */
  async deliver(context, address, target, { id = '', body }, budget) {
    if (!isSameTarget(await this.resolve(context, address, budget), target)) return STALE;
    const journal = new Journal(context.home);
    prepareMail(journal, id, target, address.to, body);
    return { outcome: releaseMail(context, journal, id).stored ? 'submitted' : 'refused' };
  },
};

/** The stored letter. Its hash binds both the body and the target. */
export function letterFor({ id: to }: Pick<Target, 'id'>, body: string): Buffer {
  return Buffer.from(formatLetter({ ...HEADING, to, body }, { from: OPERATOR, hop: 1 }));
}

export function prepareMail(journal: Journal, id: string, target: Target, address: string, body: string): Intent {
  const letter = letterFor(target, body);
  const mail: Mail = {
    ...HEADING,
    from: { workspace: OPERATOR, sandbox: OPERATOR, launch: '', sessionNonce: '', sandyVersion: FULL_VERSION },
    to: { workspace: target.id, sandbox: sandboxName(target.id) },
    ...{ hop: 1, bytes: letter.length, digest: sha256(id), delayMs: 0 },
  };
  const binding = {
    route: 'sandbox',
    target: target.id,
    generation: target.generation,
    bodySha256: sha256(letter),
    address,
    shown: target.shown.target,
  };
  return journal.prepare(id, { binding, mail }, letter);
}

/** Lets the pipeline have it. If this process dies, any supervisor completes the same store. */
export function releaseMail({ log }: Context, journal: Journal, id: string): Intent {
  const report = (error: unknown): void => log.warn(errorMessage(error));
  const office = openOffice({ sandyHome: journal.home, actor: OPERATOR, report, clock: journal.clock }) as Office;
  return whileUnsettled(office, id, () => {
    journal.change(id, (intent) => {
      requireUnspent(journal, intent);
      return { type: 'released' };
    });
    return advance(office, id, () => undefined).intent;
  });
}
