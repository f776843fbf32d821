export const GIGABYTE = 1024 ** 3;

/** What a sandbox may use of a machine's memory when the operator has not said. */
export function defaultMemory(machineBytes: number): number {
  return Math.max(2, Math.floor(machineBytes / GIGABYTE) - 1) * GIGABYTE;
}
