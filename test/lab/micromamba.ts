// Skips the tests that need what only micromamba installs, on a machine that lacks it. summary.mjs prints the reasons.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { TestRunner } from 'vitest';
import type { Tool } from './tools.ts';

/** `image-node` is the Node 24 in the base image, which otherwise has this machine's Node. */
export type Part = Tool | 'tarballs' | 'wheels' | 'toolchains' | 'cluster' | 'image-node';

/** These come from npm or Debian. */
const WITHOUT_MICROMAMBA: Part[] = ['tarballs', 'pnpm', 'pnpm-10', 'rbenv'];
/** What each part is called, and the file in the lab's cache that shows that an earlier run installed it. */
const LARGE_PARTS: Partial<Record<Part, [name: string, proof: string]>> = {
  toolchains: ['the toolchain images', 'toolchain-images.tar'],
  cluster: ['the Kubernetes cluster', 'cluster/.done/kubernetes'],
  'image-node': ['Node 24 in the base image', 'node24/bin/node'],
};

/** Why a test that needs these parts cannot run, if micromamba is the cause. */
export function reasonToSkip(...parts: Part[]): string | undefined {
  const { SANDY_LAB_NO_MICROMAMBA, SANDY_LAB_CACHE = '' } = process.env;
  if (!SANDY_LAB_NO_MICROMAMBA) return undefined;
  const missing = parts
    .filter((part) => !WITHOUT_MICROMAMBA.includes(part))
    .map((part) => LARGE_PARTS[part] ?? ["conda-forge's tools", `tools/.done/${part}`])
    .find(([, proof]) => !existsSync(join(SANDY_LAB_CACHE, proof)));
  return missing && `the lab needs micromamba to install ${missing[0]}`;
}

/** Ends the running test as skipped. Outside a test it throws: a suite takes the options of `needing`. */
export function skipWithout(...parts: Part[]): void {
  const skipReason = reasonToSkip(...parts);
  if (!skipReason) return;
  const test = TestRunner.getCurrentTest();
  if (!test) throw new Error(`This cannot run: ${skipReason}.`);
  Object.assign(test.meta, { skipReason });
  test.context.skip(skipReason);
}

/** Options for a suite that needs these parts in `beforeAll`, where it is too late to skip. */
export function needing(...parts: Part[]): { skip?: true; meta?: object } {
  const skipReason = reasonToSkip(...parts);
  return skipReason ? { skip: true, meta: { skipReason } } : {};
}
