// rustup installs what a rust-toolchain.toml asks for, and the image's or the host's RUSTUP_HOME is read-only.
import { copyFileSync, existsSync, readlinkSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { TOML_SETTINGS } from '../../agents/common/toml.ts';
import { unless } from '../../shared/errors.ts';
import { makeFolder, namesIn, readText, removeTree } from '../../shared/files.ts';
import { asObject } from '../../shared/json.ts';
import type { Sandbox } from '../sandbox.ts';

/** Fills a RUSTUP_HOME that is writable and lasts with the read-only one's settings and symlinks to its toolchains. */
export function prepareRustup({ plan, env }: Sandbox): string[] {
  const [shared, own] = [process.env.RUSTUP_HOME, env.RUSTUP_HOME];
  if (!shared || !own || own === shared) return [];
  const toolchains = join(own, 'toolchains');
  makeFolder(toolchains);
  // The links of an earlier launch may lead to versions that are gone.
  for (const path of namesIn(toolchains).map((name) => join(toolchains, name))) {
    if (unless(['EINVAL'], () => readlinkSync(path))?.startsWith(`${shared}/`)) removeTree(path);
  }
  for (const name of namesIn(join(shared, 'toolchains'))) {
    const toolchain = join(shared, 'toolchains', name);
    // rustup could add nothing to a read-only toolchain. With no link, it installs a whole one of that name.
    if (!lacksParts(toolchain, name, plan.workspace))
      unless(['EEXIST'], () => symlinkSync(toolchain, join(toolchains, name)));
  }
  removeTree(join(own, 'settings.toml'));
  copyFileSync(join(shared, 'settings.toml'), join(own, 'settings.toml'));
  return [];
}

/** The variable for commands, where the sandbox has a rustup. */
export function rustupVariables(home: string): Record<string, string> {
  const shared = process.env.RUSTUP_HOME;
  return shared && existsSync(join(shared, 'settings.toml')) ? { RUSTUP_HOME: `${home}/.cache/sandy/.rustup` } : {};
}

/** Whether the project asks for this toolchain with a component or a target that it does not have. */
function lacksParts(toolchain: string, name: string, workspace: string): boolean {
  const text = readText(join(workspace, 'rust-toolchain.toml')) ?? readText(join(workspace, 'rust-toolchain')) ?? '';
  const { channel, components, targets } = asObject(TOML_SETTINGS.parse(text)?.toolchain);
  if (channel !== undefined && !`${name}-`.startsWith(`${channel}-`)) return false;
  const list = (value: unknown): unknown[] => (Array.isArray(value) ? value : []);
  const wanted = [...list(components), ...list(targets).map((target) => `rust-std-${target}`)];
  // Names there end in a target, as in `clippy-preview-x86_64-unknown-linux-gnu`.
  const installed = readText(join(toolchain, 'lib/rustlib/components'))?.split('\n') ?? [];
  return wanted.some((part) => !installed.some((line) => `${line}-`.startsWith(`${part}-`)));
}
