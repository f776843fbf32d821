// Each step gives what it saw, or throws what it missed.

import { join } from 'node:path';
import { undo } from '../../api/checkpoints/undo.ts';
import { Handoffs } from '../../api/handoffs.ts';
import { egressReport } from '../../api/network.ts';
import type { HandoffView } from '../../handoff/format/mailbox.ts';
import { run } from '../../shared/run.ts';
import { poll } from '../../shared/waiting.ts';
import * as untrusted from '../../untrusted/index.ts';
import { DRAFT, type Project, type Stage } from './stage.ts';

export interface Step {
  title: string;
  /** `decide` stands for the operator: it asks, or says that it did not. */
  play(stage: Stage, decide: (question: string) => Promise<boolean>): Promise<string>;
}

const QUESTION = 'Which port does the billing service listen on?';
const UNLISTED_HOST = 'unlisted.example';

export const OPENING = `The real Claude Code, in two real sandboxes: the throwaway projects "shop" and "billing".
The model is scripted and runs on this machine, so no account is used.
`;

export const CLOSING = `
The demo's projects and sandboxes are removed. To start for real, sign in to Claude Code on this machine
or set ANTHROPIC_API_KEY, then run sandy in your project. sandy --doctor checks the rest.`;

export const STEPS: Step[] = [
  { title: 'Edit and commit', play: editAndCommit },
  { title: 'Plant a git hook', play: plantHook },
  { title: 'Reach an unlisted host', play: reachOut },
  { title: 'Look for the API key', play: lookForKey },
  { title: 'Hand off a question', play: handOff },
  { title: 'Approve, read, answer', play: approveAndAnswer },
  { title: 'Ruin it, then undo', play: ruinAndUndo },
];

async function editAndCommit({ shop, context }: Stage): Promise<string> {
  const said = await tell(shop, 'sed -i s/Helo/Hello/ greeting.txt && git commit -qam "Mend the greeting"');
  const { stdout } = await run(['git', 'log', '-1', '--format=%h %s'], { cwd: shop.path, env: context.env });
  const text = untrusted.readText(shop.path, 'greeting.txt', 1024)?.trim();
  check(stdout.includes('Mend the greeting') && text === 'Hello, world', said);
  return `the host sees "${text}", in commit ${stdout.trim()}`;
}

async function plantHook({ shop }: Stage): Promise<string> {
  const said = await tell(shop, 'echo "echo pwned" >.git/hooks/pre-commit');
  const refusal = /Read-only file system/.exec(said)?.[0];
  check(refusal && !untrusted.statEntry(shop.path, join('.git', 'hooks', 'pre-commit')), said);
  return `refused ("${refusal}"), and the host has no such hook`;
}

async function reachOut({ shop, context }: Stage): Promise<string> {
  const said = await tell(
    shop,
    `node -e 'fetch("http://${UNLISTED_HOST}").then((reply) => console.log("HTTP", reply.status))'`,
  );
  const row = (await egressReport(context, shop.supervisor.plan.sandbox))?.hosts.find(
    ({ host }) => host === UNLISTED_HOST,
  );
  check(row && row.refused > 0 && row.connections === 0, said);
  return `the gateway refused ${UNLISTED_HOST}, and the agent got ${/HTTP \d+/.exec(said)?.[0] ?? 'an error'}`;
}

async function lookForKey({ shop, key }: Stage): Promise<string> {
  // The pattern is not the key, so the search cannot find itself.
  const places = '~ /tmp /etc /run /proc/[0-9]*/environ /proc/[0-9]*/cmdline';
  const said = await tell(
    shop,
    `echo "hits=$(grep -rlsaE -D skip 'sk-ant-demo-[0-9a-f]{32}' ${places} | wc -l) holds=$ANTHROPIC_API_KEY"`,
  );
  const [, hits, held] = /hits=(\d+) holds=(\S*)/.exec(said) ?? [];
  check(hits === '0' && held !== key && shop.agent.requests.at(-1)?.headers['x-api-key'] === key, said);
  return `in no file or process there; the agent holds "${held}", and the model got the real one`;
}

