/** The running lab's folder. End-to-end tests must never meet the machine's own engine or network. */
export function labFolder(): string {
  const folder = process.env.SANDY_LAB;
  if (!folder) throw new Error('This needs the lab. Run it through ./scripts/lab, or use ./scripts/test.');
  return folder;
}

export function setup(): void {
  labFolder();
}
