// The project's Python. What needs no network happens before any command; downloads happen beside the agent.
import { existsSync, readlinkSync } from 'node:fs';
import { unless } from '../../shared/errors.ts';
import { namesIn, readText } from '../../shared/files.ts';
import { findProgram, run } from '../../shared/run.ts';
import { attempt, type Sandbox } from '../sandbox.ts';

const DOWNLOAD_MS = 600_000;

export async function preparePython(sandbox: Sandbox): Promise<string[]> {
  const { env } = sandbox;
  const wanted = env.SANDY_VENV_PYTHON_VERSION;
  // If this fails, `fetchPython` tries again with the network.
  if (lacksVenv(sandbox)) await makeVenv(sandbox, '--offline');
  const actual =
    env.SANDY_VENV_OVERLAY_ACTIVE &&
    /^version(?:_info)? *= *(\d+\.\d+)/m.exec(readText(`${venv(sandbox)}/pyvenv.cfg`) ?? '')?.[1];
  const broken = brokenVenv(sandbox);
  const anew = (version: string | undefined): string => `uv venv --clear${version ? ` --python ${version}` : ''} .venv`;
  return [
    ...(actual && wanted && actual !== wanted
      ? [
          `The sandbox's .venv has Python ${actual}, and the project asks for ${wanted}. To start it anew, run inside: ${anew(wanted)}`,
        ]
      : []),
    ...(broken
      ? [`.venv points to a Python that the sandbox lacks. To start it anew, run inside: ${anew(broken.version)}`]
      : []),
    ...(await orphanedUserSites(sandbox)),
  ];
}

export async function fetchPython(sandbox: Sandbox): Promise<string[]> {
  const pinned = /^[ \t]*(\w[\w.@+-]*)/m.exec(readText(`${sandbox.plan.workspace}/.python-version`) ?? '')?.[1];
  const warnings: string[] = [];
  for (const version of new Set([pinned, brokenVenv(sandbox)?.version])) {
    if (!version || !(await attempt(sandbox, ['uv', 'python', 'find', '--no-project', '--system', version]))) continue;
    const failure = await attempt(sandbox, ['uv', 'python', 'install', version], DOWNLOAD_MS);
    if (failure) warnings.push(`Python ${version} could not be installed: ${failure}`);
  }
  const failure = lacksVenv(sandbox) && (await makeVenv(sandbox));
  return failure ? [...warnings, `The sandbox's .venv could not be made: ${failure}`] : warnings;
}

function venv({ plan }: Sandbox): string {
  return `${plan.workspace}/.venv`;
}

function lacksVenv(sandbox: Sandbox): boolean {
  return Boolean(sandbox.env.SANDY_VENV_OVERLAY_ACTIVE) && !existsSync(`${venv(sandbox)}/pyvenv.cfg`);
}

function makeVenv(sandbox: Sandbox, ...flags: string[]): Promise<string | undefined> {
  const version = sandbox.env.SANDY_VENV_PYTHON_VERSION;
  if (!findProgram('uv', sandbox.env.PATH)) return attempt(sandbox, ['python3', '-m', 'venv', venv(sandbox)]);
  const python = version ? ['--python', version] : [];
  return attempt(
    sandbox,
    ['uv', 'venv', '--allow-existing', '--no-project', ...flags, ...python, venv(sandbox)],
    DOWNLOAD_MS,
  );
}

function brokenVenv(sandbox: Sandbox): { version: string | undefined } | undefined {
  const python = `${venv(sandbox)}/bin/python`;
  const target = unless(['ENOENT', 'ENOTDIR', 'EINVAL'], () => readlinkSync(python));
  if (target === undefined || existsSync(python)) return undefined;
  return { version: /\b3\.\d+|(?<=python)3\.\d+/.exec(`${target} ${readText(`${venv(sandbox)}/pyvenv.cfg`)}`)?.[0] };
}

/** Packages that `pip --user` installed for an earlier Python are invisible to this one. */
async function orphanedUserSites({ env }: Sandbox): Promise<string[]> {
  const sites = namesIn(`${env.PYTHONUSERBASE}/lib`).filter((name) => /^python3\.\d+$/.test(name));
  if (sites.length === 0) return [];
  const current = /3\.\d+/.exec((await run(['python3', '--version'], { env: process.env, cwd: '/' })).stdout)?.[0];
  return sites
    .filter((name) => current && name !== `python${current}`)
    .map(
      (name) =>
        `Python ${current} does not see the packages in ${env.PYTHONUSERBASE}/lib/${name}. Install them again, then delete that folder.`,
    );
}
