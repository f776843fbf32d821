// The ledger's operations. `sandy-peer` calls them one by one, and the library through `ledgerOf`.

import { Deadline } from '../agents/delivery/deadline.ts';
import { PeerError } from '../agents/delivery/failure.ts';
import { prepare } from '../handoff/peer/binding.ts';
import { addressOf, listRecipients } from '../handoff/peer/list.ts';
import type { Operation } from '../handoff/peer/operation.ts';
import { send } from '../handoff/peer/sending/index.ts';
import { intentStatus } from '../handoff/peer/status.ts';
import { ensureLedger } from '../handoff/peer/upkeep.ts';
import { waitFor } from '../handoff/peer/waiting.ts';
import type { Context } from '../host/context.ts';
import { dropSandboxedFolders } from '../workspace/search-path.ts';
import type { Ledger, LedgerWaitOptions, ListedTarget } from './ledger-types.ts';

export { intentStatus, listRecipients, PeerError, prepare, send, waitFor };

const DEFAULT_TIMEOUT_MS = 25_000;
const MAX_TIMEOUT_MS = 24 * 60 * 60 * 1000;

export function ledgerOf(newContext: () => Context): Ledger {
  const begin = ({ timeoutMs = DEFAULT_TIMEOUT_MS, signal }: LedgerWaitOptions): Operation => {
    if (!(timeoutMs >= 1 && timeoutMs <= MAX_TIMEOUT_MS))
      throw new PeerError('usage_error', `timeoutMs is ${timeoutMs}.`, `Give a number from 1 to ${MAX_TIMEOUT_MS}.`);
    signal?.throwIfAborted();
    const deadline = new Deadline(timeoutMs, signal);
    const context = newContext();
    // Some routes run the agent's own program, which must not be one that a sandbox planted.
    dropSandboxedFolders(context);
    return { context, deadline };
  };
  return {
    async init() {
      const { home } = newContext();
      return { ledgerEpoch: ensureLedger(home) };
    },
    async targets(options = {}) {
      const { outcome, data } = await listRecipients(begin(options), options);
      const sessions = data.sessions.map((row) => ({ ...row, to: addressOf(row) }) as ListedTarget);
      return { ...data, ok: outcome === 'done', sessions };
    },
    prepare: async (options) => (await prepare(begin(options), options)).data,
    async send(options) {
      const { outcome, data } = await send(begin(options), options);
      return { ...data, ok: outcome === 'done' };
    },
    status: async (correlationId) => intentStatus(newContext().home, correlationId).data,
    async wait(correlationId, options = {}) {
      const { outcome, data } = await waitFor(begin(options), correlationId, 'acknowledged');
      if (outcome === 'stopped') options.signal?.throwIfAborted();
      return { ...data, ok: outcome === 'done' };
    },
  };
}
