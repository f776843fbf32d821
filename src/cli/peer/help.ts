import { AGENTS } from '../../agents/index.ts';

const TARGETS = ['sandy:PATH', ...AGENTS.flatMap(({ route }) => route?.usage ?? [])];

const HELP = `sandy-peer sends a message to a running agent, and keeps a ledger of what became of it.

  list [--agent NAME] [--all] [--with-target-generation]
  send --to TARGET… [TEXT | -m TEXT | --message-file FILE | < FILE]
       [--dry-run] [--correlation-id ID] [--target-generation GENERATION]
       [--request-ack] [--observe-delivery] [--wait-for acknowledged|answered] [--wait-timeout SECONDS]
  ack --receipt -                                   A recipient presents its receipt, on stdin

  handoff init                                      Start the ledger
  handoff prepare --to TARGET --message-file FILE   Reserve an id for this target and this body
  handoff status --correlation-id ID
  handoff wait --correlation-id ID --wait-for acknowledged|answered [--wait-timeout SECONDS]
  handoff watch --correlation-id ID [--watch-timeout SECONDS] [--interval-ms MS]
  handoff confirm --receipt -                       Vouch for a reply yourself, on stdin
  handoff list
  handoff quarantine                                After a restore: send nothing that the ledger holds
  handoff compact                                   Delete the bodies of mail older than 30 days
  handoff archive                                   Move finished intents out, to make room

  --exchange NAME                                   The far end of sandy --pair HOST:DIR, for authorized_keys

TARGET is ${TARGETS.slice(0, -1).join(', ')}, or ${TARGETS.at(-1)}.
--host [USER@]HOST reaches another machine (with --ssh-opt, --ssh-identity, --require-ssh-host-key).
--json prints JSON. Exit status: 0 done, 1 refused or unknown, 2 bad usage or no such target, 130 stopped.
`;

/** The lines of `HELP` that concern one command, such as `handoff wait`. All of it for any other words. */
export function helpFor(command: string): string {
  const entries = HELP.match(/^ {2}\S.*\n(?: {3,}.*\n)*/gm) ?? [];
  const own = entries.filter((entry) => `${entry.trim()} `.startsWith(`${command} `));
  if (own.length === 0) return HELP;
  return `Usage:\n${own.map((entry) => `  sandy-peer ${entry.trimStart()}`).join('')}\n${HELP.split('\n\n').at(-1)}`;
}
