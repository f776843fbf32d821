import { text as readAll } from 'node:stream/consumers';
import { sendPrompt } from '../../api/agents.ts';
import { untilAborted } from '../../api/library/operation.ts';
import type { Context } from '../../host/context.ts';
import { SandyError } from '../../shared/errors.ts';
import { prettyJson } from '../../shared/json.ts';
import { commandFor } from '../../store/identity.ts';
import { withDeadline } from '../deadline.ts';
import type { Invocation } from '../flags.ts';
import { printJson, printUntrusted } from '../output.ts';
import { nearestSandbox } from '../target.ts';
import { STATUS } from './wait.ts';

export function run(context: Context, invocation: Invocation): Promise<number> {
  const { flags } = invocation;
  const sandbox = nearestSandbox(context, invocation);
  const command = commandFor(sandbox);
  let aftermath = `The prompt was not seen to go in. Check ${command} --logs before you send it again.`;
  const onSent = (): void => {
    aftermath = `The prompt went in, and the agent goes on. Use ${command} --wait, then --logs.`;
  };
  const send = async (signal: AbortSignal): Promise<number> => {
    const given = flags.get('--send') ?? '';
    const text = given === '-' ? await untilAborted(signal, readAll(process.stdin)) : given;
    const request = { text, agent: flags.get('--agent'), wait: flags.has('--wait') };
    const result = await sendPrompt(context, sandbox, request, signal, onSent).catch(withStatus);
    const { agent, sent, activity, answer } = result;
    if (flags.has('--json')) printJson(prettyJson({ schema: 1, agent, sent, activity, answer: answer ?? null }));
    else if (answer) printUntrusted(`${answer.trimEnd()}\n`);
    const start = sent ? 'The turn is not finished' : 'Nothing was sent';
    if (activity === 'waiting')
      context.log.error(`${start}: ${agent} waits for you.`, `Answer it in ${command} --attach.`);
    if (activity === 'exited') context.log.error(`${start}: ${agent} has exited.`, `See ${command} --logs.`);
    return STATUS[activity];
  };
  return withDeadline(invocation, () => aftermath, send);
}

function withStatus(error: unknown): never {
  const isGone = error instanceof SandyError && ['not_running', 'sandbox_ended'].includes(error.code);
  throw isGone ? new SandyError(error.code, error.message, error.fix, STATUS.exited) : error;
}
