/** The folder of this test file's network. End-to-end tests must never meet the machine's own engine or network. */
export function labNetwork(): string {
  const folder = process.env.SANDY_LAB_NETWORK;
  if (!folder) throw new Error('This needs the lab. Run it through ./scripts/lab, or use ./scripts/test.');
  return folder;
}

export function setup(): void {
  labNetwork();
}