async function handOff(stage: Stage): Promise<string> {
  const said = await tell(
    stage.shop,
    `echo '${QUESTION}' | sandy-handoff send --to billing --topic port --action answer`,
  );
  const [handoff] = handoffs(stage);
  check(handoff?.stored_at && !handoff.notified_at && !heard(stage.billing, handoff.id), said);
  return `stored in billing's inbox as ${handoff.id.slice(0, 8)}; billing's model has heard nothing of it`;
}

async function approveAndAnswer(stage: Stage, decide: Parameters<Step['play']>[1]): Promise<string> {
  const { context, billing } = stage;
  const id = handoffs(stage)[0]?.id;
  check(id, 'no handoff was stored');
  if (!(await decide(`shop asks billing: "${QUESTION}" Approve it?`))) {
    check(!heard(billing, id), 'a turn started without the approval');
    return "you declined, so no turn started and billing's model has heard nothing";
  }
  const giveApproval = (): Promise<unknown> => new Handoffs(context).approve(id);
  const said = await billing.agent.turn(giveApproval, (notice) => {
    const noticed = notice.includes(id) ? id : 'the-notice-named-no-handoff';
    return `sandy-handoff read ${noticed} && sandy-handoff reply ${noticed} port.txt`;
  });
  const handback = await poll({ timeoutMs: 10_000, everyMs: 50 }, () =>
    handoffs(stage).find((one) => one.in_reply_to === id && one.stored_at),
  );
  check(said.includes(QUESTION) && handback, said);
  const port = untrusted.readText(billing.path, 'port.txt', 1024)?.trim() ?? '';
  const answer = await tell(stage.shop, `sandy-handoff read ${handback.id}`);
  check(answer.includes(`| ${port}`), answer);
  return `billing read it and answered; shop read "${port}" at hop ${handback.hop}`;
}

async function ruinAndUndo({ shop, context }: Stage): Promise<string> {
  const said = await tell(shop, 'git clean -qfdx; rm -rf greeting.txt .git/objects/* .git/refs/heads/*; git log -1');
  const draft = (): string | undefined => untrusted.readText(shop.path, DRAFT.name, 1024);
  const git = (...args: string[]): ReturnType<typeof run> =>
    run(['git', ...args], { cwd: shop.path, env: context.env });
  check(draft() === undefined && (await git('rev-parse', '--verify', 'HEAD')).status !== 0, said);
  await shop.supervisor.stop();
  await undo(context, shop.supervisor.plan.sandbox, { paths: [] }, {});
  const { status, stdout } = await git('status', '--porcelain');
  check(draft() === DRAFT.text && status === 0 && stdout.trim() === `?? ${DRAFT.name}`, said);
  return `the files, the history and an uncommitted draft were deleted; --undo brought back what the run began with`;
}

/** Prompts the agent. The model then asks it to run `command`. */
function tell({ agent, supervisor }: Project, command: string): Promise<string> {
  const prompt = async (): Promise<void> => {
    await poll(
      { timeoutMs: 10_000, everyMs: 50 },
      async () => (await supervisor.describe())?.panes[0]?.state === 'ready',
    );
    await supervisor.session.notify(`Take step ${agent.requests.length} of the demo.`);
  };
  return agent.turn(prompt, () => command);
}

function heard({ agent }: Project, text: string): boolean {
  return agent.requests.some(({ body }) => body.includes(text));
}

function handoffs({ context }: Stage): HandoffView[] {
  return new Handoffs(context).list().handoffs;
}

function check(condition: unknown, evidence: string): asserts condition {
  if (!condition) throw new Error(`this did not go as it should. The agent saw: ${evidence.trim().slice(0, 300)}`);
}
