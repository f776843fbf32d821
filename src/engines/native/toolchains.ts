// Toolchains that live outside /usr, as rustup's and uv's do. Only the toolchain comes along, never its user's settings.
import { existsSync, realpathSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import type { Context } from '../../host/context.ts';
import type { BindMount, Plan } from '../../plan/types.ts';
import { namesIn, readText } from '../../shared/files.ts';
import { isWithin } from '../../shared/paths.ts';
import { findProgram } from '../../shared/run.ts';

const ROOT = '/opt/toolchains';
const SINGLE_PROGRAMS = { python: ['uv', 'uvx'], bun: ['bun'] };

export function hostToolchains({ env, userHome }: Context, plan: Plan): { mounts: BindMount[]; path: string[] } {
  // A program that an agent could have placed must not decide what is mounted.
  const writable = plan.mounts.flatMap((mount) => (mount.kind === 'bind' && !mount.readOnly ? [mount.source] : []));
  const isTrusted = (path: string): boolean => !writable.some((folder) => isWithin(folder, path));
  const searchPath = (env.PATH ?? '').split(':').filter(isTrusted).join(':');
  const real = (name: string): string | undefined => {
    const found = findProgram(name, searchPath);
    const path = found && realpathSync(found);
    return path && basename(path) === name && isTrusted(path) ? path : undefined;
  };
  const wanted = (name: string): boolean => plan.image.toolchains.includes(name);
  const go = wanted('go') ? real('go') : undefined;
  const folders = {
    go: go && existsSync(join(go, '../../pkg/tool')) ? dirname(dirname(go)) : undefined,
    rust: wanted('rust') ? defaultRust(env.RUSTUP_HOME || join(userHome, '.rustup')) : undefined,
  };
  const bind = (source: string, target: string): BindMount => ({
    kind: 'bind',
    source,
    target: join(ROOT, target),
    readOnly: true,
  });
  const trees = Object.entries(folders).flatMap(([name, source]) =>
    source && isTrusted(source) && !isWithin('/usr/lib', source) ? [bind(source, name)] : [],
  );
  const programs = Object.entries(SINGLE_PROGRAMS)
    .flatMap(([toolchain, names]) => (wanted(toolchain) ? names : []))
    .flatMap((name) => real(name) ?? [])
    .map((source) => bind(source, `bin/${basename(source)}`));
  return { mounts: [...trees, ...programs], path: [...trees.map(({ target }) => `${target}/bin`), `${ROOT}/bin`] };
}

function defaultRust(rustup: string): string | undefined {
  const chosen = /^default_toolchain *= *"([\w.-]+)"/m.exec(readText(join(rustup, 'settings.toml')) ?? '')?.[1];
  const name = chosen && namesIn(join(rustup, 'toolchains')).find((one) => one.startsWith(chosen));
  return name ? join(rustup, 'toolchains', name) : undefined;
}
