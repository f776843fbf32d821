// The image holds nothing of sandy's. So a pod's first scripts travel in its commands, and the guest over `kubectl exec`.
import { readdirSync, readFileSync, statSync } from 'node:fs';
import { gzipSync } from 'node:zlib';
import { distPath } from '../../shared/release.ts';

/** One of `guest/runtime/pod/`, less its comments. */
export function podScript(name: string): string {
  return readFileSync(distPath('guest/pod', name), 'utf8').replace(/^\s*(#|\/\/).*\n/gm, '');
}

/** The argv that runs one of them with bash. */
export function podCommand(name: string, ...args: string[]): string[] {
  return ['/bin/bash', '-c', podScript(name), name, ...args];
}

/** As `bootstrap.cjs` reads it. A code cache serves only this machine's Node. */
export function guestArchive(): Buffer {
  const names = readdirSync(distPath('guest'), { recursive: true, encoding: 'utf8' });
  const files = names.flatMap((name) => {
    const [path, stats] = [distPath('guest', name), statSync(distPath('guest', name))];
    return stats.isFile() && !name.endsWith('.cache') ? [[name, stats.mode & 0o777, readFileSync(path, 'base64')]] : [];
  });
  return gzipSync(JSON.stringify(files), { level: 1 });
}
