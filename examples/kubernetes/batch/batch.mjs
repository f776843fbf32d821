// Runs each prompt in /etc/tasks as a task on a clone of $REPOSITORY, and pushes its work as the branch sandy/NAME.
// A task whose branch is on the remote is done, so a Job that is run again goes on where it stopped.
import { execFile } from 'node:child_process';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { promisify } from 'node:util';
import { Sandy } from 'sandy';

const { HOME, REPOSITORY, AT_ONCE = '10' } = process.env;
const workspace = `${HOME}/project`;
// The token comes from the environment, so that it is in no file which a task's copy could take along.
const SIGN_IN = ['-c', 'credential.helper=!echo username=x-access-token; echo "password=$PUSH_TOKEN"; :'];

async function git(...args) {
  const { stdout } = await promisify(execFile)('git', [...SIGN_IN, ...args]);
  return stdout.trim();
}

async function runTask(task) {
  const branch = `refs/heads/sandy/${task}`;
  if (await git('-C', workspace, 'ls-remote', 'origin', branch)) return 'was pushed before';
  const sandy = new Sandy({ env: process.env, onLog: ({ text }) => console.error(`${task}: ${text}`) });
  const box = await sandy.open({ workspace, task });
  await box.prompt(readFileSync(`/etc/tasks/${task}`, 'utf8')).finally(() => box.close());
  await sandy.tasks.branch({ workspace, task });
  const hasWork = await git('-C', workspace, 'for-each-ref', branch);
  if (hasWork) await git('-C', workspace, 'push', 'origin', branch);
  await sandy.tasks.discard({ workspace, task });
  return hasWork ? `pushed sandy/${task}` : 'changed nothing';
}

async function work(queue) {
  for (let task = queue.shift(); task; task = queue.shift()) {
    try {
      console.log(`${task}: ${await runTask(task)}`);
    } catch (error) {
      console.log(`${task}: failed, and keeps its work. ${error.message} ${error.fix ?? ''}`);
      process.exitCode = 1;
    }
  }
}

await git('config', '--global', 'user.name', process.env.GIT_NAME);
await git('config', '--global', 'user.email', process.env.GIT_EMAIL);
if (existsSync(workspace)) await git('-C', workspace, 'pull', '--ff-only');
else await git('clone', REPOSITORY, workspace);
// A ConfigMap's volume has entries of its own, which start with dots.
const queue = readdirSync('/etc/tasks').filter((name) => !name.startsWith('.'));
await Promise.all(Array.from({ length: Number(AT_ONCE) }, () => work(queue)));
