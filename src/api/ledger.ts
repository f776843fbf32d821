// The ledger's operations. `sandy-peer` and the library both call them.

import { PeerError } from '../agents/delivery/failure.ts';
import { waitForAnswer } from '../handoff/peer/answers.ts';
import { prepare } from '../handoff/peer/binding.ts';
import { listRecipients } from '../handoff/peer/list.ts';
import { send, sendToEach } from '../handoff/peer/sending/index.ts';
import { intentStatus } from '../handoff/peer/status.ts';
import { ensureLedger } from '../handoff/peer/upkeep.ts';
import { waitFor } from '../handoff/peer/waiting.ts';

export { ensureLedger, intentStatus, listRecipients, PeerError, prepare, send, sendToEach, waitFor, waitForAnswer };
